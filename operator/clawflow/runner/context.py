"""What all the tasks of a Run share: its folder, environment, repository and agents' sessions."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clawflow import processes
from clawflow.api.limits import LAST_PUSH_SECONDS
from clawflow.api.tasks import AgentTask, ScriptTask, SubagentTask
from clawflow.api.wire import RunBrief
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.environment import Environment
from clawflow.runner.folder import RunFolder
from clawflow.runner.git.clone import WHOLE_CLONE
from clawflow.runner.git.workspace import Workspace

if TYPE_CHECKING:
    from clawflow.publisher.client import PublisherClient
    from clawflow.publisher.local import Publisher
    from clawflow.runner.agents.sessions import Sessions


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
        self._probing: asyncio.Future[None] | None = None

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
        inputs = self.flow.setup.inputs if self.flow.setup else None
        return Workspace(self.folder.root, self.publisher, self.flow.repo, self.environment.secrets, inputs)

    @cached_property
    def sessions(self) -> "Sessions":
        from clawflow.runner.agents.sessions import Sessions

        return Sessions(self)

    async def ready(self) -> None:
        """Wait until the workspace is open. After a failure, the next caller tries again."""
        await asyncio.shield(self._open())

    async def can_push(self) -> None:
        """Wait until the remote is known to take this Run's pushes, so that no turn is paid for in vain."""
        if self._may_push:
            await asyncio.shield(self._probe())

    def log(self, task: str, text: str) -> None:
        """Add to a log, masked."""
        with self.folder.log(task).open("a", encoding="utf-8", errors="replace") as file:
            file.write(self.mask(text))

    def take_over(self) -> None:
        """Go on pushing what an earlier runner left, even if no task needs the workspace again."""
        if self._has_clone():
            self._open()

    async def close(self, *, tidy: bool = False) -> str | None:
        """End every process, and push what is left. Returns why some work is not pushed, if so."""
        if sessions := self.__dict__.pop("sessions", None):
            await sessions.close()
        unpushed = None
        if self._has_clone():
            try:
                async with asyncio.timeout(LAST_PUSH_SECONDS):
                    await self.ready()
                unpushed = await self.workspace.close(LAST_PUSH_SECONDS, tidy=tidy)
            except (TaskFailure, OSError) as error:
                unpushed = f"the work could not be pushed: {str(error) or 'the publisher does not answer'}"
        for pending in filter(None, [self._opening, self._probing]):
            pending.cancel()
            await asyncio.wait([pending])
        self._opening = self._probing = None
        self.__dict__.pop("workspace", None)
        await asyncio.to_thread(processes.sweep, self.brief.uid)
        return unpushed and self.mask(unpushed)

    def _has_clone(self) -> bool:
        return any(any(self.folder.root.glob(f"{repo}/.git/{WHOLE_CLONE}")) for repo in ("repo", "homes/*"))

    def _open(self) -> asyncio.Future[None]:
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.ensure_future(self._open_workspace())
        return self._opening

    async def _open_workspace(self) -> None:
        await self.workspace.open()
        if self._may_push and not self._probing:  # it overlaps the start of the first agent
            self._probe()

    def _probe(self) -> asyncio.Future[None]:
        if self._probing is None or (self._probing.done() and self._probing.exception()):
            self._probing = asyncio.ensure_future(self.workspace.probe())
            self._probing.add_done_callback(lambda probe: probe.cancelled() or probe.exception())
        return self._probing

    @cached_property
    def _may_push(self) -> bool:
        """Whether the Flow pays for turns, and has a task that can commit."""
        flow, tasks = self.flow, list(self.flow.all_tasks())
        working = {flow.agent_name(task) for task in tasks if isinstance(task, AgentTask | SubagentTask)}
        commits = any(agent.name in working and agent.tools == "all" for agent in flow.agents)
        commits |= any(isinstance(task, ScriptTask) and task.commit for task in tasks)
        return bool(flow.repo and flow.agents and commits)
