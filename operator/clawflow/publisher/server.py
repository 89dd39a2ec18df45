"""A publisher behind HTTP, for the second container of a Run's pod.

There are two listeners. The runner's is on loopback and has no token, since any agent could read one;
all it offers is safe in an agent's hands. The operator's asks for a token that the pod never holds.
"""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError

from clawflow.api.wire import Gate, Publish
from clawflow.publisher import streams
from clawflow.publisher.client import REFUSED
from clawflow.publisher.exchange import PublisherError, Wanted, WantedContent
from clawflow.publisher.local import Publisher

_BRANCHES = TypeAdapter(dict[str, str])
_WANTED: TypeAdapter[Wanted | None] = TypeAdapter(Wanted | None)


def runner_app(publisher: Publisher, scratch: Path) -> web.Application:
    async def describe(request: web.Request) -> web.Response:
        return web.json_response(text=(await publisher.describe()).model_dump_json())

    async def fetch(request: web.Request) -> web.StreamResponse:
        wanted = _WANTED.validate_json(await _message(request))
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            bundle = Path(folder, "bundle")
            fetched = await publisher.fetch(bundle, request.query.get("home"), wanted)
            parts = streams.encode(fetched.model_dump_json(), bundle if bundle.exists() else None)
            return await _stream(request, parts)

    async def fetch_lfs(request: web.Request) -> web.StreamResponse:
        wanted = WantedContent.model_validate_json(await _message(request))
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            await publisher.fetch_lfs(Path(folder), wanted)
            return await _stream(request, streams.encode("null", lfs=Path(folder).iterdir()))

    async def push(request: web.Request) -> web.Response:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            bundle = Path(folder, "bundle")
            message, lfs = await streams.receive(request.content, bundle=bundle, lfs=Path(folder))
            branches, home = _BRANCHES.validate_json(message), request.query.get("home")
            await publisher.push(bundle if bundle.exists() else None, branches, home, lfs)
        return web.Response(status=204)

    async def probe(request: web.Request) -> web.Response:
        await publisher.probe()
        return web.Response(status=204)

    async def tidy(request: web.Request) -> web.Response:
        return web.json_response(await publisher.tidy(_BRANCHES.validate_json(await _message(request))))

    app = web.Application(middlewares=[_explain])
    calls = {"/fetch": fetch, "/lfs": fetch_lfs, "/push": push, "/probe": probe, "/tidy": tidy}
    app.add_routes([web.get("/describe", describe), *(web.post(path, call) for path, call in calls.items())])
    return app


async def _message(request: web.Request) -> bytes:
    message, _ = await streams.receive(request.content)
    return message


async def _stream(request: web.Request, parts: AsyncIterator[bytes]) -> web.StreamResponse:
    response = web.StreamResponse()
    await response.prepare(request)
    async for part in parts:
        await response.write(part)
    await response.write_eof()
    return response


def operator_app(publisher: Publisher, token_hash: str) -> web.Application:
    gate = Gate(token_hash)

    async def publish(request: web.Request) -> web.Response:
        if status := gate.refusal(request.headers):
            return web.Response(status=status)
        published = await publisher.publish(Publish.model_validate_json(await request.read()))
        return web.json_response(text=published.model_dump_json())

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application(middlewares=[_explain])
    app.add_routes([web.post("/publish", publish), web.get("/healthz", healthz)])
    return app


@contextlib.asynccontextmanager
async def listening(app: web.Application, host: str | None, port: int) -> AsyncIterator[int]:
    """Serve `app`, and give the port that it got."""
    runner = web.AppRunner(app, access_log=None, read_bufsize=streams.CHUNK, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        yield runner.addresses[0][1]
    finally:
        await asyncio.shield(runner.cleanup())


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except PublisherError as error:
        return web.json_response({"kind": error.kind, "message": str(error)}, status=REFUSED)
    except ValidationError as error:
        return web.Response(status=400, text=str(error))
