"""Keeps one Run's runner alive and in touch, replaces it when it dies, and sees it off."""

import time

import aiohttp

from clawflow.api import wire
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.reasons import Reason
from clawflow.controller.kube import ApiError
from clawflow.controller.last_push import LastPush
from clawflow.controller.link import Feed, Link
from clawflow.controller.placement import Blocked, Exited, Launch, Ready, Refused, RunId
from clawflow.controller.reports import BadReport
from clawflow.controller.worker import Worker

PATIENCE = 30.0  # before silence shows in status
LONGEST_BACK_OFF = 300.0
STEADY = 60.0  # a runner that lived this long was not in a crash loop


class Keeper:
    """Lives while `status.runner.state` is Active. All that it remembers can be found out again."""

    def __init__(self, worker: Worker, run: RunId) -> None:
        self._worker = worker
        self._shared = worker.shared
        self._run = run
        self.feed: Feed | None = None
        self.link: Link | None = None
        self.where: dict[str, str] = {}
        self.control = wire.Control()  # as the runner has it
        self.recheck = False  # its pod or volume has changed
        self.away_since: float | None = time.time()
        self.stopping_since: float | None = None
        self.goodbye: wire.Goodbye | None = None
        self._last_push: LastPush | None = None
        self._obstacle: Blocked | None = None
        self._dead = False
        self._deaths = 0
        self._born = time.time()
        self._back_off_until = 0.0
        self._look_again_at = 0.0

    async def attend(self, launch: Launch, control: wire.Control, after: int) -> Blocked | Refused | None:
        """Do what brings the runner's feed closer. Returns what stands in the way, if anything does."""
        if self.feed and self.feed.heard:
            self.away_since = None
        if self.feed and self.feed.failure and (refused := self._on_failure(self.feed.failure)):
            return refused
        if self._dead:
            if not await self._shared.placement.release(self._run):
                return self._obstacle
            self._dead = False
        if self.recheck or not self.feed:
            if not self._worker.reached(
                max(self._back_off_until, 0 if self.recheck else self._look_again_at)
            ):
                return self._obstacle or self._silence()
            match found := await self._ensure(launch):
                case Refused():
                    return found
                case Exited():
                    self._on_death(found.message)
                case Blocked():
                    self._obstacle = found
                case Ready():
                    self._obstacle = None
                    self._connect(found, launch, control, after)
        # A pod can be in trouble, or on its way out, while its runner still talks.
        return None if self.away_since is None else self._obstacle or self._silence()

    async def stop(self, launch: Launch | None) -> bool:
        """Shut the runner down and remove it. Call it until it is True, and then read `goodbye`.

        With a `launch`, there may be work to push, which is worth starting a runner for.
        """
        self.stopping_since = self.stopping_since or time.time()
        self.hang_up()
        self._last_push = self._last_push or LastPush(self._worker, self._run, self.link, self._ensure)
        self.goodbye = await self._last_push.outcome(launch)
        if not self.goodbye:
            return False
        if await self._shared.placement.release(self._run):
            return True
        # A pod on a lost node stays until that is settled, but it does not hold up its Run's deletion.
        return self._worker.deleting and self._worker.reached(self.stopping_since + LAST_PUSH_SECONDS)

    def hang_up(self) -> None:
        if self.feed:
            self.feed.close()
        self.feed = None
        self.away_since = self.away_since or time.time()

    async def _ensure(self, launch: Launch) -> Ready | Blocked | Exited | Refused:
        self.recheck = False
        try:
            found = await self._shared.placement.ensure(launch)
        except (ApiError, OSError) as error:
            if isinstance(error, aiohttp.ClientError | TimeoutError):
                raise
            found = Blocked(Reason.PENDING, f"cannot start a runner: {error}", retry_after=5)
        if isinstance(found, Ready | Blocked):
            self.where = dict(found.where)
        if isinstance(found, Blocked) and found.retry_after:
            self._look_again_at = time.time() + found.retry_after
            self._worker.wake_at(self._look_again_at)
        return found

    def _connect(self, ready: Ready, launch: Launch, control: wire.Control, after: int) -> None:
        if self.feed and self.feed.link.ready.runner_url == ready.runner_url:
            return
        self.hang_up()
        self.link, self.control = Link(self._shared, self._run.uid, ready), control
        begin = wire.Orders(begin=wire.Begin(run=launch.brief, resume=launch.resume), orders=[control])
        self.feed = Feed(self.link, begin, after, self._worker.wake)

    def _on_failure(self, failure: Exception) -> Refused | None:
        if isinstance(failure, BadReport):
            return Refused(failure.reason, str(failure))
        code = failure.status if isinstance(failure, aiohttp.ClientResponseError) else None
        if code == 410:
            return Refused(
                Reason.VOLUME_LOST, "the Run's journal is gone or damaged; apply a new Run to start over"
            )
        if code in (400, 413, 422):
            return Refused(Reason.INTERNAL_ERROR, f"the runner refused its orders with HTTP {code}")
        self.hang_up()
        assert self.away_since
        # Soon while it may be just starting to listen, and more rarely the longer it has been away.
        self._look_again_at = time.time() + min(0.03 + (time.time() - self.away_since) / 20, 5.0)
        if code == 401:
            self._on_death("the runner was started with another key")
        return None

    def _on_death(self, message: str) -> None:
        now = time.time()
        self.hang_up()
        self._deaths = 1 if now - self._born > STEADY else min(self._deaths + 1, 20)
        pause = 0.0 if self._deaths == 1 else min(2.0 ** (self._deaths - 2), LONGEST_BACK_OFF)
        self._dead, self.link, self.where = True, None, {}
        self._born = self._back_off_until = self._look_again_at = now + pause
        self._obstacle = Blocked(Reason.RUNNER_LOST, f"{message}; starting another runner")
        self._shared.events.post(self._worker.reference, Reason.RUNNER_LOST, message, warning=True)
        self._shared.metrics.replacements.inc()
        self._worker.log.warning("replacing the runner", cause=message, seconds=pause)
        self._worker.wake()

    def _silence(self) -> Blocked | None:
        if self.away_since and self._worker.reached(self.away_since + PATIENCE):
            return Blocked(Reason.RUNNER_UNREACHABLE, "the runner does not answer; still trying to reach it")
        return None
