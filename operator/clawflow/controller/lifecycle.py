"""A Run from `kubectl apply` to its deletion. Each pass starts from status, so a restart is just another.

admitted (pinning.py) -> queued (lines.py) -> Active (supervision.py) <-> Released -> volume removed
"""

import asyncio
import math
import time
from weakref import WeakValueDictionary

from clawflow.api import wire
from clawflow.api.base import seconds_of, timestamp
from clawflow.api.conditions import condition
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.reasons import Reason
from clawflow.controller import naming, notifications
from clawflow.controller.decisions import Desk
from clawflow.controller.keeper import Keeper
from clawflow.controller.kube import Json
from clawflow.controller.merge_lock import RESTORING, had_lock
from clawflow.controller.notifications import NOTIFIED, Notification, notice_for
from clawflow.controller.pinning import Never, NotYet, pin_run, pinned_brief, pool_for
from clawflow.controller.placement import PoolRules
from clawflow.controller.run_record import RunRecord
from clawflow.controller.shared import Shared
from clawflow.controller.store import Key
from clawflow.controller.supervision import Supervision

_LONGEST_PAUSE = 24 * 3600.0  # between tries to push what a finished Run could not
_sweeps: set[asyncio.Task[None]] = set()
_admissions: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()


class RunWorker(RunRecord):
    def __init__(self, shared: Shared, body: Json) -> None:
        super().__init__(shared, body)
        self.replaced_by: str | None = self.status.get("replacedBy")
        self.records_wanted: bool | None = None  # None: nothing to do about a reader of its volume
        self._supervision: Supervision | None = None
        self._notification: Notification | None = None
        self._notifiers = ("notifiers", self.namespace)
        self._flow_line = Key("flows", self.namespace, self.flow_name) if self.flow_name else self.key
        self._pool: str | None = self.status.get("pool")
        if self.active:
            shared.lines.hold(self._pool, self)
        if self.runner and not self.finished:
            shared.lines.hold(self._flow_line, self)
        if had_lock(self):
            shared.lines.hold(RESTORING, self)
        if "phase" in self.status and not self.active:
            self.lighten()

    async def reconcile(self) -> None:
        desk = Desk(self)
        if self.replaced_by and not self.finished:
            await self.write({"replacedBy": self.replaced_by})
        try:
            if self.deleting:
                await desk.refuse_all("the Run is being deleted")
                await self._retire()
            else:
                await self._advance(desk)
        except Never as never:
            if not self.finished or self.status.get("waits"):
                await self.end("Failed", never.reason, str(never))
            await desk.refuse_all(str(never))
            await self._abandon()
        if self.notifying and not self.deleting:
            await self._notify()
        if not self.active:
            self.lighten()

    def child_changed(self) -> None:
        """Its pod or its volume has."""
        if self._supervision:
            self._supervision.keeper.recheck = True
        self.records_wanted = bool(self.records_wanted)
        self.wake()

    def forget(self) -> None:
        if self.gone:
            return
        super().forget()
        self._leave_lines()
        if self._supervision:
            self._supervision.close()
        self.shared.lines.leave(self._notifiers, self)
        if not self.shared.placement.volume_goes_with_run:
            _sweeps.add(sweep := asyncio.create_task(self._sweep()))
            sweep.add_done_callback(_sweeps.discard)
        self._tell_trigger()

    @property
    def _control(self) -> wire.Control:
        cancel = self.spec.get("cancel", False) or bool(self.replaced_by)
        return wire.Control(suspend=self.spec.get("suspend", False), cancel=cancel)

    @property
    def _needs_finalizer(self) -> bool:
        """No longer than it must, so that finished Runs can be deleted after the operator is uninstalled."""
        settled = self.finished and not self.active and not self.runner.get("unpushed")
        return bool(self.runner) and not (settled and self.shared.placement.volume_goes_with_run)

    async def _advance(self, desk: Desk) -> None:
        if self.active and not self._supervision:
            await self._supervise()
        await desk.bind(catching_up=bool(self._supervision and self._supervision.catching_up))
        if not self.runner and not self.finished:
            await self._start()
        elif self.runner and not self.active and not self._supervision:
            await self._rouse(desk)
        if self.active:
            await self._attend(desk)
        if self.finished and not self.active:
            await self._keep(desk)
        if self.runner and not self.active and not self._supervision and self.records_wanted is not None:
            wanted, self.records_wanted = self.records_wanted, None
            await self.shared.placement.serve_records(self.id, self.status["pool"], self.child_labels, wanted)
        await self.write()
        await self.set_finalizer(self._needs_finalizer)  # on each pass, as `kubectl replace` drops it

    async def _attend(self, desk: Desk) -> None:
        supervision, lines = await self._supervise(), self.shared.lines
        if supervision.keeper.stopping_since or await supervision.step(
            self._control, desk, crowded=lines.has_queue(self._pool)
        ):
            if self.finished:  # whoever has seen it finish may start the next one at once
                lines.leave(self._flow_line, self)
            await self._release()

    async def _start(self) -> None:
        """A Run that has had no runner yet."""
        control = self._control
        if control.cancel or control.suspend:
            self._leave_lines()
            if self.replaced_by:
                await self.end("Cancelled", Reason.REPLACED, f"replaced by Run {self.replaced_by}")
            elif control.cancel:
                await self.end("Cancelled", Reason.CANCELLED, "cancelled before it started")
            else:
                await self.say("Suspended", Reason.SUSPENDED, "spec.suspend is set; unset it to start")
            return
        brief, pinned = None, {}
        try:
            if "flowRevision" not in self.status:
                # In turn, or a Run could overtake an older one of its Flow while that is being pinned.
                async with _admissions.setdefault(self._flow_line, asyncio.Lock()):
                    await self.fill()
                    brief = await pin_run(self, self.id, self.child_labels)
                self.shared.store.follow(self, ())
                pinned = self._pinned(brief)
            crowd = self._take_places(self.status | pinned, new=bool(pinned))
        except NotYet as not_yet:
            await self.say("Pending", not_yet.reason, str(not_yet))
            return
        if crowd:
            await self.say("Pending", Reason.QUEUED, crowd, **pinned)
            return
        starting = {"phase": "Pending", "reason": Reason.PENDING.value, "message": "starting a runner"}
        await self._activate(brief, starting | pinned)
        waited = time.time() - seconds_of(self.metadata["creationTimestamp"])
        self.shared.metrics.queue_time.labels(self._pool).observe(waited)

    def _pinned(self, brief: wire.RunBrief) -> Json:
        concurrency = brief.flow.concurrency if self.flow_name else None
        return {
            "flowRevision": self.id.child_name,
            "pool": brief.flow.pool,
            "concurrency": concurrency and concurrency.model_dump(),
        }

    def _take_places(self, status: Json, *, new: bool = False) -> str | None:
        """Take a place among its Flow's Runs and one in its pool, or say which it waits for."""
        lines, rule = self.shared.lines, status.get("concurrency") or {}
        self._pool, limit = status["pool"], rule.get("limit", math.inf)
        pool = pool_for(self, status["pool"])
        if not lines.take(self._flow_line, self, limit):
            crowd = f"Flow {self.flow_name!r} is at its concurrency.limit of {limit}"
            if rule["policy"] == "Forbid" and new:
                raise Never(Reason.FORBIDDEN, f"not started: {crowd}")
            if rule["policy"] == "Replace" and not self.runner:
                older = lines.ahead_of(self._flow_line, self)
                for other in older[: max(0, len(older) + 1 - limit)]:
                    assert isinstance(other, RunWorker)
                    other.replaced_by = other.replaced_by or self.name
                    other.wake()
            return f"queued: {crowd}"
        if not lines.take(self._pool, self, pool.max_runs):
            return f"queued: pool {self._pool!r} is at its maxRuns of {pool.max_runs}"
        return None

    def _leave_lines(self) -> None:
        self.shared.lines.leave(self._pool, self)
        self.shared.lines.leave(self._flow_line, self)
        self.shared.lines.leave(RESTORING, self)
        if self._supervision:
            self._supervision.merge_lock.release()

    async def _activate(self, brief: wire.RunBrief | None, fields: Json) -> None:
        """Status says that there is a runner before there is one, so that none is ever forgotten."""
        await self.set_finalizer(True)
        place = self.runner or self.shared.placement.locate(self.id)
        runner = {**place, "state": "Active", "since": timestamp(time.time())}
        await self.write(fields | {"runner": runner})
        await self._supervise(brief)

    async def _supervise(self, brief: wire.RunBrief | None = None) -> Supervision:
        if not self._supervision:
            await self.fill()
            self._supervision = Supervision(self, brief or await pinned_brief(self, self.id))
        return self._supervision

    async def _rouse(self, desk: Desk) -> None:
        """Give a released Run a runner again, if it has something to do."""
        due = bool(desk.under_way)
        if not self.finished:
            due |= self.runner.get("generation") != self.metadata["generation"] or self._control.cancel
            due |= "wakeAt" in self.status and self.reached(seconds_of(self.status["wakeAt"]))
        if not due:
            self.shared.lines.leave(self._pool, self)
            return
        try:
            if not self._take_places(self.status):
                await self._activate(None, {})
        except NotYet as not_yet:
            self.shared.events.post(self.reference, not_yet.reason, str(not_yet), warning=True)

    async def _release(self) -> bool:
        """Remove the runner and keep the volume. False while that is under way."""
        supervision = await self._supervise()
        if not (goodbye := await supervision.stop()):
            return False
        # A spec that changed while the runner was on its way out must wake the next one.
        heeded = self.metadata["generation"] if supervision.keeper.control == self._control else 0
        await self._mark_released(unpushed=not goodbye.pushed, generation=heeded)
        if not goodbye.pushed:
            self.shared.events.post(self.reference, Reason.WORK_NOT_PUSHED, goodbye.message, warning=True)
        elif not self.finished and not self.deleting:
            self.shared.events.post(
                self.reference, Reason.RELEASED, "released the runner while the Run waits"
            )
        return True

    async def _mark_released(self, *, unpushed: bool, generation: int = 0) -> None:
        kept = {
            name: value for name, value in self.runner.items() if name not in ("pod", "since", "unpushed")
        }
        kept |= {"unpushed": True, "since": timestamp(time.time())} if unpushed else {}
        await self.write({"runner": kept | {"state": "Released", "generation": generation}})
        self._supervision = None
        self.shared.lines.leave(self._pool, self)
        self.wake()

    async def _abandon(self) -> None:
        """The Run can never have a new runner, so only one that is still alive can make a last push."""
        self._leave_lines()
        if self.active or self.runner.get("unpushed"):
            keeper = Keeper(self, self.id)
            stopped = await keeper.stop(None)
            if keeper.goodbye and not keeper.goodbye.pushed:
                why = keeper.goodbye.message
                self.shared.events.post(self.reference, Reason.WORK_NOT_PUSHED, why, warning=True)
            if not stopped:
                return
            await self._mark_released(unpushed=False)
        self.wake()

    async def _keep(self, desk: Desk) -> None:
        """A finished Run keeps its volume for as long as its pool says, and until its work is pushed."""
        if desk.under_way and self.runner and not self._supervision:
            return  # a retry waits for a place
        self._leave_lines()
        self.shared.store.follow(self, ())
        rules = self.shared.placement.pool(self.status.get("pool", "")) or PoolRules()
        if not self.runner:
            await desk.refuse_all("the Run's volume is gone")
        elif self.runner.get("unpushed"):
            # Each pause is as long as all before it.
            last_try = seconds_of(self.runner["since"])
            pause = max(last_try - seconds_of(self.status["finishedAt"]), LAST_PUSH_SECONDS)
            if self.reached(last_try + min(pause, _LONGEST_PAUSE)):
                await self._release()
        elif self.reached(seconds_of(self.status["finishedAt"]) + rules.retain_for):
            await self._retire()
        self._tell_trigger()

    async def _notify(self) -> None:
        if not self.shared.lines.take(self._notifiers, self, notifications.AT_ONCE):
            return
        if not self._notification:
            await self.fill()
            notice = await notice_for(self, self.id, self.status["phase"])
            self._notification = Notification(self, self.id, self.child_labels, notice)
        if (error := await self._notification.outcome()) is None:
            return
        reason = Reason.MESSAGE_FAILED if error else Reason.COMPLETED
        await self.write(
            {"conditions": [condition(NOTIFIED, not error, reason, error, timestamp(time.time()))]}
        )
        self._notification = None
        self.shared.lines.leave(self._notifiers, self)
        if error:
            self.shared.events.post(self.reference, reason, error, warning=True)
        self._tell_trigger()
        await self.shared.placement.remove_notifier(self.id)

    async def _retire(self) -> None:
        """End every process, try a last push, remove the volume, and let go of the Run."""
        if (self.active or self.runner.get("unpushed")) and not await self._release():
            return
        self._leave_lines()
        if self.runner:
            await self.shared.placement.discard(self.id)
            await self.write({"runner": None, "waits": None})
        await self.set_finalizer(False)

    async def _sweep(self) -> None:
        """Remove what is left of a deleted Run, as after its finalizer was taken away. No garbage collector will."""
        await self.shared.placement.remove_notifier(self.id)
        await Keeper(self, self.id).stop(None)
        await self.shared.placement.discard(self.id)

    def _tell_trigger(self) -> None:
        """Its Flow may have history to remove now, or room for a tick that it held back."""
        triggered = naming.TRIGGER in self.metadata.get("labels", {})
        if triggered and (flow := self.shared.store.get(self._flow_line)) and flow is not self:
            flow.wake()
