"""The states after delivery: the last outputs, `finally`, cleaning up, and the end."""

from typing import TYPE_CHECKING, Any

from clawflow.api.reasons import Reason
from clawflow.api.wire import Decided
from clawflow.planner.block import Block
from clawflow.planner.jobs import CloseTask, Failure
from clawflow.planner.node import skip_approvers
from clawflow.planner.running import Outputs
from clawflow.planner.scope import Scope
from clawflow.planner.states import RUN, JobState, State, TasksState, WaitingState

if TYPE_CHECKING:
    from clawflow.planner.course import Course

LISTED_FAILURES = 50


class LastOutputs(Outputs):
    """Works out `spec.outputs` again, since they may name the pull request, which is only known now."""

    def finished(self, output: dict[str, Any]) -> State:
        self.course.outputs = output
        return self.course.clean_up()


class Finally(TasksState):
    def __init__(self, course: "Course") -> None:
        super().__init__(course)
        self.stage.suspendable, self.stage.cleans_up = not course.cancelled, True
        scope = Scope(course.scope, {})
        self.block = Block(
            self.flow.finally_, self.stage, scope, self.halt_if_failed, base=course.result.work
        )
        course.finally_ = self.block

    def over(self) -> State:
        return Close(self.course)


class Close(JobState):
    activity = "cleaning up"

    def enter(self) -> None:
        self.ask_for(CloseTask.model_construct())

    def finished(self, output: str | None) -> State:
        self.course.unpushed = output
        return Ended(self.course)

    def failed(self, failure: Failure) -> State:
        return self.finished(failure.message)


class Ended(WaitingState):
    """A Run that has failed still takes a Decision, and then goes on from where it failed."""

    def enter(self) -> None:
        course = self.course
        course.finished_at = self.ledger.now
        if course.unpushed:
            self.ledger.tell(Reason.WORK_NOT_PUSHED, course.unpushed, warning=True)
        if not course.failure or course.cancelled:
            return
        tasks = [node.path for node in course.failed_tasks[:LISTED_FAILURES]]
        agents = [agent.name for agent in self.flow.agents] if course.takes_feedback else []
        actions = ["retry", *(["skip"] if tasks else []), *(["feedback"] if agents else [])]
        # A `skip` of all tasks takes in those that are not listed, so one of each kind of gate must show.
        allowed = skip_approvers(course.failed_tasks)
        examples = {tuple(names): path for path, names in allowed.items()}.values()
        shown = {path: allowed[path] for path in (*tasks, *examples) if path in allowed}
        self.ask(RUN, Reason.PAUSED, actions=actions, tasks=tasks, agents=agents, skip_approvers=shown)

    def decided(self, decision: Decided) -> State:
        return self.course.reopen(decision)
