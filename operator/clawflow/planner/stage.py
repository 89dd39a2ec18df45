"""One part of a Run (its tasks, its delivery, its `finally`) and all that the part waits for.

Only the current stage is served. A failed one keeps its queue, timers and waits as they were, which
is how a `retry` goes on from where the Run failed.
"""

import heapq
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clawflow.api.base import timestamp
from clawflow.api.limits import MAX_RESUMES
from clawflow.api.reasons import Reason
from clawflow.api.status import Wait
from clawflow.api.tasks import ScriptTask, TurnTask
from clawflow.api.wire import Decided
from clawflow.planner.events import Finished
from clawflow.planner.jobs import Failure, Job, Seat, Start, Stop
from clawflow.planner.ledger import Ledger

if TYPE_CHECKING:
    from clawflow.planner.node import Node

MAX_REPEATS = 10  # of a job with no side effects, in case it is what kills the runner


@dataclass(slots=True, eq=False)
class Ticket:
    """A job from the moment it is wanted until it has ended."""

    job: Job
    on_finished: Callable[[Finished], None]
    on_failed: Callable[[Failure], None]
    node: "Node | None" = None
    wanted_at: float = 0.0
    withdrawn: bool = False

    @property
    def needs(self) -> tuple[Seat, ...] | None:
        """The seats to hold besides one of the `parallelism` slots; None if it needs no slot."""
        if not isinstance(self.job.task, TurnTask | ScriptTask):
            return None
        return self.job.seats


@dataclass(slots=True)
class Question:
    wait: Wait
    reason: Reason
    on_answer: Callable[[Decided], None]


