"""The `condition` task."""

from collections.abc import Iterator

from clawflow.api.reasons import Reason
from clawflow.api.tasks import ConditionTask
from clawflow.planner.block import Block
from clawflow.planner.lineage import Works
from clawflow.planner.node import Node, TaskNode
from clawflow.planner.scope import Scope


class ConditionNode(TaskNode[ConditionTask]):
    chosen: str | None = None
    _branch: Block | None = None

    def run(self) -> None:
        if self._branch:  # another attempt goes on in the branch that was chosen
            self._branch.reopen(self.skip)
        else:
            self.derive("if", self._choose, expression=self.task.if_)

    def blocks(self) -> list[Block]:
        return [self._branch] if self._branch else []

    def kept_work(self) -> Works:
        branch = self._branch
        return branch.work() if branch and branch.fate != "dropped" else self.before

    def on_passed(self) -> None:
        if self._branch:
            self._branch.keep()

    def shown(self) -> Iterator[Node]:
        return iter(self._branch.nodes.values() if self._branch else ())

    def _choose(self, holds: bool) -> None:
        self.chosen = "then" if holds else "else"
        self.version += 1
        tasks = self.task.bodies()[self.chosen]
        self._branch = Block.under(
            self,
            tasks,
            Scope(self.block.scope, {}),
            self._ended,
            provisional=bool(self.approvers()),
            key=self.chosen,
        )
        self._branch.start()

    def _ended(self, branch: Block) -> None:
        branch.export()
        if branch.failed:
            failure = branch.failure
            if failure.reason == Reason.REJECTED:  # a person's no is to all that the branch had done
                branch.drop()
                failure = failure._replace(fatal=failure.fatal or (branch.carries and self.visible))
            self.fail(failure)
        else:
            self.succeed(branch.output)
