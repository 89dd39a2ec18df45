"""Joins the tasks' commits into the Run's one result, checks it, pushes it, and describes it for review."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from clawflow.api.reasons import Reason
from clawflow.api.status import AgentWork, Delivery
from clawflow.planner.jobs import DeliverTask, Fault, Inputs
from clawflow.publisher.exchange import RESULT
from clawflow.publisher.merging import Conflict, independent
from clawflow.runner.attempt import Attempt, Result
from clawflow.runner.checks import check_result
from clawflow.runner.git.failures import as_task_failure
from clawflow.runner.git.workspace import Workspace
from clawflow.runner.git.worktree import Shared

# Less than the step's timeout, so that a failure names the remote's trouble.
PUSH_SECONDS = 240.0

CheckResult = Callable[[str, str], Awaitable[Fault | None]]  # takes the commit and its tree


async def run(attempt: Attempt[DeliverTask]) -> Result:
    check = partial(check_result, attempt, subject="the result") if attempt.job.checks else None
    return await deliver(attempt.run.workspace, attempt.task, attempt.job.upstream, check)


async def deliver(
    workspace: Workspace, task: DeliverTask, inputs: Inputs, check: CheckResult | None
) -> Result:
    shared = workspace.shared
    assert shared
    delivery = Delivery(state="Failed", base=shared.store.base, target=shared.store.branch)
    with as_task_failure():
        try:
            commit, tree = await _joined(shared, inputs)
        except Conflict as conflict:
            message = f"the tasks' commits conflict in {conflict}. They are kept under {workspace.prefix}"
            return _result(delivery, None, Fault(Reason.MERGE_CONFLICT, message))
        landed = await shared.joiner.join(task.landed)
        stat = (await shared.store.git("diff", "--no-textconv", "--shortstat", landed, commit)).strip()
        delivery.state, fault = "Pushed" if stat else "NoChanges", None
        if stat and check:
            fault = await check(commit, tree)
            delivery.check = "Failed" if fault else "Passed"
        if (fault and task.proposed) or not (stat or shared.pusher.wanted(RESULT)):
            return _result(delivery, tree, fault)
        delivery.branch, delivery.commit, delivery.diff_stat = workspace.prefix + RESULT, commit, stat or None
        delivery.agents = await _work_by_agent(shared, task.authors)
        shared.pusher.want(RESULT, commit)
        if failure := await shared.pusher.flush(PUSH_SECONDS, RESULT):
            raise failure
    return _result(delivery, tree, fault)


def _result(delivery: Delivery, tree: str | None, fault: Fault | None) -> Result:
    output = delivery.model_dump(mode="json", by_alias=True, exclude_none=True)
    return Result(output | {"tree": tree, "fault": fault and fault._asdict()}, commit=delivery.commit)


async def _joined(shared: Shared, inputs: Inputs) -> tuple[str, str]:
    """The result's commit and tree. Joining the same work again gives the commit that was pushed before."""
    git, earlier = shared.store.git, shared.pusher.wanted(RESULT)
    commit = await shared.joiner.join(inputs.commits(), inputs.undo())
    tree, *earlier_tree = (
        await git("rev-parse", *(f"{it}^{{tree}}" for it in (commit, earlier) if it))
    ).split()
    if (
        earlier
        and earlier != commit
        and earlier_tree == [tree]
        and await _only_joins(shared, earlier, inputs.commits())
    ):
        return earlier, tree
    return commit, tree


async def _only_joins(shared: Shared, commit: str, parts: Sequence[str]) -> bool:
    """Whether `commit` has all of `parts` in its history, and nothing besides but merges."""
    git, walk = shared.store.git, "".join(f"^{it}\n" for it in (shared.store.base, *parts))
    if await git("rev-list", "--no-merges", "--stdin", commit, stdin=walk):
        return False
    return await independent(git, [commit, *parts]) == [commit]


async def _work_by_agent(shared: Shared, authors: Mapping[str, str]) -> list[AgentWork]:
    git = shared.store.git

    async def history(tips: list[str]) -> set[str]:
        return set(
            (await git("rev-list", "--stdin", stdin="\n".join([*tips, f"^{shared.store.base}\n"]))).split()
        )

    made: dict[str, list[str]] = {}
    for commit, agent in authors.items():
        made.setdefault(agent, []).append(commit)
    work = []
    for agent, commits in made.items():
        below = await history(commits)
        needs = [other for other, theirs in made.items() if other != agent and not below.isdisjoint(theirs)]
        work.append(AgentWork(name=agent, commits=await independent(git, commits), needs=needs))
    return work
