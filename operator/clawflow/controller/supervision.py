"""A Run while it has a runner: reports go into status, orders go down, and deadlines are held."""

import time

from clawflow.api import wire
from clawflow.api.base import format_duration, seconds_of, timestamp
from clawflow.api.binding import publish_order
from clawflow.api.reasons import Reason
from clawflow.api.status import Delivery, PublishRequest
from clawflow.controller.deadline import longest_unattended
from clawflow.controller.decisions import Desk
from clawflow.controller.keeper import Keeper
from clawflow.controller.kube import Json
from clawflow.controller.link import Feed
from clawflow.controller.merge_lock import MergeLock
from clawflow.controller.placement import Blocked, Launch, Refused
from clawflow.controller.publishing import Publication
from clawflow.controller.reports import Report
from clawflow.controller.run_record import RunRecord
from clawflow.controller.worker import clipped
from clawflow.publisher.locking import target_of

LINGER = 1.0  # an answer that comes at once finds the runner still there
SOON = 30.0  # a timer this near is not worth a new runner
CATCH_UP = 10.0  # for a runner to be heard, before the operator acts on status alone
CANCEL_GRACE = 60.0


class Supervision:
    def __init__(self, run: RunRecord, brief: wire.RunBrief) -> None:
        self._run = run
        self._brief = brief
        self.keeper = Keeper(run, run.id)
        self._began = time.time()
        self._caught_up = False
        self._ordered_at: str = run.runner.get("since") or timestamp(self._began)
        self._announced: int = run.runner.get("transitions", 0)
        self._publication: Publication | None = None
        self._idle_since: float | None = None
        stored = run.status.get("delivery")
        self._delivery = (
            Delivery.model_validate(stored, extra="ignore") if stored else None
        )  # as last reported
        self.merge_lock = MergeLock(run, target_of(brief.flow.repo, self._delivery))

    @property
    def catching_up(self) -> bool:
        return not self._caught_up and not self._run.reached(self._began + CATCH_UP)

    def close(self) -> None:
        self.keeper.hang_up()
        self.merge_lock.release()
        if self._publication:
            self._publication.abandon()

    async def step(self, control: wire.Control, desk: Desk, *, crowded: bool) -> bool:
        """Returns whether the runner may go. That is only ever so once status holds its last report."""
        run, keeper = self._run, self.keeper
        if run.finished and not desk.under_way:
            return True
        if (feed := keeper.feed) and feed.failure:
            await self._record(feed, desk, at_once=True)  # its last words may be the Run's result
            if run.finished and not desk.under_way:
                return True
        match obstacle := await keeper.attend(self._launch(), control, self._announced):
            case Refused():
                await run.end("Failed", obstacle.reason, obstacle.message)
                await desk.refuse_all(obstacle.message)
                return True
            case Blocked() if not run.finished:
                await run.say(run.status["phase"], obstacle.reason, obstacle.message, runner=self._runner())
        if feed := keeper.feed:
            self._follow_request(feed, control, desk)
        self._take_turn(control)
        report = feed and await self._record(feed, desk, at_once=bool(desk.under_way))
        if await self._overdue(control, obstacle):
            await desk.refuse_all("the Run has ended")
            return True
        if not (feed and feed.heard and not feed.failure) or await self._give_orders(feed, control, desk):
            return False
        return bool(report and not desk.under_way and (run.finished or self._only_waits(report, crowded)))

    async def stop(self) -> wire.Goodbye | None:
        """The runner's last word, once it is gone. Until then None, and a wake will follow."""
        self.close()
        flow = self._brief.flow
        has_remote = flow.repo or any(agent.home for agent in flow.agents)
        return self.keeper.goodbye if await self.keeper.stop(self._launch() if has_remote else None) else None

    def _launch(self) -> Launch:
        run, key = self._run, self._run.shared.key
        return Launch(
            run.id,
            self._brief,
            run.child_labels,
            runner_token_hash=wire.token_hash(wire.token_for(key, run.uid, "runner")),
            publisher_token_hash=wire.token_hash(wire.token_for(key, run.uid, "publisher")),
            resume="startedAt" in run.status,
        )

    def _runner(self) -> Json:
        kept = {name: value for name, value in self._run.runner.items() if name not in ("pod", "node")}
        return kept | self.keeper.where | {"since": self._ordered_at, "transitions": self._announced}

    async def _record(self, feed: Feed, desk: Desk, *, at_once: bool) -> Report | None:
        """The newest report, if status holds it now."""
        run, report = self._run, feed.report
        while feed.transitions:
            if (transition := feed.transitions.popleft()).number > self._announced:
                self._announced = transition.number
                run.announce([transition])
        if report is None:
            return None
        if run.finished and desk.reopens(report):
            run.wake()  # the report may have a request to publish, which a finished Run is not granted
        if run.finished and not desk.reopens(report):
            await run.write()  # a finished Run stays finished, whatever a runner says
        elif not await run.record(self._explained(report), self._runner(), at_once=at_once):
            return None
        if not self._caught_up:
            self._caught_up = True
            run.wake()  # for the Decisions that were held back
        await desk.conclude(feed, report)
        return report

    def _explained(self, report: Report) -> Report:
        """The report, with a reason that only the operator knows."""
        newer, phase = self._run.status.get("replacedBy"), report.fields["phase"]
        if newer and phase == "Cancelled":
            why = {"reason": Reason.REPLACED.value, "message": f"replaced by Run {newer}"}
        elif phase == "Running" and (queued := self.merge_lock.waiting_message):
            why = {"reason": Reason.QUEUED.value, "message": clipped(queued)}
        else:
            return report
        return Report(report.progress, report.fields | why, report.size)

    async def _give_orders(self, feed: Feed, control: wire.Control, desk: Desk) -> bool:
        """Says whether there were any."""
        outcome = self._publication.outcome if self._publication else None
        if outcome and await feed.order(outcome):
            self._publication = None
        changed = control != self.keeper.control and not (control.cancel and self._merge_in_flight())
        if changed and await feed.order(control):
            self.keeper.control = control
        given = await desk.deliver(feed) or changed or bool(outcome)
        if given:
            self._ordered_at, self._idle_since = timestamp(time.time()), None
        return given

    def _merge_in_flight(self) -> bool:
        """It cannot be called back, so a cancel waits for its outcome, which status must then show."""
        since = self._publication and self._publication.in_flight_since
        return bool(since and not self._run.reached(since + CANCEL_GRACE))

    def _follow_request(self, feed: Feed, control: wire.Control, desk: Desk) -> None:
        """Carry out the runner's request to publish, for as long as it has one."""
        if not feed.report or feed.failure:
            return
        status = feed.report.progress.status
        self._delivery = status.delivery
        request, halted = self._request, control.cancel or control.suspend or self._run.finished
        if (old := self._publication) and (old.id != (request and request.id) or (halted and old.due)):
            old.abandon()
            self._publication = None
        if request and not (self._publication or halted):
            order = publish_order(self._brief.flow, status, desk.merges)
            self._publication = Publication(self._run, order, lambda: self.keeper.link)

    @property
    def _request(self) -> PublishRequest | None:
        return self._delivery.request if self._delivery and self._delivery.state == "Publishing" else None

    def _take_turn(self, control: wire.Control) -> None:
        """Take, keep or give up the target's lock, and start an attempt to publish if one is due and may be."""
        lock, publication, away_since = self.merge_lock, self._publication, self.keeper.away_since
        target = target_of(self._brief.flow.repo, self._delivery)
        halted = control.cancel or control.suspend or self._run.finished
        if publication and publication.in_flight_since:
            lock.expire(None)
            return
        lock.expire(away_since or (publication.failing_since if publication else None))
        due = publication and publication.due and not halted and not away_since
        if halted or not target or not (due or lock.held):
            lock.release()
        if publication and due and (not target or lock.acquire(target)):
            publication.proceed()

    def _only_waits(self, report: Report, crowded: bool) -> bool:
        wake_at = report.progress.status.wake_at
        if (
            not report.progress.idle
            or self._publication
            or self.merge_lock.held
            or (wake_at and seconds_of(wake_at) < time.time() + SOON)
        ):
            self._idle_since = None
            return False
        self._idle_since = self._idle_since or time.time()
        return crowded or self._run.reached(self._idle_since + LINGER)

    async def _overdue(self, control: wire.Control, obstacle: Blocked | Refused | None) -> bool:
        """End a Run whose runner should have ended it. The runner holds these deadlines first."""
        run, flow, away_since = self._run, self._brief.flow, self.keeper.away_since
        if run.finished:
            return False
        if control.cancel and away_since:
            never_began = obstacle and "startedAt" not in run.status
            if never_began or run.reached(away_since + CANCEL_GRACE):
                await run.end("Cancelled", Reason.CANCELLED, "cancelled while it had no runner")
                return True
        # A Run that asks to publish waits for the operator, whose answer is an order and restarts the clock.
        if flow.timeout and "startedAt" in run.status and not self._request and not self.catching_up:
            since = max(seconds_of(self._ordered_at), seconds_of(run.status["startedAt"]))
            if run.reached(since + longest_unattended(flow, flow.timeout)):
                limit = format_duration(flow.timeout)
                await run.end(
                    "Failed", Reason.TIMEOUT, f"its runner went on past the Flow's timeout of {limit}"
                )
                return True
        return False
