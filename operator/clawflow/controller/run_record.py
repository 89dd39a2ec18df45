"""A Run as the API server holds it, and the one place that writes its status."""

import itertools
import time
from collections.abc import Iterable, Mapping
from typing import Any

from clawflow.api.base import seconds_of, timestamp
from clawflow.api.conditions import condition, run_conditions
from clawflow.api.mistakes import task_models
from clawflow.api.reasons import Reason
from clawflow.api.status import FINISHED, Phase
from clawflow.api.wire import Transition
from clawflow.controller import naming
from clawflow.controller.kube import ApiError, Json
from clawflow.controller.metrics import known
from clawflow.controller.notifications import NOTIFIED, notice_for
from clawflow.controller.pinning import INLINE
from clawflow.controller.placement import RunId
from clawflow.controller.reports import Report
from clawflow.controller.shared import Shared
from clawflow.controller.worker import Worker, clipped, version_of

SHORTEST_PAUSE = 0.05
LONGEST_PAUSE = 5.0
BYTES_PER_SECOND = 200_000
_BULK = {"spec": ("flow", "inputs"), "status": ("tasks", "outputs", "result")}
_TASK_TYPES = frozenset(task_models())
_URGENT = ("phase", "waits", "delivery")
_arrivals = itertools.count()


class RunRecord(Worker):
    kind = "Run"
    plural = "runs"

    def __init__(self, shared: Shared, body: Json) -> None:
        super().__init__(shared, body)
        self.rank = (self.metadata["creationTimestamp"], next(_arrivals))  # its place in any line
        self.shown_in: dict[str, int] = {}  # by wait: the resourceVersion that first had it
        self._whole = True
        self._written = 0.0
        self._write_took = 0.0

    @property
    def id(self) -> RunId:
        return RunId(self.namespace, self.name, self.uid, self.runner)

    @property
    def notifying(self) -> bool:
        """Whether the operator has ended it, and has yet to have `notify` sent."""
        conditions = self.status.get("conditions", [])
        return any((it["type"], it["status"]) == (NOTIFIED, "Unknown") for it in conditions)

    @property
    def finished(self) -> bool:
        return self.status.get("phase") in FINISHED

    @property
    def runner(self) -> Json:
        """Empty while the Run has no volume."""
        return self.status.get("runner") or {}

    @property
    def active(self) -> bool:
        return self.runner.get("state") == "Active"

    @property
    def flow_name(self) -> str | None:
        return self.spec.get("flowRef", {}).get("name")  # type: ignore[no-any-return]

    @property
    def child_labels(self) -> dict[str, str]:
        labels = naming.inherited(self.metadata.get("labels", {}), self.shared.copied_labels)
        labels |= {naming.FLOW: naming.shortened(self.flow_name)} if self.flow_name else {}
        return labels | {naming.RUN: naming.shortened(self.name), naming.RUN_UID: self.uid}

    def adopt(self, body: Json) -> None:
        super().adopt(body)
        self._whole = True

    def lighten(self) -> None:
        """Drop what a Run at rest does not need, so that thousands fit in memory."""
        if self._whole:
            self._whole = False
            self.body |= {
                part: {name: value for name, value in self.body.get(part, {}).items() if name not in bulk}
                for part, bulk in _BULK.items()
            }

    async def fill(self) -> None:
        """Undo `lighten`."""
        if not self._whole:
            await self.reload()

    async def set_finalizer(self, wanted: bool) -> None:
        present = self.metadata.get("finalizers", [])
        if wanted != (naming.FINALIZER in present):
            others = [name for name in present if name != naming.FINALIZER]
            value = [*others, naming.FINALIZER] if wanted else others
            await self.patch([{"op": "add", "path": "/metadata/finalizers", "value": value}])

    async def write(self, fields: Mapping[str, Any] | None = None) -> None:
        """Every write of a Run's status ends here. All conditions but `Notified` follow from the rest."""
        before, began = self.status, time.time()
        fields = {"phase": before.get("phase", "Pending"), "flow": self.flow_name or INLINE, **(fields or {})}
        conditions = run_conditions(
            before | fields, timestamp(began), before.get("conditions", []), self.metadata["generation"]
        )
        conditions += [
            it | {"observedGeneration": self.metadata["generation"]}
            for it in (before | fields).get("conditions", [])
            if it["type"] == NOTIFIED
        ]
        if not await self.write_status(fields | {"conditions": conditions}):
            return
        self._written, self._write_took = time.time(), time.time() - began
        earlier = {wait["id"] for wait in before.get("waits", [])}
        self.shown_in = {
            wait["id"]: self.shown_in.get(wait["id"], 0) if wait["id"] in earlier else version_of(self.body)
            for wait in self.status.get("waits", [])
        }
        self.shared.metrics.count_change(self.namespace, before, self.status)
        if self.status["phase"] != before.get("phase"):
            self.log.info("phase", phase=self.status["phase"], reason=self.status.get("reason"))

    async def say(self, phase: Phase, reason: Reason, message: str, **fields: Any) -> None:
        """Write something that the operator knows and no runner reports. News also becomes an Event."""
        said = {"phase": phase, "reason": reason.value, "message": clipped(message)}
        news = any(self.status.get(name) != value for name, value in said.items())
        await self.write(said | fields)
        if news and reason not in (Reason.PENDING, Reason.RUNNER_LOST):
            calm = reason in (Reason.QUEUED, Reason.SUSPENDED, Reason.CANCELLED, Reason.REPLACED)
            self.shared.events.post(self.reference, reason, clipped(message), warning=not calm)

    async def end(self, phase: Phase, reason: Reason, message: str) -> None:
        """Finish the Run without its runner. There is no `retry` after this."""
        await self.fill()
        now = timestamp(time.time())
        stopped = {
            "phase": "Cancelled",
            "conditions": [condition("Succeeded", False, Reason.CANCELLED, "", now)],
        }
        tasks = [
            task | stopped if task["phase"] in ("Pending", "Running", "Waiting") else task
            for task in self.status.get("tasks", [])
        ]
        fields: Json = {"finishedAt": now, "tasks": tasks or None, "waits": None, "wakeAt": None}
        if not (self.finished or self.deleting) and await notice_for(self, self.id, phase):
            fields["conditions"] = [condition(NOTIFIED, None, Reason.PENDING, "sending `notify`", now)]
        await self.say(phase, reason, message, **fields)

    async def record(self, report: Report, runner: Json, *, at_once: bool) -> bool:
        """Write a runner's report. False if it is too soon after the last write: a wake will follow."""
        fields = report.fields | {"waits": self._dated(report.fields["waits"]), "runner": runner}
        fields["startedAt"] = fields["startedAt"] or self.status.get("startedAt")
        if not at_once and any(self.status.get(name) != value for name, value in fields.items()):
            pause = SHORTEST_PAUSE
            if all(self.status.get(name) == fields[name] for name in _URGENT):
                # A larger status is written less often, and so is any while the API server is slow.
                pause = min(max(pause + report.size / BYTES_PER_SECOND, 3 * self._write_took), LONGEST_PAUSE)
            if not self.reached(self._written + pause):
                return False
        try:
            await self.write(fields)
        except ApiError as error:
            if error.status not in (400, 413, 422) and "too large" not in str(error):
                raise
            await self.end("Failed", Reason.INTERNAL_ERROR, f"the API server refused the status: {error}")
        return True

    def announce(self, transitions: Iterable[Transition]) -> None:
        metrics = self.shared.metrics
        for it in transitions:
            # Events are aggregated by reason, so a runner cannot be left to make up reasons.
            self.shared.events.post(
                self.reference, known(it.reason), it.message, warning=it.warning, at=it.at
            )
            if it.seconds is not None and it.task_type in _TASK_TYPES:
                metrics.task_time.labels(it.task_type).observe(max(0.0, it.seconds))
            if it.hand_off is not None:
                metrics.hand_off.observe(max(0.0, it.hand_off))

    def _dated(self, waits: list[Json] | None) -> list[Json] | None:
        """The waits, with a `since` that a Decision's age can be held against.

        A wait never begins in the future, whatever the clock of the runner's node says. And a review
        begins when status first shows its commit, so that a runner cannot slip another under a Decision.
        """
        now = time.time()
        shown = {(wait["id"], wait.get("commit")): wait["since"] for wait in self.status.get("waits", [])}

        def since(wait: Json) -> str:
            first = now if "merge" in wait["actions"] else min(seconds_of(wait["since"]), now)
            return shown.get((wait["id"], wait.get("commit"))) or timestamp(first)

        return waits and [wait | {"since": since(wait)} for wait in waits]
