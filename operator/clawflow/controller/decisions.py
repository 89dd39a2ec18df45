"""A Decision's way: bind it to a wait, store that, deliver it, and only then say whether it held.

A crash at any point repeats a step that is idempotent. Its Run's worker does all of this, one Decision after
another, so that of two for the same wait exactly one is bound.
"""

from clawflow.api.base import seconds_of
from clawflow.api.binding import Refusal, bind, decided
from clawflow.api.mistakes import Invalid
from clawflow.api.reasons import Reason
from clawflow.api.status import Binding, RunProgress
from clawflow.api.validation import parse_decision
from clawflow.api.wire import Decided
from clawflow.controller import naming
from clawflow.controller.kube import Json
from clawflow.controller.link import Feed
from clawflow.controller.reports import Report
from clawflow.controller.run_record import RunRecord
from clawflow.controller.shared import Shared
from clawflow.controller.store import Key
from clawflow.controller.worker import Worker, version_of

KEEP_VERDICT = 5.0  # even if its Run is gone at once, for the client that waits for it
KEEP_STRAY = 3600.0  # a Decision that had no Run, for a person to find out why nothing happened


class DecisionWorker(Worker):
    kind = "Decision"
    plural = "decisions"

    def __init__(self, shared: Shared, body: Json) -> None:
        super().__init__(shared, body)
        self.run = Key("runs", self.namespace, self.spec["run"])
        self.created = seconds_of(self.metadata["creationTimestamp"])
        self.first_version = version_of(body)
        self.predates_operator = not shared.synced.is_set()
        self.sent_to: Feed | None = None
        shared.store.follow(self, [self.run])

    @property
    def accepted(self) -> bool | None:
        states = {it["type"]: it["status"] for it in self.status.get("conditions", [])}
        return {"True": True, "False": False}.get(states.get("Accepted", ""))

    @property
    def binding(self) -> Binding | None:
        stored = self.status.get("binding")
        return Binding.model_validate(stored) if stored else None

    async def reconcile(self) -> None:
        if self.accepted is not None:
            await self._expire()
        elif run := self.shared.store.get(self.run):
            run.wake()
        elif not await self.shared.kube.get(*self.run):  # else its watch is just behind
            await self.settle(False, Reason.RUN_NOT_FOUND, f"there is no Run {self.run.name!r}")

    async def settle(self, accepted: bool, reason: Reason, message: str) -> None:
        await self.write_condition("Accepted", accepted, reason, message)
        self.sent_to = None
        self.wake()
        self.shared.metrics.decisions.labels(self.spec["action"], reason).inc()
        self.log.info("decision", accepted=accepted, reason=reason, by=self.spec.get("by", ""))

    def order(self) -> Decided:
        assert self.binding
        return decided(parse_decision(self.spec), self.binding, self.name, self.uid)

    async def _expire(self) -> None:
        """Delete a settled Decision once its Run is gone. Until then a merge may still need its binding."""
        run = self.shared.store.get(self.run)
        if (run and self._is_for(run.body)) or naming.is_tracked(self.metadata):
            return
        verdict = next(it for it in self.status["conditions"] if it["type"] == "Accepted")
        stray = verdict["reason"] in (Reason.RUN_NOT_FOUND, Reason.WRONG_RUN)
        if self.reached(seconds_of(verdict["lastTransitionTime"]) + (KEEP_STRAY if stray else KEEP_VERDICT)):
            stored = await self.shared.kube.get(*self.run)  # its watch may be behind
            if not (stored and self._is_for(stored)):
                await self.shared.kube.delete(*self.key, self.uid)

    def _is_for(self, run: Json) -> bool:
        """Tells its own Run from a later one of the same name."""
        metadata, binding = run["metadata"], self.binding
        if uid := binding.run_uid if binding else self.spec.get("runUID"):
            return bool(uid == metadata["uid"])
        return self.created >= seconds_of(metadata["creationTimestamp"])


class Desk:
    """The Decisions of one Run."""

    def __init__(self, run: RunRecord) -> None:
        self._run = run
        followers = run.shared.store.followers(run.key)
        self._all = sorted(
            (it for it in followers if isinstance(it, DecisionWorker)),
            key=lambda it: (it.created, it.first_version),
        )

    @property
    def under_way(self) -> list[DecisionWorker]:
        """Bound, and not yet known to have held."""
        return [it for it in self._all if it.accepted is None and self._binding(it)]

    @property
    def merges(self) -> dict[str, Binding]:
        return {
            it.uid: binding
            for it in self._all
            if it.spec["action"] == "merge" and it.accepted is not False and (binding := self._binding(it))
        }

    def reopens(self, report: Report) -> bool:
        """Whether the report follows from a Decision that lets a finished Run go on."""
        applied = report.progress.applied
        reopening = ("retry", "skip", "feedback")
        return any(it.spec["action"] in reopening and it.uid in applied for it in self.under_way)

    async def bind(self, *, catching_up: bool) -> None:
        """Bind or refuse each new Decision. `catching_up`: status may lack what happened in our absence."""
        for decision in self._all:
            if decision.accepted is not None or self._binding(decision):
                continue
            try:
                binding = self._answer(decision)
            except Refusal as refusal:
                if not (catching_up and decision.predates_operator):
                    await decision.settle(False, refusal.reason, refusal.message)
            else:
                message = "on its way to the Run's runner"
                await decision.write_condition(
                    "Accepted", None, Reason.BOUND, message, binding=binding.dump()
                )

    async def deliver(self, feed: Feed) -> bool:
        """Send what this runner has not had. Says whether there was any."""
        unsent = [it for it in self.under_way if it.sent_to is not feed]
        if unsent and await feed.order(*(it.order() for it in unsent)):
            for decision in unsent:
                decision.sent_to = feed
        return bool(unsent)

    async def conclude(self, feed: Feed, report: Report) -> None:
        """Give the verdicts that follow from a report which the Run's status holds."""
        for decision in self.under_way:
            if decision.uid in report.progress.applied:
                await decision.settle(True, Reason.DECIDED, f"`{decision.spec['action']}` took effect")
            elif decision.sent_to is feed:
                await decision.settle(False, Reason.NOT_WAITING, "the wait was over when it arrived")

    async def refuse_all(self, message: str) -> None:
        for decision in self._all:
            if decision.accepted is None:
                await decision.settle(False, Reason.NOT_WAITING, message)

    def _binding(self, decision: DecisionWorker) -> Binding | None:
        binding = decision.binding
        return binding if binding and binding.run_uid == self._run.uid else None

    def _answer(self, decision: DecisionWorker) -> Binding:
        run = self._run
        try:
            spec = parse_decision(decision.spec)
        except Invalid as invalid:
            raise Refusal(Reason.INVALID, str(invalid)) from None
        if decision.binding or decision.created < seconds_of(run.metadata["creationTimestamp"]):
            raise Refusal(Reason.WRONG_RUN, "it was made before this Run; make another")
        shown = {
            name: run.status[name] for name in run.status.keys() & {"phase", "waits", "delivery", "decisions"}
        }
        binding = bind(spec, decision.created, run.uid, RunProgress.model_validate(shown))
        # Within the second that creation times cannot resolve, the API server's order of writes can.
        if not decision.predates_operator and decision.first_version < run.shown_in.get(binding.wait, 0):
            raise Refusal(Reason.TOO_EARLY, "it was made before the wait began; make another")
        for other in self._all:
            if other.accepted is not False and (rival := self._binding(other)) and rival.wait == binding.wait:
                raise Refusal(Reason.ALREADY_DECIDED, f"{other.name} ({other.spec['action']}) came first")
        return binding
