"""Orders a publisher to merge or to open a pull request, and goes on trying while the remote is away."""

import asyncio
import time
from collections.abc import Callable

from clawflow.api.reasons import Reason
from clawflow.api.wire import Publish, Published
from clawflow.controller.link import FAILURES, Link
from clawflow.controller.worker import Worker

PERSISTENCE = 1800.0
LONGEST_PAUSE = 60.0


class Publication:
    """One order, in the background. The publisher carries it out once, however often it is given.

    Each attempt waits for `proceed`, so that the Run can first take its target's lock.
    """

    def __init__(self, run: Worker, order: Publish | Published, link: Callable[[], Link | None]) -> None:
        """A Published in place of an order is a refusal, and so already the outcome."""
        self.id = order.id
        self.outcome = order if isinstance(order, Published) else None
        self.in_flight_since: float | None = None
        self.failing_since: float | None = None  # when it first found the remote away
        self.due = self.outcome is None  # an attempt waits for `proceed`
        self._proceeding = asyncio.Event()
        self._run = run
        self._task = asyncio.create_task(self._publish(order, link)) if isinstance(order, Publish) else None

    def proceed(self) -> None:
        self.due, self.in_flight_since = False, time.time()
        self._proceeding.set()

    def abandon(self) -> None:
        if self._task:
            self._task.cancel()

    async def _publish(self, order: Publish, link: Callable[[], Link | None]) -> None:
        shared, pause = self._run.shared, 1.0
        while True:
            await self._proceeding.wait()
            self._proceeding.clear()
            await shared.lease.confirmed()
            outcome = await _attempt(order, link())
            self.in_flight_since = None
            if outcome.reason != Reason.REPO_UNREACHABLE:
                self.failing_since = None
                break
            self.failing_since = self.failing_since or time.time()
            if time.time() > self.failing_since + PERSISTENCE:
                break
            shared.events.post(self._run.reference, Reason.REPO_UNREACHABLE, outcome.message, warning=True)
            self._run.wake()
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
            self.due = True
            self._run.wake()
        self._run.log.info("published", mode=order.mode, commit=order.commit, reason=outcome.reason)
        self.outcome = outcome
        self._run.wake()


async def _attempt(order: Publish, link: Link | None) -> Published:
    try:
        if link:
            return await link.publish(order)
    except FAILURES:
        pass
    return Published(id=order.id, reason=Reason.REPO_UNREACHABLE, message="the publisher does not answer")
