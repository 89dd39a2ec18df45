"""The operator's end of the conversation with one runner. api/wire.py has the protocol."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, TypeVar

import aiohttp
from aiohttp.http_exceptions import LineTooLong

from clawflow.api import wire
from clawflow.api.base import Model
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.controller.placement import Ready
from clawflow.controller.reports import BadReport, Report, checked, too_large
from clawflow.controller.shared import Shared

M = TypeVar("M", bound=Model)
Audience = Literal["runner", "publisher"]
PUBLISH_SECONDS = 900.0  # it may have to clone first
HEALTH_SECONDS = 10.0
FAILURES = (aiohttp.ClientError, TimeoutError, ValueError)  # the last: an answer of the wrong shape


class _Receipt(Model):
    seq: int


def encode(body: Model) -> bytes:
    """Leaves out null fields, because a runner from before an upgrade refuses a field that it does not know."""
    return body.model_dump_json(exclude_none=True).encode()


class Link:
    """The calls. Each is bounded in time and in the size of its answer, and raises one of FAILURES."""

    def __init__(self, shared: Shared, run_uid: str, ready: Ready) -> None:
        self._shared = shared
        self._run_uid = run_uid
        self.ready = ready

    async def order(self, orders: wire.Orders) -> int:
        """Returns the `seq` from which reports reflect these orders."""
        return (await self._post("runner", "orders", orders, _Receipt, 60)).seq

    async def publish(self, order: wire.Publish) -> wire.Published:
        return await self._post("publisher", "publish", order, wire.Published, PUBLISH_SECONDS)

    async def check_health(self) -> None:
        async with asyncio.timeout(HEALTH_SECONDS), self.open("runner", "GET", "healthz"):
            pass

    async def shut_down(self, begin: wire.Begin | None, *, final: bool) -> wire.Goodbye:
        """`begin` lets a runner push even without its journal. `final`: the volume is about to be removed."""
        path = "shutdown?final=true" if final else "shutdown"
        return await self._post(
            "runner", path, wire.Orders(begin=begin), wire.Goodbye, LAST_PUSH_SECONDS + 10
        )

    def open(
        self, audience: Audience, method: str, path: str, body: Model | None = None
    ) -> "aiohttp.client._RequestContextManager":
        token = wire.token_for(self._shared.key, self._run_uid, audience)
        base = self.ready.runner_url if audience == "runner" else self.ready.publisher_url
        return self._shared.runners.request(
            method,
            f"{base}/{path}",
            data=body and encode(body),
            headers=wire.credentials(token, self._shared.lease.epoch) | {"Content-Type": "application/json"},
            allow_redirects=False,  # else a runner could aim the operator at anything
            raise_for_status=True,
        )

    async def _post(self, audience: Audience, path: str, body: Model, answer: type[M], seconds: float) -> M:
        async with asyncio.timeout(seconds), self.open(audience, "POST", path, body) as response:
            content = b""
            async for chunk in response.content.iter_any():
                if len(content := content + chunk) > wire.MAX_LINE:
                    raise ValueError("the answer is too large")
            return answer.model_validate_json(content)


class Feed:
    """Begins or resumes the Run on a runner, and then holds its newest report, until the stream breaks."""

    def __init__(self, link: Link, begin: wire.Orders, after: int, wake: Callable[[], None]) -> None:
        self.link = link
        self.transitions: deque[wire.Transition] = deque(maxlen=1000)
        self.failure: Exception | None = None
        self._report: Report | None = None
        self._awaited_seq = 0
        self._wake = wake
        self._task = asyncio.create_task(self._follow(begin, after))

    @property
    def heard(self) -> bool:
        return self._report is not None

    @property
    def report(self) -> Report | None:
        """None until one has come that reflects every order given."""
        return self._report if self._report and self._report.progress.seq >= self._awaited_seq else None

    async def order(self, *orders: wire.Order) -> bool:
        try:
            self._awaited_seq = await self.link.order(wire.Orders(orders=list(orders)))
        except FAILURES as error:
            self.close()
            self.failure = error
        self._wake()
        return not self.failure

    def close(self) -> None:
        self._task.cancel()

    async def _follow(self, begin: wire.Orders, after: int) -> None:
        try:
            self._awaited_seq = await self.link.order(begin)
            async with self.link.open("runner", "GET", f"progress?after={after}") as response:
                while line := await _next_line(response):
                    if line.strip():
                        await self._take(line)
            raise aiohttp.ServerDisconnectedError
        except (*FAILURES, BadReport) as error:
            self.failure = error
            self._wake()

    async def _take(self, line: bytes) -> None:
        began = time.process_time()
        self._report = checked(line)
        self.transitions.extend(self._report.progress.transitions)
        self._wake()
        # However fast a runner talks, reading it takes a tenth of the operator's time at most.
        await asyncio.sleep(9 * (time.process_time() - began))


async def _next_line(response: aiohttp.ClientResponse) -> bytes:
    try:
        async with asyncio.timeout(3 * wire.HEARTBEAT_SECONDS):
            line = await response.content.readline(max_line_length=wire.MAX_LINE)
    except LineTooLong:
        raise too_large() from None
    return line if line.endswith(b"\n") else b""  # a runner that is killed may leave half of one
