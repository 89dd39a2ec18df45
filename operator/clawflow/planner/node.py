"""One instance of a task, and what all types share: `when`, retries, `onError`, being stopped and retried."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from clawflow.api.base import format_duration
from clawflow.api.reasons import Reason
from clawflow.api.status import TaskPhase, Usage
from clawflow.api.tasks import BaseTask, OnError
from clawflow.api.wire import Decided
from clawflow.planner.jobs import EvaluateTask, Failure, Job, Report, Undo
from clawflow.planner.lineage import Works, commits_of, undo_of
from clawflow.planner.revision import Trace, approvers_in
from clawflow.planner.scope import text_of
from clawflow.planner.stage import Ticket

if TYPE_CHECKING:
    from clawflow.planner.block import Block

T = TypeVar("T", bound=BaseTask)

# Another attempt would only fail the same way, or would ask a person who has already said no.
FINAL = frozenset(
    {Reason.BUDGET_EXCEEDED, Reason.REJECTED, Reason.AGENT_NOT_ALLOWED, Reason.VARIABLE_CONFLICT}
)
ENDED = frozenset({"Succeeded", "Failed", "Skipped", "Cancelled"})


def holds_template(value: Any) -> bool:
    if isinstance(value, dict):
        return holds_template([*value, *value.values()])
    if isinstance(value, list):
        return any(map(holds_template, value))
    return isinstance(value, str) and "{{" in value


def decided_by(decided: Decided) -> str:
    return (f" by {decided.by}" if decided.by else "") + (f": {decided.comment}" if decided.comment else "")


class TaskNode(Generic[T]):
    """A subclass implements `run`, which ends in `succeed` or `fail`. `run` is called once per attempt.

    start ─▶ `when` ─▶ run ─▶ succeed
                        ▲  └▶ fail ─▶ `onError`: stop, continue or pause
                        └─ retries ┘

    `abort` stops it wherever it is, and `reopen` takes it up again after a failure or an abort.
    In a revision (revision.py), `keep` ends it as it ended the last time, in place of `run`.
    """

    steers: ClassVar[bool] = True  # it runs no job of its own, so the planner times it

    def __init__(self, block: "Block", task: T) -> None:
        self.block = block
        self.task = task
        self.path = block.prefix + task.id
        self.stage = block.stage
        self.ledger = block.stage.ledger
        self.phase: TaskPhase = "Pending"
        self.reason: str = Reason.PENDING
        self.message = ""
        self.attempts = 0
        self.output: Any = None
        self.commit: str | None = None
        self.agent: str | None = None
        self.usage: Usage | None = None
        self.before: Works = ()  # the work that it sees
        self.after: Works = ()  # the work that its dependents see
        self.fatal = False  # it failed, and nothing may tolerate that
        self.trace = Trace() if self.ledger.revisable else None
        self.earlier = block.earlier.get(task.id)
        self.stale = False  # in a revision: a fix has reached it
        self.visible = block.revision is None  # a revision shows only the tasks that do something
        self.passed = False  # it has ended, and its dependents may run
        self.changed_at = self.ledger.now
        self.started_at: float | None = None
        self.version = 0  # counts changes, so that its status is made only once for each
        self.skip: Collection[str] = ()  # what a Decision told it to skip under it, when it runs again
        self.released = False  # its dependencies have ended
        self._admitted = False  # its `when` has held
        self._retries = 0  # how many are left

    # For subclasses to override

    def run(self) -> None:
        raise NotImplementedError

    def time_limit(self) -> float | None:
        return self.task.timeout

    def own_retries(self) -> int:
        # `defaults.retries` is for work alone: on a loop it would multiply with that of the loop's tasks.
        if self.task.retries is None:
            return 0 if self.steers else self.ledger.flow.defaults.retries
        return self.task.retries

    def blocks(self) -> Iterable["Block"]:
        """The lists of tasks under this one that have not ended well."""
        return ()

    def tolerates_a_failure(self) -> bool:
        """Whether it would go on after one more of its lists had failed."""
        return False

    def kept_work(self) -> Works:
        """What its dependents see unless it says otherwise. Its parts that succeeded count, even if it fails."""
        return self.before

    def on_passed(self) -> None:
        """Called when it ends in a way that lets its dependents run."""

    def shown(self) -> Iterator["Node"]:
        """The tasks under this one that status lists."""
        return iter(())

    def approvers(self) -> list[list[str]]:
        """The `approvers` of each gate that skipping this task would pass."""
        return approvers_in(self.task)

    def runs_again(self) -> bool:
        """In a revision: whether a task that a fix has reached runs again."""
        assert self.block.revision
        return self.block.revision.reruns(self.task, self.agent, sums_up=self.task is self.ledger.summary)

    def keep(self) -> None:
        """In a revision: end as the last time, without running."""
        assert self.block.revision
        if self.earlier:
            self.end_as_before(self.block.revision.keep(self.earlier.added))
        else:  # what stopped its list the last time stops it now
            self._end("Failed", Reason.CANCELLED, "it did not run the first time", passed=False)

    # For subclasses to call

    def end_as_before(self, work: Works) -> None:
        earlier = self.earlier
        assert earlier and self.trace
        if any(it.gate for it in work):
            self.block.carry()
        self.output = earlier.output
        self.trace.changes, self.trace.appends = earlier.changes, earlier.appends
        self.block.scope.change(self, earlier.changes, earlier.appends)
        self._end(earlier.phase, earlier.reason, earlier.message, (*self.before, *work), earlier.passed)

    def reveal(self) -> None:
        if not self.visible:
            self.visible = True
            if self.block.owner:
                self.block.owner.reveal()

    def derive(
        self, key: str, then: Callable[[Any], None], scope: Any = None, *, stale: bool = False, **what: Any
    ) -> None:
        """Like `evaluate`, for a value that steers. A revision reuses it, unless its input is stale."""

        def known(value: Any) -> None:
            if self.trace:
                self.trace.values[key] = value
            then(value)

        stale = (stale or self.stale) and self.task.rerun is not False
        if self.earlier and key in self.earlier.values and not stale:
            known(self.earlier.values[key])
        else:
            self.reveal()
            self.evaluate(known, scope, **what)

    def evaluate(self, then: Callable[[Any], None], scope: Any = None, **what: Any) -> None:
        """Have the runner work out an `expression` or a `template`."""
        if isinstance(what.get("expression"), bool):
            then(what["expression"])
        elif "template" in what and not holds_template(what["template"]):
            then(what["template"])
        else:
            task = EvaluateTask.model_construct(env=self.task.env, env_from=self.task.env_from, **what)
            names = self.block.scope if scope is None else scope
            job = Job(self.path, task, names, self, timeout=task.default_timeout)
            self.stage.want(Ticket(job, lambda finished: then(finished.output), self.fail))

    def succeed(self, output: Any, after: Works | None = None, message: str = "") -> None:
        self.output = output
        self._end("Succeeded", Reason.COMPLETED, message, after)

    def fail(self, failure: Failure) -> None:
        self._halt_parts()
        self.fatal = failure.fatal and not self.stage.cleans_up
        if (earlier := self.earlier) and not self.visible and not self.fatal:
            # Nothing under it has run, so this is the failure that it had the last time.
            self.output = earlier.output
            self._end(earlier.phase, earlier.reason, earlier.message, passed=earlier.passed)
            return
        self.reveal()
        if self._retries and failure.reason not in FINAL:
            self._retries -= 1
            own = self.task.retry_delay
            delay = self.ledger.flow.defaults.retry_delay if own is None else own
            message = f"{failure.reason}: {failure.message}; trying again in {format_duration(delay)}"
            self.note(Reason.RETRYING, message, warning=True)
            self.stage.set_timer(self.path, delay, self._attempt)
        elif self._on_error(failure) == "pause":
            self.pause(f"{failure.reason}: {failure.message}", self._unpause)
        else:
            passed = self._on_error(failure) == "continue" and not self.fatal
            self._end("Failed", failure.reason, failure.message, passed=passed)

    def pause(self, why: str, on_answer: Callable[[Decided], None]) -> None:
        self.set("Waiting", Reason.PAUSED, why, tell=True, warning=True)
        wait = {"task": self.path, "message": why, "skip_approvers": skip_approvers([self])}
        self.stage.ask(self.path, Reason.PAUSED, on_answer, None, actions=["retry", "skip"], **wait)

    def skip_by(self, decided: Decided) -> None:
        self._end("Skipped", Reason.SKIPPED, f"skipped{decided_by(decided)}")

    def set(
        self, phase: TaskPhase, reason: str, message: str = "", *, tell: bool = False, **details: Any
    ) -> None:
        if (phase in ENDED) != (self.phase in ENDED) or self.phase == "Pending":
            self.changed_at = self.ledger.now
        self.phase, self.reason, self.message = phase, reason, message
        self.version += 1
        if tell and self.visible:
            said = f"{self.path}: {message}" if message else f"{self.path} {phase.lower()}"
            self.ledger.tell(reason, said, task=self.path, task_type=self.task.type, **details)

    def note(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.reveal()
        self.set("Running", reason, message, tell=True, warning=warning)

    def mark_started(self, hand_off: float | None = None) -> None:
        self.started_at = self.started_at or self.ledger.now
        again = f" attempt {self.attempts}" if self.attempts > 1 else ""
        self.set("Running", Reason.RUNNING)
        details = {"task": self.path, "task_type": self.task.type, "hand_off": hand_off}
        if self.visible:
            self.ledger.tell(Reason.STARTED, f"{self.path} started{again}", **details)

    def job_started(self, ticket: Ticket) -> None:
        pass

    def spend(self, usage: Usage) -> None:
        self.usage = usage.plus(self.usage)
        self.version += 1
        if self.block.owner:
            self.block.owner.spend(usage)

    # For its block

    def start(self) -> None:
        if self.block.stopped or self.stage.holds_back(self):
            return
        if self.stage.halted:
            self.stage.held.append(self.start)
        elif self.phase == "Pending" and not self.released:
            self.released = True
            self.before = self.given()
            if revision := self.block.revision:
                self.stale = not self.block.frozen and revision.is_stale(self.before)
                if not self.task.bodies():
                    if not self._is_due():
                        self.keep()
                        return
                    self.reveal()
            self._begin()

    def given(self) -> Works:
        return self.block.work_for(self)

    def _is_due(self) -> bool:
        """In a revision. A task that its `when` or its branch left out the last time may be wanted now."""
        if self.earlier is None:
            return self.stale
        left_out = self.earlier.reason == Reason.WHEN_FALSE and self.task.rerun is not False
        return self.stale and (left_out or self.runs_again())

    def abort(self, why: Failure) -> None:
        """Stop it, if it is under way. Its block does not hear of this."""
        if self.released and self.phase not in ENDED:
            self._halt_parts(why)
            self.set("Cancelled", why.reason, why.message, tell=True)

    def reopen(self, skip: Collection[str] = ()) -> None:
        """Go on after it failed or was stopped. The tasks whose paths are in `skip` are skipped instead."""
        if self.path in skip:
            self._end("Skipped", Reason.SKIPPED, "skipped by a Decision")
            return
        self.skip = skip
        self.set("Pending", Reason.PENDING)
        self._begin()

    def is_under(self, other: "Node") -> bool:
        """Whether `other` waits for this task. It does not for a subagent in the background."""
        owner = self.block.owner
        return owner is not None and owner.phase not in ENDED and (owner is other or owner.is_under(other))

    def would_fail_the_run(self) -> bool:
        """Whether nothing would catch a failure of this attempt, whatever its reason."""
        if self._retries or (self.task.on_error or self.ledger.flow.defaults.on_error) != "stop":
            return False
        owner = self.block.owner
        return owner is None or (not owner.tolerates_a_failure() and owner.would_fail_the_run())

    def comes_after(self, other: "Node") -> bool:
        return self.block.ordered(other, self)

    def failed_leaves(self) -> Iterator["Node"]:
        """The tasks that made this one fail, or else itself."""
        leaves = [leaf for block in self.blocks() for node in block.failed for leaf in node.failed_leaves()]
        return iter(leaves or [self])

    # For its job (jobs.Upstream)

    def commits(self) -> Sequence[str]:
        return commits_of(self.before)

    def undo(self) -> Sequence[Undo]:
        return undo_of(self.before)

    def scripts(self) -> Collection[str]:
        return ()

    def is_dropped(self, script: str) -> bool:
        return self.ledger.lineage.is_dropped(script)

    def reports(self) -> Sequence[Report]:
        return ()

    def report(self) -> Report:
        text = self.message if self.phase == "Failed" else text_of(self.output)
        return Report(self.path, self.agent, self.phase, text)

    # An attempt, from its beginning to its end

    def _begin(self) -> None:
        self._retries = self.own_retries()
        self._attempt()

    def _attempt(self) -> None:
        if self.task.when is not None and not self._admitted:
            self.derive("when", self._admit, expression=self.task.when)
        else:
            self._attempt_admitted()

    def _attempt_admitted(self) -> None:
        self._admitted = True
        self.attempts += 1
        if self.steers:
            self.mark_started()
            if seconds := self.time_limit():
                failure = Failure(Reason.TIMEOUT, f"did not end within {format_duration(seconds)}")
                self.stage.set_timer(f"{self.path} timeout", seconds, lambda: self.fail(failure))
        self.run()

    def _admit(self, holds: bool) -> None:
        self._admitted = holds
        if holds:
            self._attempt()
        else:
            self._end("Skipped", Reason.WHEN_FALSE, f"{self.task.when} is false")

    def _on_error(self, failure: Failure) -> OnError:
        # A Flow-wide `continue` must not turn a person's no into a yes.
        fallback = "stop" if failure.reason == Reason.REJECTED else self.ledger.flow.defaults.on_error
        return self.task.on_error or fallback

    def _unpause(self, decided: Decided) -> None:
        if decided.action == "skip":
            self.skip_by(decided)
        else:
            self.reopen()

    def _halt_parts(self, why: Failure | None = None) -> None:
        self.stage.forget(self.path)
        self.stage.clear_timer(f"{self.path} timeout")
        self.stage.stop_winding_down(self)
        for block in self.blocks():
            block.abort(why or Failure(Reason.CANCELLED, f"stopped with {self.path}"))

    def _end(
        self,
        phase: TaskPhase,
        reason: str,
        message: str,
        after: Works | None = None,
        passed: bool = True,
    ) -> None:
        self.stage.forget(self.path)
        self.stage.clear_timer(f"{self.path} timeout")
        self.passed = passed
        if passed:
            self.on_passed()
        self.after = self.kept_work() if after is None else after
        if self.trace:
            self._record(self.trace, phase, reason, message)
        seconds = None if self.started_at is None else self.ledger.now - self.started_at
        self.set(
            phase, reason, message, tell=True, warning=phase == "Failed", seconds=seconds, output=self.output
        )
        self.block.node_ended(self)

    def _record(self, trace: Trace, phase: TaskPhase, reason: str, message: str) -> None:
        if self.earlier and self.block.revision:
            # Agents' work stays in the result though its branch or round no longer runs, so later tasks see it.
            missed = {key: it for key, it in self.earlier.blocks.items() if key not in trace.blocks}
            unvisited = Trace(blocks=missed) if missed or self.task.bodies() else self.earlier
            seen = {work.gate for work in self.after}
            self.after += self.block.revision.keep(it for it in unvisited.agent_work() if it.gate not in seen)
            trace.blocks |= missed
        trace.phase, trace.reason, trace.message = phase, reason, message
        trace.passed, trace.output = self.passed, self.output
        given = set(self.before)
        trace.added = tuple(work for work in self.after if work not in given)
        self.block.traces[self.task.id] = trace


Node = TaskNode[Any]


def skip_approvers(nodes: Iterable[Node]) -> dict[str, list[str]]:
    """Who may skip each of these tasks, for those that are a gate with `approvers` or hold one."""
    allowed = {}
    for node in nodes:
        if lists := [names for names in node.approvers() if names]:
            allowed[node.path] = [name for name in lists[0] if all(name in names for names in lists)]
    return allowed
