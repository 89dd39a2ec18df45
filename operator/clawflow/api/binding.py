"""Which wait a Decision answers, and what may be published. The operator and `clawflow run` share it."""

import math
from collections.abc import Mapping, Sequence

from clawflow.api.base import seconds_of
from clawflow.api.flow import FlowSpec
from clawflow.api.mistakes import nearest
from clawflow.api.reasons import Reason
from clawflow.api.run import DecisionSpec
from clawflow.api.status import FINISHED, Binding, RunProgress, Wait
from clawflow.api.wire import Decided, Publish, Published
from clawflow.showing import listed


class Refusal(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def bind(decision: DecisionSpec, created: float, run_uid: str, status: RunProgress) -> Binding:
    """The one wait that `decision`, made at `created`, answers. Raises Refusal."""
    if decision.run_uid not in (None, run_uid):
        raise Refusal(Reason.WRONG_RUN, f"it is for another Run of this name; this one's UID is {run_uid}")
    wait = _answered(decision, created, status)
    who = decision.by or "a Decision without `by`"
    if wait.approvers and decision.by not in wait.approvers:
        raise Refusal(Reason.NOT_AN_APPROVER, f"{who} is not among the approvers: {listed(wait.approvers)}")
    for task, approvers in wait.skip_approvers.items() if decision.action == "skip" else ():
        if decision.task in (None, task) and decision.by not in approvers:
            allowed = listed(approvers) or "nobody is an approver of all its gates"
            message = f"skipping {task} passes its gate, and {who} is not among the approvers: {allowed}"
            raise Refusal(Reason.NOT_AN_APPROVER, message)
    if decision.commit and not (wait.commit or "").startswith(decision.commit):
        under_review = f"{wait.commit[:12]} is" if wait.commit else "no commit is"
        raise Refusal(Reason.COMMIT_CHANGED, f"it is for {decision.commit}, but {under_review} under review")
    for name in decision.agents if decision.action == "feedback" else ():
        if wait.agents and name not in wait.agents:
            hint = nearest(name, wait.agents) or f"; the Flow has {listed(wait.agents)}"
            raise Refusal(Reason.INVALID, f"spec.agents: unknown agent {name!r}{hint}")
    only = _chosen_work(decision.agents, status) if decision.action == "merge" else []
    return Binding(run_uid=run_uid, wait=wait.id, commit=wait.commit, only=only)


def decided(decision: DecisionSpec, binding: Binding, name: str, uid: str) -> Decided:
    """The order that tells a runner of a bound Decision."""
    said = decision.model_dump(include={"action", "by", "comment", "task", "agents"})
    return Decided(uid=uid, name=name, wait=binding.wait, **said)


def publish_order(flow: FlowSpec, status: RunProgress, merges: Mapping[str, Binding]) -> Publish | Published:
    """The order for `status.delivery.request`, or the refusal to send back to the runner.

    `merges` holds this Run's `merge` Decisions by UID. An agent can write whatever a runner reports, so the
    mode comes from the Flow alone, and under `manual` the commit from the Decision alone.
    """
    delivery = status.delivery
    assert delivery and delivery.request
    request, policy = delivery.request, flow.repo.merge if flow.repo else "never"

    def refused(why: str) -> Published:
        return Published(id=request.id, reason=Reason.NOT_APPROVED, message=f"nothing was merged: {why}")

    if policy == "never":
        return refused("the Flow does not allow it")
    if not delivery.commit:
        return refused("the runner named no commit")
    if policy == "pullRequest":
        return Publish(
            id=request.id, mode="pullRequest", commit=delivery.commit, title=request.title, body=request.body
        )
    order = Publish(
        id=request.id,
        mode="merge",
        commit=delivery.commit,
        base=delivery.base,
        title=request.title,
        passed=request.passed,
    )
    if policy == "auto":
        return order
    binding = merges.get(request.decision or "")
    if binding is None:
        return refused("there is no `merge` Decision for it")
    if binding.commit != delivery.commit:
        return refused(f"{delivery.commit[:12]} is not the commit that was reviewed")
    return order.model_copy(update={"only": binding.only})


def _answered(decision: DecisionSpec, created: float, status: RunProgress) -> Wait:
    fitting = [
        wait
        for wait in status.waits
        if decision.action in wait.actions and decision.task in (None, wait.task, *wait.tasks)
    ]
    if not fitting:
        raise Refusal(Reason.NOT_WAITING, _nothing_fits(decision, status))
    # A creation time has no fraction, and a Decision made the moment that a wait shows must hold.
    begun = [wait for wait in fitting if math.floor(seconds_of(wait.since)) <= created]
    if not begun:
        raise Refusal(
            Reason.TOO_EARLY, f"it was made before the wait began at {fitting[0].since}; make another"
        )
    if len(begun) > 1:
        tasks = listed([wait.task or wait.id for wait in begun])
        raise Refusal(Reason.AMBIGUOUS, f"several tasks wait; set `task` to one of {tasks}")
    return begun[0]


def _nothing_fits(decision: DecisionSpec, status: RunProgress) -> str:
    asked = f"`{decision.action}`" + (f" of task {decision.task!r}" if decision.task else "")
    if status.waits:
        open_ = [
            " or ".join(wait.actions) + (f" of {listed(tasks)}" if tasks else "")
            for wait in status.waits
            for tasks in [[wait.task] if wait.task else wait.tasks]
        ]
        return f"nothing waits for {asked}; the Run takes {listed(open_, separator='; ')}"
    state = "has ended as" if status.phase in FINISHED else "is"
    last = status.decisions[-1] if status.decisions else None
    earlier = f"; its last Decision was {last.name} ({last.action})" if last else ""
    return f"nothing waits for {asked}: the Run {state} {status.phase or 'Pending'}{earlier}"


def _chosen_work(agents: Sequence[str], status: RunProgress) -> list[str]:
    work = {agent.name: agent for agent in status.delivery.agents} if status.delivery else {}
    for name in agents:
        # With no commits the choice would be empty, and an empty choice merges everything.
        if name not in work or not work[name].commits:
            hint = nearest(name, work) or f"; it has work by {listed(list(work)) or 'no agent'}"
            raise Refusal(Reason.INVALID, f"spec.agents: the result has no work by {name!r}{hint}")
        if missing := [other for other in work[name].needs if other not in agents]:
            raise Refusal(
                Reason.DEPENDS_ON_UNMERGED,
                f"the work of {name} builds on that of {listed(missing)}; add that to `agents`",
            )
    return status.delivery.commits_of(agents) if status.delivery else []
