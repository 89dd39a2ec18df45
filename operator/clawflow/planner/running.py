"""The states in which the Flow's tasks run: for the first time, and again after feedback or a repair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clawflow.api.tasks import BaseTask
from clawflow.planner.block import Block
from clawflow.planner.fixes import COMMENT, FixNode
from clawflow.planner.jobs import EvaluateTask, Failure
from clawflow.planner.lineage import Works, newest, union
from clawflow.planner.releasing import release_after_last_use
from clawflow.planner.revision import Revision
from clawflow.planner.scope import Scope
from clawflow.planner.states import JobState, State, TasksState

if TYPE_CHECKING:
    from clawflow.planner.course import Course


class _FlowTasks(TasksState):
    def make_block(self, **options: Any) -> Block:
        """The Flow's own tasks, with its variables at their first values."""
        scope = Scope(self.course.new_names(), {})
        return Block(
            self.flow.body, self.stage, scope, self.halt_if_failed, graph=bool(self.flow.tasks), **options
        )

    def work(self) -> Works:
        """What the tasks handed on, and the work of every subagent that no failed round has dropped."""
        subagents = (it for it in self.ledger.subagents.values() if it.block.stage is self.stage)
        turns = (it.node for it in subagents if it.node.passed and not it.block.undecided())
        return newest(union([self.block.work(), *(turn.after for turn in turns)]))


class Tasks(_FlowTasks):
    def __init__(self, course: "Course") -> None:
        super().__init__(course)
        self.block = self.make_block()
        release_after_last_use(self.block)

    def over(self) -> State:
        self.course.result.work = self.work()
        return self.course.after_tasks()


class Fixing(TasksState):
    """Agents act on feedback, or one repairs the result."""

    def __init__(self, course: "Course", tasks: Sequence[BaseTask], prefix: str, comment: str = "") -> None:
        super().__init__(course)
        scope = Scope(course.scope, {COMMENT: comment})
        self.block = Block(
            tasks, self.stage, scope, self.halt_if_failed, prefix=prefix, graph=True, base=course.result.work
        )
        course.blocks.append(self.block)
        course.result.forget_own_work()

    def over(self) -> State:
        course, result = self.course, self.course.result
        fixed = [node for node in self.block.nodes.values() if isinstance(node, FixNode) and node.fix]
        known = {fix.work for fix in result.fixes}
        result.fixes += [node.fix for node in fixed if node.fix and node.fix.work not in known]
        course.needs_rerun |= any(node.changed for node in fixed)
        if course.failure:
            course.takes_feedback = True
        elif course.needs_rerun:
            return Rerun(course, f"{self.block.prefix}rerun.")
        else:
            result.work, result.fixes = union([result.work, (fix.work for fix in result.fixes)]), []
        return course.after_tasks()


class Rerun(_FlowTasks):
    """The fixes face the gates that the first result faced. They join the result only once those have passed."""

    def __init__(self, course: "Course", prefix: str) -> None:
        super().__init__(course)
        result = course.result
        result.forget_own_work()
        lineage, published = self.ledger.lineage, union([result.published, result.landed])
        private = union(self.ledger.own_work.values())
        self._revision = Revision(self.flow, lineage, result.work, published, private, result.fixes)
        self._dropped_before = set(lineage.dropped)
        self.ledger.instances = 0  # the limit is for one pass over the tasks
        self.block = self.make_block(
            prefix=prefix, base=self._revision.base, revision=self._revision, earlier=course.current.traces
        )
        course.blocks.append(self.block)

    def abandon(self) -> None:
        """Only the fixes go on to the next round, so what this pass's scripts left is dropped."""
        self.ledger.lineage.dropped = {*self._dropped_before, self.block.prefix}

    def over(self) -> State:
        course = self.course
        if course.failure:
            course.takes_feedback = True
        else:
            course.result.work, course.result.fixes = self._revision.result(self.work()), []
            course.current, course.needs_rerun = self.block, False
        return course.after_tasks()


class Outputs(JobState):
    """Works out `spec.outputs`, before delivery."""

    activity = "working out the result"

    def enter(self) -> None:
        self.ask_for(EvaluateTask.model_construct(template=self.flow.outputs))

    def finished(self, output: dict[str, Any]) -> State:
        self.course.outputs = output
        return self.course.deliver()

    def failed(self, failure: Failure) -> State:
        self.course.fail(Failure(failure.reason, f"spec.outputs: {failure.message}"), self)
        return self.course.save()
