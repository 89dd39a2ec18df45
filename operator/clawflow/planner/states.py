"""The three kinds of state that a Run can be in: running tasks, running one job, and waiting for a person.

A state is entered, collects what happens in its stage (stage.py), and then names the state that follows.
course.py has the map of all states.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar

from clawflow.api.base import format_duration
from clawflow.api.reasons import Reason
from clawflow.api.tasks import BaseTask
from clawflow.api.wire import Decided
from clawflow.planner.block import Block
from clawflow.planner.events import Finished
from clawflow.planner.jobs import Check, Failure, Job, Report, Undo
from clawflow.planner.lineage import Works, commits_of, undo_of
from clawflow.planner.stage import Stage, Ticket

if TYPE_CHECKING:
    from clawflow.planner.course import Course

RUN = "(run)"  # the key of jobs, timers and waits that belong to no task


class State:
    suspendable: ClassVar[bool] = False
    activity: ClassVar[str] = ""  # for the Run's message

    def __init__(self, course: "Course") -> None:
        self.course = course
        self.flow = course.flow
        self.ledger = course.ledger
        self.stage = Stage(course.ledger, suspendable=self.suspendable)

    def enter(self) -> None:
        """Ask the stage for whatever this state waits for."""

    def following(self) -> "State | None":
        """The next state, once this one is over."""
        raise NotImplementedError

    def abort(self, why: Failure) -> None:
        self.stage.halted = True
        self.stage.forget(RUN)

    def retried(self, skip: Collection[str]) -> "State":
        """The state with which a Run that failed in this one goes on. `skip` holds the paths of tasks."""
        return type(self)(self.course)

    def abandon(self) -> None:
        """The Run failed in this state, and goes on with feedback instead."""


class TasksState(State):
    """Runs a list of tasks, with the Flow's whole `timeout` before it."""

    suspendable = True
    block: Block
    _halted_at: float | None = None
    _skip: Collection[str] = ()
    _late: Failure | None = None

    def over(self) -> State:
        """What follows, whether the tasks have passed or the Run has failed."""
        raise NotImplementedError

    @staticmethod
    def halt_if_failed(block: Block) -> None:
        block.stage.halted |= bool(block.failed)

    def enter(self) -> None:
        if self._halted_at is not None:
            self.stage.resume(self.ledger.now - self._halted_at)
        if seconds := self.flow.timeout:
            self.stage.set_timer(RUN, seconds, self._time_out)
        if self._halted_at is None:
            self.block.start()
        else:
            self.block.reopen(self._skip)

    def following(self) -> State | None:
        stage, block = self.stage, self.block
        if stage.running or not (stage.halted or (block.done and not stage.background)):
            return None
        stage.clear_timer(RUN)
        if failure := self._late or (block.failure if block.failed else stage.failure):
            self._fail(failure)
        return self.over()

    def abort(self, why: Failure) -> None:
        super().abort(why)
        self.block.abort(why)
        for subagent in self.ledger.subagents.values():
            if subagent.block.stage is self.stage and not subagent.ended:
                subagent.stop(why)
                self.stage.held.append(subagent.reopen)  # for a retry

    def retried(self, skip: Collection[str]) -> State:
        self._skip, self._late = skip, None
        return self

    def _fail(self, failure: Failure) -> None:
        if not self.course.failure:
            self._halted_at = self.ledger.now
            self.course.fail(
                failure, self, [leaf for node in self.block.failed for leaf in node.failed_leaves()]
            )

    def _time_out(self) -> None:
        self._late = Failure(
            Reason.TIMEOUT, f"the Run did not end within {format_duration(self.flow.timeout or 0)}"
        )
        self._fail(self.block.failure if self.block.failed else self._late)
        self.abort(self._late)


class JobState(State):
    """Has the runner do one job for the Run as a whole. It is that job's `jobs.Upstream`."""

    works: Works = ()
    _outcome: Finished | Failure | None = None

    def finished(self, output: Any) -> State:
        raise NotImplementedError

    def failed(self, failure: Failure) -> State:
        raise NotImplementedError

    def ask_for(self, task: BaseTask, checks: Collection[Check] = ()) -> None:
        job = Job(RUN, task, self.course.scope, self, timeout=task.timeout or task.default_timeout)
        job.checks = tuple(checks)
        self.stage.want(Ticket(job, self._ended, self._ended))

    def following(self) -> State | None:
        if isinstance(self._outcome, Failure):
            return self.failed(self._outcome)
        return self.finished(self._outcome.output) if self._outcome else None

    def _ended(self, outcome: Finished | Failure) -> None:
        self._outcome = outcome

    def commits(self) -> tuple[str, ...]:
        return commits_of(self.works)

    def undo(self) -> tuple[Undo, ...]:
        return undo_of(self.works)

    def scripts(self) -> Collection[str]:
        return ()

    def is_dropped(self, script: str) -> bool:
        return self.ledger.lineage.is_dropped(script)

    def reports(self) -> tuple[Report, ...]:
        return ()


class WaitingState(State):
    """Waits for a Decision."""

    _decided: Decided | None = None

    def decided(self, decision: Decided) -> State:
        raise NotImplementedError

    def ask(self, key: str, reason: Reason, timeout: float | None = None, **wait: Any) -> None:
        self.stage.ask(key, reason, self._answered, timeout, **wait)

    def following(self) -> State | None:
        return self.decided(self._decided) if self._decided else None

    def _answered(self, decision: Decided) -> None:
        self._decided = decision
