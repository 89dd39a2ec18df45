"""How a runner in a pod reaches the publisher in the container beside it."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import aiohttp

from clawflow.api.wire import PUBLISHER_PORT
from clawflow.publisher import streams
from clawflow.publisher.exchange import Fetched, Offer, PublisherError, Wanted, WantedContent

LOOPBACK_PORT = PUBLISHER_PORT + 1
REFUSED = 422

# The two containers start in any order, and either may be restarted.
START_SECONDS = 60.0


class PublisherClient:
    def __init__(self, url: str = f"http://127.0.0.1:{LOOPBACK_PORT}") -> None:
        self._url = url

    async def describe(self) -> Offer:
        async with self._call("describe") as response:
            return Offer.model_validate_json(await response.read())

    async def fetch(self, bundle: Path, home: str | None = None, wanted: Wanted | None = None) -> Fetched:
        message = wanted.model_dump_json() if wanted else "null"
        async with self._call("fetch", home, lambda: streams.encode(message)) as response:
            fetched, _ = await streams.receive(response.content, bundle=bundle)
            return Fetched.model_validate_json(fetched)

    async def fetch_lfs(self, folder: Path, wanted: WantedContent) -> None:
        async with self._call("lfs", None, lambda: streams.encode(wanted.model_dump_json())) as response:
            await streams.receive(response.content, lfs=folder)

    async def push(
        self, bundle: Path | None, branches: dict[str, str], home: str | None = None, lfs: Sequence[Path] = ()
    ) -> None:
        async with self._call("push", home, lambda: streams.encode(json.dumps(branches), bundle, lfs)):
            pass

    async def probe(self) -> None:
        async with self._call("probe", None, lambda: streams.encode("null")):
            pass

    async def tidy(self, branches: dict[str, str]) -> list[str]:
        async with self._call("tidy", None, lambda: streams.encode(json.dumps(branches))) as response:
            return list(await response.json())

    @contextlib.asynccontextmanager
    async def _call(
        self, route: str, home: str | None = None, body: Callable[[], AsyncIterator[bytes]] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        deadline = time.monotonic() + START_SECONDS
        method, query = "POST" if body else "GET", {"home": home} if home else {}
        try:
            # A large clone takes as long as it takes; the publisher gives up on a remote that stalls.
            async with aiohttp.ClientSession(self._url, timeout=aiohttp.ClientTimeout()) as session:
                while True:
                    try:
                        response = await session.request(
                            method, f"/{route}", params=query, data=body and body()
                        )
                        break
                    except aiohttp.ClientConnectorError:
                        if time.monotonic() > deadline:
                            raise
                        await asyncio.sleep(0.05)
                async with response:
                    if response.status == REFUSED:
                        refusal = await response.json()
                        raise PublisherError(refusal["kind"], refusal["message"])
                    response.raise_for_status()
                    yield response
        except aiohttp.ClientError as error:
            raise PublisherError("Unreachable", f"the publisher container does not answer: {error}") from None