class Stage:
    def __init__(self, ledger: Ledger, *, suspendable: bool = True, cleans_up: bool = False) -> None:
        self.ledger = ledger
        self.suspendable = suspendable
        self.cleans_up = cleans_up  # it is `finally`, where `onError: continue` holds for every failure
        self.halted = False  # nothing new starts
        self.failure: Failure | None = (
            None  # of a subagent, if that fails the Run though no task waits for it
        )
        self.activity = ""  # what a job that belongs to no task says that it is doing
        self.lost_rounds: dict[str, str] = {}  # by the id of each loop that went on after failures
        self.held: list[Callable[[], None]] = []  # what would have started since
        self.running: dict[str, Ticket] = {}
        self.queued: dict[str, Ticket] = {}
        self.questions: dict[str, Question] = {}
        self.sleepers: dict[str, float] = {}  # `wait` tasks, and when they end
        self.background = 0  # subagents at work
        self._winding_down: dict[Node, Callable[[], None]] = {}
        self._lines: OrderedDict[tuple[Seat, ...] | None, OrderedDict[str, Ticket]] = OrderedDict()
        self._paused = 0.0
        self._slots = 0
        self._seats: set[Seat] = set()
        self._timers: dict[str, tuple[float, Callable[[], None]]] = {}
        self._due: list[tuple[float, str]] = []

    # Jobs

    def want(self, ticket: Ticket) -> None:
        if self._winding_down and self.holds_back(ticket.node):
            return  # its task is about to be stopped, and asks again if it is reopened
        ticket.wanted_at = self.ledger.now
        self.queued[ticket.job.path] = ticket
        self._lines.setdefault(ticket.needs, OrderedDict())[ticket.job.path] = ticket

    def withdraw(self, path: str) -> None:
        if path in self.queued:
            self._dequeue(path)
        if (ticket := self.running.get(path)) and not ticket.withdrawn:
            ticket.withdrawn = True
            self.ledger.actions.append(Stop(path))

    def startable(self) -> str | None:
        """A job that there is room for. Jobs queue by what they need, so a busy agent blocks nobody else."""
        if self.halted:
            return None
        full = self._slots >= self.ledger.flow.parallelism
        for needs in [None] if full else self._lines:
            if needs in self._lines and self._seats.isdisjoint(needs or ()):
                for path in self._lines[needs]:
                    if path not in self.running:  # else its last attempt is still being stopped
                        return path
        return None

    def start(self, path: str) -> None:
        ticket = self.running[path] = self._dequeue(path)
        if (needs := ticket.needs) is not None:
            self._slots += 1
            self._seats.update(needs)
        self.ledger.actions.append(Start(ticket.job))
        if ticket.node:
            ticket.node.job_started(ticket)

    def end(self, path: str, outcome: Finished | Failure) -> None:
        ticket = self.running.pop(path)
        if (needs := ticket.needs) is not None:
            self._slots -= 1
            self._seats.difference_update(needs)
        if ticket.withdrawn:
            return
        if isinstance(outcome, Failure):
            ticket.on_failed(outcome)
        else:
            ticket.on_finished(outcome)

    def recover(self) -> None:
        """The runner died. A turn resumes, and so does a job with no side effects; any other has failed."""
        for path, ticket in list(self.running.items()):
            job = ticket.job
            allowed = MAX_RESUMES if isinstance(job.task, TurnTask) else MAX_REPEATS * job.task.repeatable
            job.resumes += 1
            if ticket.withdrawn or job.resumes > allowed:
                often = f" {job.resumes} times" if allowed else ""
                self.end(path, Failure(Reason.RUNNER_LOST, f"the runner died{often} during this attempt"))
                continue
            self.ledger.actions.append(Start(job))
            if ticket.node and isinstance(job.task, TurnTask):
                ticket.node.note(Reason.RESUMED, "resumed after its runner was replaced")

    def _dequeue(self, path: str) -> Ticket:
        ticket = self.queued.pop(path)
        line = self._lines[needs := ticket.needs]
        del line[path]
        if line:
            self._lines.move_to_end(needs)  # take turns, so that many scripts cannot starve an agent
        else:
            del self._lines[needs]
        return ticket

    # Winding down: what `halted` is to the whole stage, for the tasks under one node

    def wind_down(self, node: "Node", then: Callable[[], None]) -> None:
        """Start nothing more under `node`, and call `then` once no job runs under it."""
        if node not in self._winding_down:
            self._winding_down[node] = then
            for path in [path for path, it in self.queued.items() if self.holds_back(it.node)]:
                self._dequeue(path)

    def stop_winding_down(self, node: "Node") -> None:
        self._winding_down.pop(node, None)

    def holds_back(self, node: "Node | None") -> bool:
        return node is not None and any(map(node.is_under, self._winding_down))

    def wound_down(self) -> Callable[[], None] | None:
        """The `then` of a node under which the last job has ended."""
        for node in self._winding_down:
            if not any(it.node and it.node.is_under(node) for it in self.running.values()):
                return self._winding_down.pop(node)
        return None

    # Timers

    @property
    def clock(self) -> float:
        """The time, less what has passed between failures and their retries."""
        return self.ledger.now - self._paused

    def set_timer(self, key: str, seconds: float, on_fire: Callable[[], None]) -> None:
        self._timers[key] = (due := self.ledger.now + seconds, on_fire)
        heapq.heappush(self._due, (due, key))

    def clear_timer(self, key: str) -> None:
        self._timers.pop(key, None)

    def next_timer(self) -> tuple[float, str] | None:
        while self._due:
            due, key = self._due[0]
            if key in self._timers and self._timers[key][0] == due:
                return due, key
            heapq.heappop(self._due)
        return None

    def fire(self, key: str) -> None:
        self._timers.pop(key)[1]()

    # People

    def ask(
        self,
        key: str,
        reason: Reason,
        on_answer: Callable[[Decided], None],
        timeout: float | None,
        **wait: Any,
    ) -> None:
        """Wait for a Decision. The caller sets a timer for `timeout`; here it is only shown."""
        now = self.ledger.now
        number = self.ledger.count(f"(wait) {key}")
        deadline = timestamp(now + timeout) if timeout else None
        made = Wait(id=f"{key}#{number}", since=timestamp(now), deadline=deadline, **wait)
        self.questions[key] = Question(made, reason, on_answer)

    def question_for(self, decided: Decided) -> Question | None:
        question = self.questions.get(decided.wait.rpartition("#")[0])
        fits = question and question.wait.id == decided.wait and decided.action in question.wait.actions
        return question if fits else None

    def close_question(self, decided: Decided) -> Question | None:
        if question := self.question_for(decided):
            self.forget(decided.wait.rpartition("#")[0])
        return question

    def forget(self, key: str) -> None:
        """Drop the job, timer and question under `key`."""
        self.withdraw(key)
        self.clear_timer(key)
        self.questions.pop(key, None)
        self.sleepers.pop(key, None)

    def resume(self, paused: float) -> None:
        """Go on after a halt. The time since, `paused`, counts against no timer."""
        self._timers = {key: (due + paused, on_fire) for key, (due, on_fire) in self._timers.items()}
        self._due = sorted((due, key) for key, (due, _) in self._timers.items())
        self.sleepers = {key: due + paused for key, due in self.sleepers.items()}
        for key, question in self.questions.items():
            if key in self._timers:
                question.wait.deadline = timestamp(self._timers[key][0])
        self._paused += paused
        self.halted, self.failure = False, None
        for step in self.held:
            self.ledger.later(step)
        self.held = []
