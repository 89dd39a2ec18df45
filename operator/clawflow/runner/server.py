"""The runner's side of api/wire.py."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web
from pydantic import ValidationError

from clawflow import processes
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.wire import HEARTBEAT_SECONDS, Gate, Goodbye, Orders, Publish, RunBrief
from clawflow.runner.clawteam import forkserver
from clawflow.runner.context import RunContext, Site
from clawflow.runner.engine import Engine
from clawflow.runner.journal import Damaged, Journal

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

# After a change, the next task gets the processor first, and changes that follow closely share a line.
_SETTLE_SECONDS = 0.01
_BYTES_PER_SECOND = 1_000_000
_LARGEST_ORDERS = 32 * 2**20


class Server:
    def __init__(self, site: Site, token_hash: str, publisher_token_hash: str | None) -> None:
        self._site = site
        self._gate = Gate(token_hash)
        self._publisher_gate = Gate(publisher_token_hash) if publisher_token_hash else None
        self._journal = Journal(site.folder)
        self._engine: Engine | None = None
        self._damage: str | None = None
        self._stopping: asyncio.Task[str | None] | None = None
        self._final = False  # the volume may be removed once this runner has stopped
        self._replayed = asyncio.Event()
        self._begun = asyncio.Event()
        self._over: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def serve(self, listener: socket.socket) -> int:
        """Returns the exit code. Calls wait in the listener's backlog until the journal is ours and replayed."""
        try:
            self._journal.lock(wait=False)
        except BlockingIOError:
            await asyncio.to_thread(self._journal.lock, wait=True)
        with self._site.folder.holding_temporary_files():
            await self._replay()
            self._replayed.set()
            return await self._listen(listener)

    async def _listen(self, listener: socket.socket) -> int:
        app = web.Application(client_max_size=_LARGEST_ORDERS)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/progress", _guarded(self._gate, self._progress))
        app.router.add_post("/orders", _guarded(self._gate, self._orders))
        app.router.add_post("/shutdown", _guarded(self._gate, self._shutdown))
        if self._publisher_gate:
            app.router.add_post("/publish", _guarded(self._publisher_gate, self._publish))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        code = await self._over
        await runner.cleanup()
        return code

    def on_sigterm(self) -> None:
        """A pod cannot tell an eviction from the deletion of its Run and volume, so it assumes the worst."""
        self._final = True
        self.terminate()

    def terminate(self, code: int = 0) -> None:
        self._stop().add_done_callback(lambda _: None if self._over.done() else self._over.set_result(code))

    async def _replay(self) -> None:
        try:
            engine = await Engine.replay(self._site, self._journal)
        except Damaged as damage:
            self._damage = str(damage)
            return
        if self._stopping:
            self._engine = engine  # it starts nothing, but still has its last push to make
        elif engine:
            engine.resume()
            self._adopt(engine)

    def _adopt(self, engine: Engine) -> None:
        self._engine = engine
        self._begun.set()
        engine.crashed.add_done_callback(lambda _: self.terminate(1))
        if engine.idle:  # it was woken for a Decision, which may need no agent
            forkserver.discard_early()

    def _stop(self, brief: RunBrief | None = None) -> asyncio.Task[str | None]:
        self._stopping = self._stopping or asyncio.create_task(self._push_and_stop(brief))
        return self._stopping

    async def _push_and_stop(self, brief: RunBrief | None) -> str | None:
        """Returns why some work is not pushed. A final push is repeated, since any fault may be a passing one."""
        await self._replayed.wait()
        deadline = asyncio.get_running_loop().time() + LAST_PUSH_SECONDS
        unpushed, pause = await self._try_to_stop(brief), 0.25
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                while unpushed and self._final:
                    await asyncio.sleep(pause)
                    unpushed, pause = await self._try_to_stop(brief), min(2 * pause, 4)
        return unpushed

    async def _try_to_stop(self, brief: RunBrief | None) -> str | None:
        try:
            if self._engine:
                return await self._engine.stop()
            if brief:  # the journal is lost or damaged, but the commits beside it may be whole
                await asyncio.to_thread(processes.sweep, brief.uid)
                return await RunContext(brief, self._site, {}).close()
        except OSError as error:
            return f"the work could not be pushed: {error.strerror}"
        return None

    async def _healthz(self, request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def _orders(self, request: web.Request) -> web.Response:
        sent = Orders.model_validate_json(await request.read())
        if self._stopping:
            raise web.HTTPServiceUnavailable(text="the runner is shutting down")
        if self._engine:
            self._engine.obey(sent.orders)
        elif self._damage or (sent.begin and sent.begin.resume):
            raise web.HTTPGone(text=self._damage or "the Run's journal is gone")
        elif sent.begin:
            try:
                self._adopt(Engine.begin(self._site, self._journal, sent.begin.run, sent.orders))
            finally:
                if not self._engine:  # the journal may have its first line, and must never get it twice
                    self.terminate(1)
        else:
            raise web.HTTPPreconditionRequired(text="this runner has no Run yet; send `begin`")
        assert self._engine
        if self._engine.crashed.done():
            raise web.HTTPInsufficientStorage(text=f"the journal failed: {self._engine.crashed.exception()}")
        return web.json_response({"seq": self._journal.length})

    async def _progress(self, request: web.Request) -> web.StreamResponse:
        after = int(request.query.get("after", 0))
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)
        await self._begun.wait()
        engine = self._engine
        assert engine
        seq = -1
        try:
            while not engine.crashed.done():
                if self._journal.length == seq:
                    await response.write(b"\n")
                else:
                    progress = engine.progress(after)
                    seq = progress["seq"]
                    after = max([after, *(told["number"] for told in progress["transitions"])])
                    await response.write(line := json.dumps(progress, separators=(",", ":")).encode() + b"\n")
                    await asyncio.sleep(len(line) / _BYTES_PER_SECOND)
                change = asyncio.ensure_future(engine.changed(seq))
                await asyncio.wait([change], timeout=HEARTBEAT_SECONDS)
                change.cancel()
                await asyncio.sleep(_SETTLE_SECONDS)
        except ConnectionError:
            pass  # the operator went away; the Run goes on
        return response

    async def _shutdown(self, request: web.Request) -> web.StreamResponse:
        begin = Orders.model_validate_json(await request.read() or b"{}").begin
        self._final |= "final" in request.query
        try:
            unpushed = await asyncio.shield(self._stop(begin.run if begin else None))
            response = web.json_response(Goodbye(pushed=not unpushed, message=unpushed or "").dump())
            await response.prepare(request)
            await response.write_eof()
            return response
        finally:
            self.terminate()

    async def _publish(self, request: web.Request) -> web.Response:
        from clawflow.publisher.local import Publisher

        order = Publish.model_validate_json(await request.read())
        publisher = self._engine and self._engine.run.publisher
        if not isinstance(publisher, Publisher):
            raise web.HTTPServiceUnavailable(text="this runner has no repository")
        return web.json_response(text=(await publisher.publish(order)).model_dump_json())


def _guarded(gate: Gate, handler: Handler) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        if status := gate.refusal(request.headers):
            return web.Response(status=status)
        try:
            return await handler(request)
        except ValidationError as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    return guarded
