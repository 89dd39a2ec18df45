"""Joins the tasks' commits into the Run's one result, checks it, pushes it, and describes it for review."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from clawflow.api.reasons import Reason
from clawflow.api.status import AgentWork, Delivery
from clawflow.planner.jobs import DeliverTask, Fault, Inputs
from clawflow.publisher.cleanup import squashed
from clawflow.publisher.exchange import RESULT
from clawflow.publisher.merging import Conflict, independent
from clawflow.runner.attempt import Attempt, Result
from clawflow.runner.checks import check_result
from clawflow.runner.git.failures import as_task_failure
from clawflow.runner.git.workspace import Workspace
from clawflow.runner.git.worktree import Shared

# Less than the step's timeout, so that a failure names the remote's trouble.
PUSH_SECONDS = 240.0
_SEARCHED = 50  # files, and commits of the target, in the search for a squashed pull request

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
        squash = None
        try:
            commit = await _joined(shared, inputs)
            if task.proposed not in (None, commit) and (squash := await _squash_of(shared, task.proposed)):
                commit = await shared.joiner.join([squash, commit])
        except Conflict as conflict:
            whose = (
                f"the result conflicts with {delivery.target}" if squash else "the tasks' commits conflict"
            )
            message = f"{whose} in {conflict}. They are kept under {workspace.prefix}"
            return _result(delivery, None, Fault(Reason.MERGE_CONFLICT, message, target=squash))
        git, landed = shared.store.git, squash or await shared.joiner.join(task.landed)
        tree = await git("rev-parse", f"{commit}^{{tree}}")
        stat = (await git("diff", "--no-textconv", "--shortstat", landed, commit)).strip()
        # A pull request must also learn that feedback has undone all of its changes.
        delivery.state, fault = "Pushed" if stat or task.proposed else "NoChanges", None
        if check and delivery.state == "Pushed":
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


async def _joined(shared: Shared, inputs: Inputs) -> str:
    """Joining the same work again gives the commit that was pushed before."""
    git, earlier = shared.store.git, shared.pusher.wanted(RESULT)
    commit = await shared.joiner.join(inputs.commits(), inputs.undo())
    if earlier in (None, commit) or await git("diff-tree", "--name-only", str(earlier), commit):
        return commit
    return earlier if earlier and await _only_joins(shared, earlier, inputs.commits()) else commit


async def _squash_of(shared: Shared, proposed: str | None) -> str | None:
    """If the forge has squashed or rebased `proposed` into the target: the target, with that as a second parent.

    Without this link, the next pull request could not undo anything that the first one did.
    """
    git, tip = shared.store.git, await shared.store.refresh()
    if not (tip and proposed) or await git.is_ancestor(proposed, tip):
        return None
    changed = await git.paths("diff", "-z", "--name-only", "--no-renames", f"{tip}...{proposed}")
    paths = (f":(literal){path}" for path in changed[:_SEARCHED])
    # Later commits may have changed the same lines again, so each one that touches those files is tried.
    later = await git(
        "rev-list", "--first-parent", f"--max-count={_SEARCHED}", tip, f"^{proposed}", "--", *paths
    )
    for commit in later.split():
        if await squashed(git, proposed, commit):
            return await git.commit_tree(
                f"{tip}^{{tree}}", [tip, proposed], "Build on the merged pull request"
            )
    return None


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
