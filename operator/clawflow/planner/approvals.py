"""Waiting for a person: an `approval` task, or the `approval` of an agent's work."""

from collections.abc import Callable
from typing import Any

from clawflow.api.base import format_duration
from clawflow.api.reasons import Reason
from clawflow.api.tasks import Approval, ApprovalTask
from clawflow.api.wire import Decided
from clawflow.planner.jobs import Failure
from clawflow.planner.node import Node, TaskNode, decided_by
from clawflow.planner.scope import Scope, text_of


def ask_approval(
    node: Node,
    approval: Approval,
    on_approve: Callable[[dict[str, Any]], None],
    on_comment: Callable[[str], None] | None = None,
    scope: Scope | None = None,
) -> None:
    """A rejection fails `node`, unless it has a comment and there is an `on_comment` to act on it."""

    def answered(decided: Decided) -> None:
        if decided.action == "approve":
            on_approve({"by": decided.by, "comment": decided.comment})
        elif on_comment and decided.comment.strip():
            on_comment(decided.comment)
        else:
            node.fail(Failure(Reason.REJECTED, f"rejected{decided_by(decided)}"))

    def timed_out() -> None:
        silence = f"nobody answered within {format_duration(approval.timeout or 0)}"
        if approval.on_timeout == "approve":
            on_approve({"by": None, "comment": silence})
        else:
            node.fail(Failure(Reason.REJECTED, silence))

    def ask(message: Any) -> None:
        node.reveal()
        node.set("Waiting", Reason.AWAITING_APPROVAL, text_of(message) or "waits for approval", tell=True)
        node.stage.ask(
            node.path,
            Reason.AWAITING_APPROVAL,
            answered,
            approval.timeout,
            task=node.path,
            actions=["approve", "reject"],
            message=text_of(message),
            approvers=approval.approvers,
            commit=node.commit,
        )
        if approval.timeout:
            node.stage.set_timer(node.path, approval.timeout, timed_out)

    node.evaluate(ask, scope, template=approval.message)


class ApprovalNode(TaskNode[ApprovalTask]):
    def time_limit(self) -> None:
        """Its `timeout` is the person's, and `onTimeout` says what follows."""

    def run(self) -> None:
        ask_approval(self, self.task, self.succeed)
