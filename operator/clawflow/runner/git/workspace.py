"""Everything Git in a Run's folder: the store, the worktrees, agents' homes, and getting them pushed."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from clawflow.api.repo import Repo
from clawflow.publisher.exchange import Exchange, PublisherError
from clawflow.replacing import write_whole
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.git import upgrade
from clawflow.runner.git.clone import WHOLE_CLONE
from clawflow.runner.git.failures import as_task_failure
from clawflow.runner.git.homes import Home
from clawflow.runner.git.joining import Joiner
from clawflow.runner.git.leaks import Guard, Leak
from clawflow.runner.git.place import Folder, Visitor
from clawflow.runner.git.pusher import Pusher, branch_name
from clawflow.runner.git.scripts import ScriptFolder
from clawflow.runner.git.setup import DEFAULT_INPUTS
from clawflow.runner.git.store import Store
from clawflow.runner.git.worktree import Shared, Worktree

_SCRIPTS = "scripts"
_RESULT = "result"


@dataclass
class ScriptPlace:
    path: Path
    # Set afterwards, if the script's edits were to be kept:
    commit: str | None = None
    start: str | None = None
    changed: bool | None = None


class Workspace:
    def __init__(
        self,
        folder: Path,
        publisher: Exchange | None,
        repo: Repo | None = None,
        secrets: Mapping[str, str] | None = None,
        setup_inputs: list[str] | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.prefix = ""
        self.shared: Shared | None = None
        self._publisher, self._repo = publisher, repo
        self._setup_inputs = DEFAULT_INPUTS if setup_inputs is None else tuple(setup_inputs)
        self._guard = Guard({} if secrets is None else secrets)
        self._worktrees = self.folder / "worktrees"
        self._places: dict[str, ScriptFolder] = {}  # by branch
        self._homes: dict[str, Home] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._opened = False

    @property
    def base(self) -> str | None:
        return self.shared.store.base if self.shared else None

    @property
    def pushers(self) -> list[Pusher]:
        return [home.pusher for home in self._homes.values()] + ([self.shared.pusher] if self.shared else [])

    async def open(self) -> None:
        """Clone, or take over what an earlier runner left, whose processes must be gone."""
        if self._opened:
            return
        async with self._locks["open"]:
            with as_task_failure():
                if not self._opened:
                    await self._open()
                    self._opened = True

    async def probe(self) -> None:
        """Fail if the remote will not take this Run's pushes. It is asked once."""
        assert self._publisher
        async with self._locks["probe"]:
            if not (done := self.folder / "probed").exists():
                with as_task_failure():
                    await self._publisher.probe()
                done.touch()

    async def worktree(self, name: str, path: Path | None = None) -> Folder:
        """An agent's place to work. It is at `path`, or else among the Run's other worktrees."""
        await self.open()
        return self._place(f"agents/{branch_name(name)}", path).place

    async def result_folder(self) -> Folder:
        """Where the result is checked. No task works there, so it has only what a fresh clone and `setup` give."""
        await self.open()
        return self._place(_RESULT, None).place

    @contextlib.asynccontextmanager
    async def script(
        self,
        visitor: Visitor,
        *,
        commit: str | None = None,
        worktree: Folder | None = None,
        queued: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> AsyncIterator[ScriptPlace]:
        """Where a script runs. `commit` is the message to keep its edits under.

        The wait for `setup` and for other scripts happens inside `queued()`.
        """
        async with contextlib.AsyncExitStack() as stack:
            with queued():
                await self.open()
                folder = ScriptFolder(worktree) if worktree else self._place(_SCRIPTS, None)
                await stack.enter_async_context(folder.alone(visitor) if commit else folder.sharing(visitor))
            place, script = folder.place, ScriptPlace(folder.place.path)
            yield script
            if commit and isinstance(place, Worktree):
                script.commit = await place.commit(commit)
                script.start, script.changed = place.start, place.changed
                place.finish()

    async def set_aside(self, task: str) -> None:
        """Have a failed or rejected task's work pushed to `failed/<task>`."""
        for worktree in self._claimed():
            if worktree.claim and worktree.claim.task == task:
                # The task has its own failure to report, and the next one to begin there tries this again.
                with contextlib.suppress(TaskFailure):
                    await worktree.set_aside(task)

    async def shelve(self, name: str) -> None:
        """Free the space of a worktree that no task is using, if its branch holds all its work."""
        known = self._places.get(f"agents/{branch_name(name)}")
        if known and isinstance(known.place, Worktree):
            with contextlib.suppress(TaskFailure, OSError):  # then it merely stays as it is
                await known.place.shelve()

    async def home(self, agent: str) -> Path:
        """A checkout of the agent's home repository."""
        async with self._locks[f"homes/{agent}"]:
            path = self.folder / "homes" / agent
            if agent not in self._homes:
                assert self._publisher, "a Run in which an agent has a home has a publisher"
                with as_task_failure():
                    self._homes[agent] = await Home.open(self._publisher, path, agent)
            return path

    async def save_home(self, agent: str, message: str) -> Leak | None:
        await self.home(agent)
        async with self._locks[f"homes/{agent}"]:
            with as_task_failure():
                return await self._homes[agent].save(self._guard, message)

    async def close(self, timeout: float = 60, *, tidy: bool = False) -> str | None:
        """The last push, once no task is running. Returns why not everything is pushed, or None.

        With `tidy`, the branches whose work has landed or is in the result are then deleted.
        """
        for worktree in self._claimed():
            if worktree.claim and not worktree.claim.finished:
                await self.set_aside(worktree.claim.task)
        pushers = self.pushers
        try:
            failures = await asyncio.gather(*(pusher.flush(timeout) for pusher in pushers))
        finally:
            for pusher in pushers:
                await pusher.stop()
        if tidy and not any(failures):
            await self._tidy(timeout)
        return "; ".join(str(failure) for failure in failures if failure) or None

    async def _tidy(self, timeout: float) -> None:
        if self.shared and self._publisher and (pushed := self.shared.pusher.pushed):
            with contextlib.suppress(PublisherError, TimeoutError):  # `clawflow prune` finds what stays
                async with asyncio.timeout(timeout):
                    self.shared.pusher.note_deleted(await self._publisher.tidy(pushed))

    async def _open(self) -> None:
        if self._publisher is None:
            return
        self.prefix = (await self._publisher.describe()).prefix
        if self._repo:
            store = await Store.open(self._publisher, self.folder / "repo", self._repo)
            pusher = Pusher(store.git, store.push, store.fetched)
            joiner = Joiner(store.git, store.base)
            self.shared = Shared(self._repo, store, joiner, pusher, self._guard, self._setup_inputs)
            await upgrade.convert_worktrees(self._worktrees, store.git, self._worktree)
            # What an earlier runner left unfinished is pushed even if no task goes back there.
            for record in self._records.glob("*/location"):
                branch, path = record.read_text().split("\0")
                self._place(branch, Path(path))
        for made in self.folder.glob(f"homes/*/.git/{WHOLE_CLONE}"):
            await self.home(made.parents[1].name)

    @property
    def _records(self) -> Path:
        """Inside the store, so that the locks which a crash leaves there are dropped with the store's own."""
        return (self.shared.store.git.directory if self.shared else self._worktrees) / "workspaces"

    def _claimed(self) -> list[Worktree]:
        return [it.place for it in self._places.values() if isinstance(it.place, Worktree) and it.place.claim]

    def _worktree(self, branch: str, path: Path) -> Worktree:
        place = self._place(branch, path).place
        assert isinstance(place, Worktree)
        return place

    def _place(self, branch: str, given: Path | None) -> ScriptFolder:
        if branch not in self._places:
            path = given.absolute() if given else self._worktrees / branch
            directory = self._records / branch.replace("/", ".")
            if self.shared:
                place: Folder = Worktree(self.shared, path, directory, branch)
                if not (directory / "location").exists():
                    write_whole(directory / "location", f"{branch}\0{path}", durable=True)
            else:
                upgrade.convert_folder(self._worktrees, branch, directory)
                place = Folder(path, directory)
            self._places[branch] = ScriptFolder(place)
        return self._places[branch]
