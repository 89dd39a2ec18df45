"""One seat's session and worktree, which outlast any host that serves them."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from clawflow.api.reasons import Reason
from clawflow.host.protocol import Configure
from clawflow.replacing import write_whole
from clawflow.runner.agents.link import HostLost, Link
from clawflow.runner.attempt import Seat, TaskFailure
from clawflow.runner.clawteam.calls import ClawteamError
from clawflow.runner.clawteam.team import Team

if TYPE_CHECKING:
    from clawflow.runner.context import RunContext
    from clawflow.runner.git.place import Folder


def name_of(seat: Seat) -> str:
    """A name that is safe as a folder, a branch, a command's argument and a tmux window."""
    if not seat.copy and re.fullmatch(r"[a-z][a-z0-9_-]*", seat.agent):
        return seat.agent
    digest = hashlib.sha256(f"{seat.agent} {seat.copy}".encode()).hexdigest()[:10]
    return f"{seat.agent if seat.agent[0].isalpha() else 'agent' + seat.agent}-{digest}"


class Session:
    def __init__(self, run: RunContext, team: Team, seat: Seat) -> None:
        self.agent = run.flow.agent(seat.agent)
        self.name = name_of(seat)
        self.path = team.worktree(self.name)
        self._environment: dict[str, str] | None = None  # what the live host was configured with
        self._run = run
        self._team = team
        self._is_copy = bool(seat.copy)
        self._model = seat.model or self.agent.model
        self._folder = run.folder.root / "agents" / self.name
        self._link: Link | None = None
        # Starts and stops run in the order asked, and to their end even if the task that asked is cancelled.
        self._order = asyncio.Lock()
        self._changes: set[asyncio.Task[None]] = set()

    @property
    def remembers(self) -> bool:
        """Whether a turn knows of the turns before it."""
        return self.agent.kind != "custom" or self.agent.protocol is not None

    def prepare(self) -> None:
        """Starts the agent in the background. The first turn meets any fault again, and reports it."""
        self._change(self._warm)

    def release(self) -> None:
        self._change(self._stop)
        if self._is_copy:
            # A Run can have thousands of copies, and their work is in their commits.
            self._change(lambda: self._run.workspace.shelve(self.name))

    def start_host(self) -> None:
        """Starts the host while the worktree is made ready. The agent's CLI starts only when that is done."""
        if not (self._link and self._link.alive):
            self._change(self._start)

    async def place(self) -> Folder:
        if self._changes:
            await asyncio.wait(self._changes)
        return await self._worktree()

    async def _worktree(self) -> Folder:
        await self._run.ready()
        return await self._run.workspace.worktree(self.name, self.path)

    async def link(self) -> Link:
        if self._changes or not (self._link and self._link.alive):
            await asyncio.shield(self._change(self._start))
        assert self._link
        return self._link

    async def configure(self, link: Link, names: Mapping[str, Any]) -> Mapping[str, str]:
        """Tells a new host what to run. Returns the environment that it was told, which is no one task's."""
        agent = self.agent
        home = str(await self._run.workspace.home(agent.name)) if agent.home else None
        if self._environment is None:
            self._environment = self._run.environment.for_process(names, agent)
            id_file = self._folder / "session-id"
            link.send(
                Configure(
                    kind=str(agent.kind),
                    cwd=str(self.path),
                    home=str(self._folder / "home"),
                    env=self._environment,
                    model=self._model,
                    thinking=agent.thinking,
                    instructions=agent.instructions or None,
                    skills={skill.name: skill.content for skill in agent.skills},
                    tools=agent.tools,
                    command=agent.command,
                    args=agent.args,
                    protocol=agent.protocol,
                    agent_home=home,
                    session_id=id_file.read_text() if id_file.exists() else None,
                    mask=self._run.mask.values,
                )
            )
        return self._environment

    async def discard(self, link: Link) -> None:
        """Ends what is left of a host that failed, so that nothing else edits the worktree."""
        await asyncio.shield(self._change(link.kill))

    async def close(self) -> None:
        for change in self._changes:
            change.cancel()
        await asyncio.gather(*self._changes, return_exceptions=True)
        if self._link:
            await self._link.abandon()

    def _change(self, action: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def in_order() -> None:
            async with self._order:
                await action()

        def forget(change: asyncio.Task[None]) -> None:
            self._changes.discard(change)
            with contextlib.suppress(asyncio.CancelledError):
                change.exception()

        change = asyncio.create_task(in_order())
        self._changes.add(change)
        change.add_done_callback(forget)
        return change

    async def _warm(self) -> None:
        async def check_out() -> None:
            await (await self._worktree()).warm()

        # A CLI reads the repository's own instructions as it starts.
        for outcome in await asyncio.gather(self._start(), check_out(), return_exceptions=True):
            if outcome:
                raise outcome
        assert self._link
        await self.configure(self._link, self._run.names)

    async def _start(self) -> None:
        if self.agent.kind != "custom" and not self._run.allow_agents:
            raise TaskFailure(
                Reason.AGENT_NOT_ALLOWED,
                f"agent {self.agent.name} ({self.agent.kind}) would run on this machine with its permission "
                "prompts off; pass --allow-host-agents to allow that",
            )
        if self._link and self._link.alive:
            return
        try:
            await self._spawn()
        except (HostLost, ClawteamError):
            # A crash can leave a dying tmux server, and the failure clears it.
            try:
                await self._spawn()
            except (HostLost, ClawteamError) as error:
                raise TaskFailure(Reason.AGENT_ERROR, f"agent {self.name} did not start: {error}") from None

    async def _spawn(self) -> None:
        await self._stop()
        for folder in (self._folder, self.path):
            folder.mkdir(parents=True, exist_ok=True)
        self._environment = None
        self._link = Link(self._team, self.name, self._folder / "host.log", self._save_session_id)
        await self._link.start(str(self.agent.kind))

    async def _stop(self) -> None:
        if self._link:
            await self._link.stop()
            self._link = None

    def _save_session_id(self, session_id: str) -> None:
        write_whole(self._folder / "session-id", session_id, durable=True)
