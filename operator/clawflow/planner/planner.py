"""The planner's front: feed it events, and ask what to do.

    planner = Planner(begun)
    actions = planner.apply(event)          # also when replaying a journal; then drop the actions
    while path := planner.startable():      # a start is an event too, so a journal never depends
        planner.apply(Started(now, path))   # on how a later version would have ordered the queue

Read on in this order:

    course.py   leads the Run from state to state: tasks, delivery, `finally`
    stage.py    holds what the present state waits for: jobs, timers and people
    block.py    orders one list of tasks
    node.py     is one instance of a task; kinds.py names the module of each type
    lineage.py  knows which work builds on which, and so what each task sees and what lands
    revision.py goes over the tasks again after feedback or a repair
    view.py     turns all of that into status

Code outside this package uses only `Planner`, `View`, events.py and jobs.py.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from clawflow.api.base import timestamp
from clawflow.api.reasons import Reason
from clawflow.api.status import FINISHED, DecisionRecord, Usage, Wait
from clawflow.api.wire import Control, Decided, Published, RunBrief
from clawflow.planner import events
from clawflow.planner.course import Course
from clawflow.planner.delivery import CheckMerge, Publish
from clawflow.planner.jobs import Action, Failure
from clawflow.planner.ledger import Ledger, Told
from clawflow.planner.node import decided_by
from clawflow.planner.standing import Standing, phase_of, standing_of

KEPT_DECISIONS = 100
_ORDERS: dict[str, type[Control | Decided | Published]] = {
    "control": Control,
    "decided": Decided,
    "published": Published,
}


class Notice(NamedTuple):
    """A phase to tell `notify` of."""

    target: int  # its position in spec.notify
    run: dict[str, Any]  # `run`, as it was then


class Planner:
    def __init__(self, begun: events.Begun) -> None:
        self.brief = RunBrief.model_validate(begun.run)
        self.started_at = begun.at
        self.ledger = Ledger(self.brief.flow, begun.at)
        self.control = Control()
        self.decisions: deque[tuple[str, DecisionRecord]] = deque(maxlen=KEPT_DECISIONS)
        self.notices: dict[int, Notice] = {}
        self._phase = "Pending"
        self._asked: set[str] = set()
        self.ledger.tell(Reason.STARTED, "the Run started")
        self.course = Course(self.brief, self.ledger)
        self._settle()

    def apply(self, event: events.Event) -> list[Action]:
        self.ledger.now = max(self.ledger.now, event.at)
        stage = self.course.stage
        match event:
            case events.Started():
                stage.start(event.job)
            case events.Finished():
                self.ledger.output_bytes += event.size
                stage.end(event.job, event)
            case events.Failed():
                stage.end(event.job, Failure(event.reason, event.message, bool(event.fatal)))
            case events.JobEvent():
                self._progressed(event)
            case events.Fired():
                stage.fire(event.timer)
            case events.Ordered():
                self._obey(_ORDERS[event.order["type"]].model_validate(event.order))
            case events.Restarted():
                stage.recover()
            case events.Notified():
                del self.notices[event.notice]
                if event.error:
                    self.ledger.tell(Reason.MESSAGE_FAILED, event.error, warning=True)
        self._settle()
        actions, self.ledger.actions = self.ledger.actions, []
        return actions

    def startable(self) -> str | None:
        """The path of a job that should start now."""
        return None if self.suspended else self.course.stage.startable()

    def next_timer(self) -> tuple[float, str] | None:
        return self.course.stage.next_timer()

    def is_news(self, order: Control | Decided | Published) -> bool:
        """Whether an order would change anything. The operator repeats them freely."""
        if isinstance(order, Control):
            return order.suspend != self.control.suspend or (order.cancel and not self.control.cancel)
        if isinstance(order, Published):
            return order.id == self.course.result.requested
        return self.course.stage.question_for(order) is not None

    @property
    def suspended(self) -> bool:
        return self.control.suspend and self.course.stage.suspendable

    @property
    def finished(self) -> bool:
        return self.course.finished_at is not None

    @property
    def resting(self) -> bool:
        """Nothing happens before an order or a timer."""
        return not (self.course.stage.running or self.startable() or self.publishing)

    @property
    def publishing(self) -> bool:
        """It waits for the operator to merge or propose the result."""
        return self.course.publishing

    @property
    def merging(self) -> bool:
        """It is publishing, or checks the merge in order to publish again."""
        return isinstance(self.course.state, Publish | CheckMerge)

    @property
    def sleeping(self) -> bool:
        """A `wait` task waits for its time."""
        return bool(self.course.stage.sleepers)

    @property
    def waits(self) -> list[Wait]:
        return [question.wait for question in self.course.stage.questions.values()]

    @property
    def names(self) -> Mapping[str, Any]:
        """What is in scope outside any task: `inputs`, `run` and the variables."""
        assert self.course.main.scope.parent is not None
        return self.course.main.scope.parent

    @property
    def scope(self) -> Mapping[str, Any]:
        """The same, and the outputs of the tasks that have ended."""
        return self.course.scope

    @property
    def outputs(self) -> dict[str, Any]:
        """`outputs` and `result` of the Run's status, whole and unmasked."""
        return {"outputs": self.course.outputs, "result": self.ledger.result}

    @property
    def output_bytes(self) -> int:
        return self.ledger.output_bytes

    @property
    def unpushed(self) -> str | None:
        return self.course.unpushed

    @property
    def transitions(self) -> list[Told]:
        """Those that the caller has not yet taken out of this list."""
        return self.ledger.transitions

    def over_budget(self) -> str | None:
        return self.ledger.over_budget()

    def standing(self) -> Standing:
        return standing_of(self.course, self.suspended)

    def _progressed(self, event: events.JobEvent) -> None:
        ticket = self.course.stage.running[event.job]
        if isinstance(event, events.Checkpointed):
            ticket.job.checkpoints[event.key] = event.value
        elif isinstance(event, events.Spent):
            usage = Usage.model_validate(event.usage)
            self.ledger.usage = usage.plus(self.ledger.usage)
            if ticket.node:
                ticket.node.spend(usage)
        elif isinstance(event, events.Noted) and ticket.node and not ticket.withdrawn:
            ticket.node.note(event.reason, event.message, warning=event.warning)
        elif isinstance(event, events.Noted) and not ticket.withdrawn:
            self.course.stage.activity = event.message
            self.ledger.tell(event.reason, event.message, warning=event.warning)

    def _obey(self, order: Control | Decided | Published) -> None:
        if isinstance(order, Published):
            self.course.published(order)
        elif isinstance(order, Control):
            cancelling = order.cancel and not self.control.cancel
            self.control = Control(suspend=order.suspend, cancel=order.cancel or self.control.cancel)
            if cancelling:
                self.course.cancel()
        elif question := self.course.stage.close_question(order):
            task = order.task or question.wait.task
            said = {"name": order.name, "action": order.action, "by": order.by, "comment": order.comment}
            self.decisions.append(
                (order.uid, DecisionRecord(at=timestamp(self.ledger.now), task=task, **said))
            )
            self.ledger.tell(Reason.DECIDED, f"{order.action}{f' {task}' if task else ''}{decided_by(order)}")
            question.on_answer(order)

    def _settle(self) -> None:
        self.course.settle()
        was, phase = self._phase, phase_of(self.course, self.suspended)
        self._phase = phase
        if phase != was and (phase in FINISHED or "Suspended" in (phase, was)):
            self._tell_phase(resumed=was == "Suspended" and phase not in FINISHED)
        if self.brief.flow.notify:
            self._notify_of_change(was, phase)

    def _tell_phase(self, *, resumed: bool) -> None:
        phase, reason, message = self.standing()
        outcome = self.outputs if self.finished else None
        reason = Reason.RESUMED if resumed else reason
        self.ledger.tell(reason, message, warning=phase == "Failed", output=outcome)

    def _notify_of_change(self, was: str, phase: str) -> None:
        # People are told of each new question, even while other tasks run, and not of a mere timer.
        asked = set() if self.finished else {wait.id for wait in self.waits}
        if asked - self._asked:
            self._notify("Waiting")
        elif phase != was and phase != "Waiting" and (phase, was) != ("Running", "Waiting"):
            self._notify(phase)
        self._asked = asked

    def _notify(self, phase: str) -> None:
        _, reason, message = self.standing()
        for target, notify in enumerate(self.brief.flow.notify):
            if phase in notify.phases:
                self.notices[self.ledger.count("(notice)")] = Notice(
                    target, self.course.describe(phase, reason, message)
                )
