"""One session host, from its spawn to its end, and the socket to it."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from clawflow import processes
from clawflow.host import protocol
from clawflow.runner.clawteam.calls import ClawteamError
from clawflow.runner.clawteam.team import Team

START_SECONDS = 120.0
STOP_SECONDS = 10.0

# The marker finds the agent CLI after its host is killed. The log outlives the pane.
_LAUNCH = f'export {processes.TREE_MARKER}="$0"; exec 2>"$1"; shift; exec "$@"'

OnUsage = Callable[[protocol.Usage], None]


class HostLost(Exception):
    """The host, or the tmux server around it, went away."""


class Link:
    def __init__(self, team: Team, name: str, log: Path, on_session_id: Callable[[str], None]) -> None:
        self._team = team
        self._name = name
        self._log = log
        self._on_session_id = on_session_id
        self._marker = os.urandom(8).hex()
        self._connected = asyncio.Event()
        self._gone = asyncio.Event()
        self._dismissed = False
        self._has_window = True
        self._writer: asyncio.StreamWriter | None = None
        self._spawn: asyncio.Task[None] | None = None
        self._result: asyncio.Future[protocol.TurnResult | None] | None = None
        self._on_usage: OnUsage = lambda usage: None

    @property
    def alive(self) -> bool:
        return self._connected.is_set() and not self._gone.is_set()

    async def start(self, kind: str) -> None:
        """Returns when the host calls in, which is well before `clawteam spawn` returns."""
        await self._team.open()
        await self._team.tmux.serve()
        socket = self._team.tmux.folder / self._marker
        server = await asyncio.start_unix_server(self._listen, socket, limit=protocol.LINE_LIMIT)
        host = protocol.host_argv(str(socket), self._name)
        command = ["/bin/sh", "-c", _LAUNCH, self._marker, str(self._log), *host]
        self._spawn = asyncio.create_task(self._team.spawn(self._name, kind, command))
        # A spawn that fails once its host has called in shows as a lost host.
        self._spawn.add_done_callback(lambda spawn: spawn.cancelled() or spawn.exception())
        connected = asyncio.create_task(self._connected.wait())
        try:
            async with asyncio.timeout(START_SECONDS):
                await asyncio.wait([connected, self._spawn], return_when=asyncio.FIRST_COMPLETED)
                if not connected.done():
                    self._spawn.result()
                    await connected
        except (ClawteamError, TimeoutError) as error:
            raise HostLost(self._last_words() or str(error) or "it did not start in time") from None
        finally:
            connected.cancel()
            server.close()
            socket.unlink(missing_ok=True)

    def send(self, order: protocol.Order) -> None:
        if self._writer and self.alive:
            self._writer.write(protocol.encode(order))

    async def ask(self, order: protocol.Order, on_usage: OnUsage) -> protocol.TurnResult:
        """Has the host do one turn. If the caller is cancelled, the turn's processes end first."""
        result: protocol.TurnResult | None = None
        if self.alive:
            self._on_usage = on_usage
            answer = self._result = asyncio.get_running_loop().create_future()
            self.send(order)
            try:
                result = await asyncio.shield(answer)
            except asyncio.CancelledError:
                self.send(protocol.Interrupt())
                await asyncio.wait([answer], timeout=STOP_SECONDS)
                if not answer.done() or answer.result() is None:
                    await self.kill()
                raise
        if result is None:
            raise HostLost(self._last_words() or "it was killed")
        return result

    async def stop(self) -> None:
        """Lets the host save its session and exit, and closes its window."""
        await self._dismiss()
        await self._close_window()

    async def kill(self) -> None:
        self._gone.set()
        await self.stop()

    async def abandon(self) -> None:
        """Like `stop`, but waits for no spawn, as the whole tmux server is about to end."""
        await self._dismiss()
        if self._spawn:
            self._spawn.cancel()

    async def _dismiss(self) -> None:
        if self.alive and not self._dismissed:
            self.send(protocol.Stop())
            self._dismissed = True
        with contextlib.suppress(TimeoutError):
            if self._dismissed:
                await asyncio.wait_for(self._gone.wait(), STOP_SECONDS)
                return
        # A host that leaves when told to has ended its own processes.
        await asyncio.to_thread(processes.sweep, self._marker, processes.TREE_MARKER)

    async def _close_window(self) -> None:
        # clawteam would take a window that has gone for a failed spawn.
        if self._spawn:
            await asyncio.wait([self._spawn])
        if self._has_window:
            await self._team.tmux.close_window(self._name)
            self._has_window = False  # the name may be a later host's from now on

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        try:
            while report := await protocol.receive(reader):
                match report:
                    case protocol.Hello():
                        self._connected.set()
                    case protocol.SessionId():
                        self._on_session_id(report.id)
                    case protocol.Progress():
                        self._on_usage(report.usage)
                    case protocol.TurnResult():
                        self._on_usage(report.usage)
                        self._answer(report)
        finally:
            self._gone.set()
            self._answer(None)
            writer.close()

    def _answer(self, result: protocol.TurnResult | None) -> None:
        if self._result and not self._result.done():
            self._result.set_result(result)

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, IndexError):
            return self._log.read_text(errors="replace").strip().splitlines()[-1]
        return ""
