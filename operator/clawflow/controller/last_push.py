"""Has a runner push what is left on a Run's volume, and decides when that has been tried for long enough.

A volume that is kept can be pushed later, so one try is enough. One that is about to be removed cannot: only
the time that a runner really spends on pushing counts towards its LAST_PUSH_SECONDS, and a runner that dies,
hangs or gives up early is replaced.
"""

import time
from collections.abc import Awaitable, Callable

from clawflow.api import wire
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.reasons import Reason
from clawflow.controller.link import FAILURES, HEALTH_SECONDS, Link
from clawflow.controller.placement import Blocked, Exited, Launch, Ready, Refused, RunId
from clawflow.controller.worker import Worker, clipped

START_SECONDS = 300.0  # how long a deletion waits for a runner: a node, the volume and an image take time
_PAUSE = 1.0

Ensure = Callable[[Launch], Awaitable[Ready | Blocked | Exited | Refused]]


class LastPush:
    def __init__(self, worker: Worker, run: RunId, link: Link | None, ensure: Ensure) -> None:
        self._worker = worker
        self._placement = worker.shared.placement
        self._run = run
        self._link = link
        self._ensure = ensure
        self._goodbye: wire.Goodbye | None = None
        self._hopeless = False
        self._obstacle = "the runner did not answer"
        self._had_runner = link is not None
        self._must_replace = False
        self._pushing_seconds = 0.0
        self._waiting_seconds = 0.0
        self._silent_seconds = 0.0
        self._silence_allowed = HEALTH_SECONDS
        self._last_pass = time.monotonic()

    async def outcome(self, launch: Launch | None) -> wire.Goodbye | None:
        """None until it is settled, and then a wake follows. Without a `launch`, no runner is started."""
        if not self._settled:
            # A longer gap means that the operator itself was held up, as when the API server is away.
            self._waiting_seconds += min(time.monotonic() - self._last_pass, 2 * _PAUSE)
            try:
                await (self._try(launch) if launch else self._try_live_runner())
            finally:
                self._last_pass = time.monotonic()
        if self._settled:
            return self._goodbye or wire.Goodbye(pushed=False, message=self._obstacle)
        self._worker.wake_at(time.time() + _PAUSE)
        return None

    @property
    def _final(self) -> bool:
        """Whether the volume is about to be removed."""
        return self._worker.deleting or self._worker.gone

    @property
    def _settled(self) -> bool:
        if self._hopeless or (self._goodbye and (self._goodbye.pushed or not self._final)):
            return True
        patience = START_SECONDS if self._final else LAST_PUSH_SECONDS
        return self._pushing_seconds >= LAST_PUSH_SECONDS or self._waiting_seconds >= patience

    async def _try_live_runner(self) -> None:
        if not self._link and (found := await self._placement.find(self._run)):
            self._link = Link(self._worker.shared, self._run.uid, found)
        if self._link:
            await self._ask(self._link, None)
        self._goodbye = self._goodbye or wire.Goodbye(pushed=True)
        self._hopeless = True

    async def _try(self, launch: Launch) -> None:
        if self._must_replace:
            if not await self._placement.release(self._run):
                return
            self._must_replace, self._silent_seconds = False, 0.0
        if not self._link:
            await self._find_runner(launch)
        if self._link:
            await self._ask(self._link, wire.Begin(run=launch.brief))

    async def _find_runner(self, launch: Launch) -> None:
        match found := await self._ensure(launch):
            case Ready():
                self._link, self._had_runner = Link(self._worker.shared, self._run.uid, found), True
            case Exited():
                self._obstacle, self._must_replace, self._had_runner = found.message, True, True
            # Status can lag behind a runner, so one that was there may have worked even without `resume`.
            case _ if found.reason == Reason.VOLUME_LOST or not (launch.resume or self._had_runner):
                self._goodbye = wire.Goodbye(pushed=True)  # there is no work to push
            case _:
                self._obstacle, self._hopeless = found.message, isinstance(found, Refused)

    async def _ask(self, link: Link, begin: wire.Begin | None) -> None:
        self._link, began = None, time.monotonic()
        try:
            await link.check_health()
        except FAILURES as error:
            self._worker.log.warning("the runner does not answer", error=repr(error))
            self._on_silence(time.monotonic() - began)
            return
        began = time.monotonic()
        try:
            goodbye = await link.shut_down(begin, final=self._final)
        except FAILURES as error:
            self._worker.log.warning("the runner did not shut down", error=repr(error))
        else:
            self._goodbye = wire.Goodbye(pushed=goodbye.pushed, message=clipped(goodbye.message))
        self._pushing_seconds += time.monotonic() - began
        self._must_replace = True

    def _on_silence(self, seconds: float) -> None:
        self._waiting_seconds += seconds
        self._silent_seconds += seconds + _PAUSE
        if self._final and self._silent_seconds >= self._silence_allowed:
            self._must_replace = True
            self._silence_allowed *= 2  # in case runners here are only slow to start
