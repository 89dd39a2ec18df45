"""Drives one Run: every event goes to the planner and the journal, and only then is anything done about it.

`_record` is the whole loop. It never awaits, so nothing sees a state that is not yet durable.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from clawflow import processes
from clawflow.api.limits import MAX_RUN_OUTPUT
from clawflow.api.reasons import Reason
from clawflow.api.status import Usage
from clawflow.api.wire import Control, Decided, Published, RunBrief
from clawflow.planner import events
from clawflow.planner.jobs import Action, Failure, Job, Prepare, Result, Start, Stop
from clawflow.planner.planner import Planner
from clawflow.planner.view import View, cut
from clawflow.runner import notifying
from clawflow.runner.appending import hold_reserve
from clawflow.runner.audit import Audit
from clawflow.runner.context import RunContext, Site
from clawflow.runner.execution import execute, log_fault, size_of
from clawflow.runner.journal import Damaged, Journal

Order = Control | Decided | Published
_JOURNALLED_MESSAGE = 16_000


class Engine:
    """Make one with `begin`, or `replay` and then `resume`, on a journal that is locked."""

    def __init__(self, site: Site, journal: Journal, begun: events.Begun) -> None:
        self.planner = Planner(begun)
        self.run = RunContext(self.planner.brief, site, self.planner.names)
        self.view = View(self.planner, self.run.mask.data)
        self.audit = Audit(site.folder, self.run.mask)
        self.journal = journal
        self.crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._changed = asyncio.Event()
        self._jobs: dict[str, asyncio.Task[Result | Failure]] = {}
        self._sending: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._stopping = False
        hold_reserve(site.folder.reserve)

    @classmethod
    def begin(cls, site: Site, journal: Journal, brief: RunBrief, orders: Iterable[Order] = ()) -> "Engine":
        line, begun = journal.encode(events.Begun(time.time(), brief.dump()))
        assert isinstance(begun, events.Begun)
        engine = cls(site, journal, begun)
        journal.write(line)
        journal.sync_folders()
        engine.obey(orders)
        return engine

    @classmethod
    async def replay(cls, site: Site, journal: Journal) -> "Engine | None":
        """The Run in `journal`, if it has one, with all that its last runner left ended. Raises Damaged."""
        past = journal.read()
        if (begun := next(past, None)) is None:
            return None
        if not isinstance(begun, events.Begun):
            raise Damaged("the Run's journal has lost its first line")
        engine = cls(site, journal, begun)
        await asyncio.to_thread(processes.sweep, engine.planner.brief.uid)
        for event in past:
            try:
                engine.planner.apply(event)
            except LookupError:
                problem = "does not follow from the lines before it"
                raise Damaged(f"line {journal.length} of the Run's journal {problem}") from None
            engine.audit.add(engine.planner.transitions)
        return engine

    def resume(self) -> None:
        """Go on after `replay`."""
        self._record([events.Restarted(time.time())])
        if not self.planner.finished:
            self.run.take_over()

    def obey(self, orders: Iterable[Order]) -> None:
        self._record(self._news(orders))

    def progress(self, after: int = 0) -> dict[str, Any]:
        """A wire.Progress, as JSON data."""
        return {
            "seq": self.journal.length,
            "status": self.view.status(),
            "transitions": self.audit.since(after),
            "idle": self.idle,
            "applied": [uid for uid, _ in self.planner.decisions],
        }

    @property
    def idle(self) -> bool:
        return self.planner.resting and not self.planner.notices

    async def changed(self, since: int) -> None:
        """Wait until the journal is longer than `since`. Raises whatever made the engine crash."""
        while self.journal.length <= since and not self.crashed.done():
            await self._changed.wait()
        if self.crashed.done():
            self.crashed.result()

    async def stop(self) -> str | None:
        """End every process and push what is left; the journal says how to go on. Returns what is not pushed."""
        while self._sending:
            await asyncio.wait([self._sending])
        self._stopping = True
        if self._timer:
            self._timer.cancel()
        if jobs := list(self._jobs.values()):
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
        self.run.folder.reserve.unlink(missing_ok=True)
        return None if self.planner.finished and not self.planner.unpushed else await self.run.close()

    # attempt.Recorder

    def checkpoint(self, job: Job, key: str, value: Any) -> None:
        self._record([events.Checkpointed(time.time(), job.path, key, value)])

    def spend(self, job: Job, usage: Usage) -> None:
        self._record([events.Spent(time.time(), job.path, usage.dump())], durably=False)

    def note(self, job: Job, reason: Reason, message: str, warning: bool) -> None:
        self._record(
            [events.Noted(time.time(), job.path, reason, self._message(message), warning)], durably=False
        )

    def over_budget(self) -> str | None:
        return self.planner.over_budget()

    def _message(self, message: str) -> str:
        return cut(self.run.mask(message), _JOURNALLED_MESSAGE)

    def _news(self, orders: Iterable[Order]) -> Iterator[events.Event]:
        # Lazily, so that of two Decisions for one wait the second finds it closed.
        for order in orders:
            if self.planner.is_news(order):
                yield events.Ordered(time.time(), order.model_dump(mode="json"))

    def _record(self, happened: Iterable[events.Event], *, durably: bool = True) -> None:
        if self.crashed.done():
            return
        try:
            actions = [action for event in happened for action in self._apply(event)]
            while not self._stopping and (path := self.planner.startable()):
                actions += self._apply(events.Started(time.time(), path))
            self.journal.flush(durably=durably or bool(actions))
            self.audit.add(self.planner.transitions)
            if not self._stopping:
                for action in actions:
                    self._act(action)
                self._set_timer()
                self._send_notices()
        except Exception as error:  # a full disk, say: what is not durable must not be acted on
            self.crashed.set_exception(error)
            log_fault(self.run, "(journal)")
        self._changed.set()
        self._changed.clear()

    def _apply(self, event: events.Event) -> list[Action]:
        line, as_stored = self.journal.encode(event)
        actions = self.planner.apply(as_stored)
        self.journal.write(line)
        return actions

    def _act(self, action: Action) -> None:
        if isinstance(action, Start):
            path = action.job.path
            self._jobs[path] = asyncio.create_task(execute(action.job, self.run, self))
            self._jobs[path].add_done_callback(partial(self._job_ended, path))
        elif isinstance(action, Stop):
            if job := self._jobs.get(action.path):
                job.cancel()
        else:
            with suppress(OSError):  # these only save time; a turn meets the fault again, and reports it
                sessions = self.run.sessions
                (sessions.prepare if isinstance(action, Prepare) else sessions.release)(action.seat)

    def _job_ended(self, path: str, job: asyncio.Task[Result | Failure]) -> None:
        del self._jobs[path]
        if job.cancelled():
            if self._stopping:
                return  # the next runner deals with it, as after a crash
            outcome: Result | Failure = Failure(Reason.CANCELLED, "stopped")
        elif error := job.exception():
            outcome = Failure(Reason.INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        else:
            outcome = job.result()
        if isinstance(outcome, Result):
            size = 0 if outcome.output is None else size_of(outcome.output)
            if self.planner.output_bytes + size <= MAX_RUN_OUTPUT or path.startswith("("):
                result = (outcome.output, outcome.commit, outcome.changes, outcome.appends, size)
                self._record([events.Finished(time.time(), path, *result, outcome.changed, outcome.start)])
                return
            limit = f"the limit of {MAX_RUN_OUTPUT >> 30} GiB for all of a Run's outputs"
            outcome = Failure(Reason.LIMIT_EXCEEDED, f"its output would pass {limit}")
        fatal = outcome.reason == Reason.BUDGET_EXCEEDED or None
        self._record(
            [events.Failed(time.time(), path, outcome.reason, self._message(outcome.message), fatal)]
        )

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if timer := self.planner.next_timer():
            due, key = timer
            fired = events.Fired(max(due, time.time()), key)
            self._timer = asyncio.get_running_loop().call_later(due - time.time(), self._record, [fired])

    def _send_notices(self) -> None:
        """One at a time, so that they arrive in order."""
        if self.planner.notices and not self._sending:
            self._sending = asyncio.create_task(self._send_notice(next(iter(self.planner.notices))))

    async def _send_notice(self, number: int) -> None:
        try:
            error = await notifying.notify(self.planner.notices[number], self.run, self.planner.scope)
        except Exception as fault:
            error = f"spec.notify: {fault!r}"
        self._sending = None
        self._record([events.Notified(time.time(), number, self._message(error))])
