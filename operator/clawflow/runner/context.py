"""What all the tasks of a Run share: its folder, environment, repository and agents' sessions."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clawflow import processes
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.reasons import Reason
from clawflow.api.wire import RunBrief
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.environment import Environment
from clawflow.runner.folder import RunFolder
from clawflow.runner.git.clone import WHOLE_CLONE
from clawflow.runner.git.workspace import Workspace
from clawflow.runner.values.shell import shell_command

if TYPE_CHECKING:
    from clawflow.publisher.client import PublisherClient
    from clawflow.publisher.local import Publisher
    from clawflow.runner.agents.sessions import Sessions

SETUP_SECONDS = 1800.0


@dataclass(frozen=True)
class Site:
    """Where a runner lives."""

    folder: RunFolder
    mounts: Path  # holds secrets/<name>/<key> and configmaps/<name>/<key>
    allow_agents: bool = False
    publisher_url: str | None = None  # else the publisher runs in this process


class RunContext:
    def __init__(self, brief: RunBrief, site: Site, names: Mapping[str, Any]) -> None:
        self.brief = brief
        self.flow = brief.flow
        self.site = site
        self.folder = site.folder
        self.allow_agents = site.allow_agents
        self.names = names  # what is in scope outside any task: `inputs`, `run` and the variables
        self.environment = Environment(brief, site.mounts, site.folder)
        self.mask = self.environment.mask
        self._opening: asyncio.Future[None] | None = None

    @cached_property
    def publisher(self) -> "Publisher | PublisherClient | None":
        if not self.flow.repo and not any(agent.home for agent in self.flow.agents):
            return None
        if self.site.publisher_url:
            from clawflow.publisher.client import PublisherClient

            return PublisherClient(self.site.publisher_url)
        from clawflow.publisher.config import PublisherConfig
        from clawflow.publisher.local import Publisher

        mounts = self.site.mounts
        config = PublisherConfig.for_run(
            self.brief, secrets=mounts / "secrets", mounts=mounts, diff=self.folder.diff
        )
        assert config
        return Publisher(config, self.folder.root / "publisher")

    @cached_property
    def workspace(self) -> Workspace:
        setup = self._set_up if self.flow.setup else None
        return Workspace(self.folder.root, self.publisher, setup, self.environment.secrets)

    @cached_property
    def sessions(self) -> "Sessions":
        from clawflow.runner.agents.sessions import Sessions

        return Sessions(self)

    async def ready(self) -> None:
        """Wait until the workspace is open. After a failure, the next caller tries again."""
        await asyncio.shield(self._open())

    def take_over(self) -> None:
        """Go on pushing what an earlier runner left, even if no task needs the workspace again."""
        if self._has_clone():
            self._open()

    async def close(self) -> str | None:
        """End every process, and push what is left. Returns why some work is not pushed, if so."""
        if sessions := self.__dict__.pop("sessions", None):
            await sessions.close()
        unpushed = None
        if self._has_clone():
            try:
                async with asyncio.timeout(LAST_PUSH_SECONDS):
                    await self.ready()
                unpushed = await self.workspace.close(LAST_PUSH_SECONDS)
            except (TaskFailure, OSError) as error:
                unpushed = f"the work could not be pushed: {str(error) or 'the publisher does not answer'}"
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])
        self._opening = None
        self.__dict__.pop("workspace", None)
        await asyncio.to_thread(processes.sweep, self.brief.uid)
        return unpushed and self.mask(unpushed)

    def _has_clone(self) -> bool:
        return any(any(self.folder.root.glob(f"{repo}/.git/{WHOLE_CLONE}")) for repo in ("repo", "homes/*"))

    def _open(self) -> asyncio.Future[None]:
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.ensure_future(self.workspace.open())
        return self._opening

    async def _set_up(self, checkout: Path) -> None:
        assert self.flow.setup
        env = self.environment.for_process(self.names)
        try:
            with shell_command(self.flow.setup.run, self.environment.scope(self.names)) as argv:
                async with asyncio.timeout(SETUP_SECONDS):
                    done = await processes.run(argv, env=env, cwd=checkout, keep_tail=True)
        except TimeoutError:
            raise TaskFailure(Reason.SETUP_FAILED, "spec.setup did not end within 30m") from None
        output = self.mask((done.stdout + done.stderr).decode(errors="replace"))
        with self.folder.log("(setup)").open("a", encoding="utf-8") as log:
            log.write(output)
        if done.returncode:
            how = processes.describe_exit(done.returncode)
            raise TaskFailure(Reason.SETUP_FAILED, f"spec.setup {how}: {output.strip()[-1000:]}")
