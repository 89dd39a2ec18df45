"""Runs one Flow in this process, with no cluster. It plays the operator's part, by the same rules."""

import asyncio
import getpass
import time
import uuid
from collections.abc import Callable
from typing import Any

from clawflow.api import binding
from clawflow.api.base import API_VERSION, seconds_of, timestamp
from clawflow.api.conditions import run_conditions
from clawflow.api.reasons import Reason
from clawflow.api.run import DecisionSpec
from clawflow.api.status import Binding, RunProgress
from clawflow.api.wire import Publish
from clawflow.local.merge_lock import FileMergeLock
from clawflow.publisher.locking import target_of
from clawflow.runner.engine import Engine

Json = dict[str, Any]

_REDRAW_SECONDS = 0.1
_LOCK_POLL_SECONDS = 0.1
_WORTH_WAITING = 60.0  # for a question that nobody is here to answer, but that ends by itself


class OneShot:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._bindings = engine.run.folder.root / "decisions"  # stored, so that a merge outlives a crash
        self._merge_lock = FileMergeLock(engine.planner.brief.name)

    def run_object(self) -> Json:
        """The Run as the API server would hold it, but with its outputs and result whole."""
        engine = self.engine
        brief, status = engine.planner.brief, engine.view.status()
        whole = engine.planner.outputs
        status |= {name: engine.run.mask.data(value) for name, value in whole.items() if value}
        if queued := self._merge_lock.waiting_message:
            status |= {"reason": Reason.QUEUED.value, "message": queued}
        status |= {
            "flow": brief.flow_name,
            "conditions": run_conditions(status, status.get("finishedAt") or status["startedAt"]),
            "runner": {"directory": str(engine.run.folder.root)},
        }
        started = timestamp(engine.planner.started_at)
        return {
            "apiVersion": API_VERSION,
            "kind": "Run",
            "metadata": {"name": brief.name, "uid": brief.uid, "creationTimestamp": started},
            "spec": {"flowRef": {"name": brief.flow_name}, "inputs": engine.run.mask.data(brief.inputs)},
            "status": status,
        }

    def decide(self, **said: Any) -> None:
        """Raises binding.Refusal."""
        brief = self.engine.planner.brief
        decision = DecisionSpec(run=brief.name, by=getpass.getuser(), **said)
        bound = binding.bind(decision, time.time(), brief.uid, self._status())
        uid = str(uuid.uuid4())
        self._bindings.mkdir(exist_ok=True)
        (self._bindings / uid).write_text(bound.model_dump_json())
        self.engine.obey([binding.decided(decision, bound, f"{decision.action}-{uid[:5]}", uid)])

    async def follow(self, show: Callable[[Json], None] | None, *, attended: bool) -> None:
        """Until the Run has ended, or can only go on with a person's answer."""
        engine, planner = self.engine, self.engine.planner
        drawing = asyncio.create_task(self._draw(show)) if show else None
        try:
            while not (engine.idle and (planner.finished or self._needs_a_person(attended))):
                seq = engine.journal.length
                if planner.merging:
                    await self._publish(show)
                else:
                    self._merge_lock.release()
                await engine.changed(seq)
        finally:
            self._merge_lock.release()
            if drawing:
                drawing.cancel()

    async def _draw(self, show: Callable[[Json], None]) -> None:
        while True:
            seq, began = self.engine.journal.length, time.monotonic()
            show(self.run_object())
            await asyncio.sleep(max(_REDRAW_SECONDS, 20 * (time.monotonic() - began)))
            await self.engine.changed(seq)

    def _needs_a_person(self, attended: bool) -> bool:
        planner = self.engine.planner
        if attended or not planner.waits:
            return bool(planner.waits)
        deadlines = [seconds_of(wait.deadline) for wait in planner.waits if wait.deadline]
        soon = any(deadline - time.time() <= _WORTH_WAITING for deadline in deadlines)
        return not (soon or planner.sleeping or planner.standing().phase == "Running")

    def _status(self) -> RunProgress:
        return RunProgress.model_validate(self.engine.view.status())

    async def _publish(self, show: Callable[[Json], None] | None) -> None:
        """Carry out the Run's request to publish, if it has one, and hold its target's lock while it merges."""
        from clawflow.publisher.local import Publisher

        status, engine = self._status(), self.engine
        target = target_of(engine.run.flow.repo, status.delivery)
        if not (status.delivery and status.delivery.state == "Publishing" and status.delivery.request):
            return
        while target and not self._merge_lock.acquire(target):
            if show:
                show(self.run_object())
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        merges = {
            file.name: Binding.model_validate_json(file.read_text()) for file in self._bindings.glob("*")
        }
        order = binding.publish_order(engine.run.flow, status, merges)
        assert isinstance(engine.run.publisher, Publisher)
        engine.obey([await engine.run.publisher.publish(order) if isinstance(order, Publish) else order])
