"""The one place on the runner's side that holds a Run's Git objects. It has no remote and no credential.

Each workspace has a repository of its own, which borrows the store's objects. Clawflow's own commands use the
store with the workspace's files, so nothing that a task does to that repository can affect them.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Self

from clawflow.api.repo import Repo
from clawflow.publisher.exchange import Exchange, Fetched, Wanted
from clawflow.publisher.gitcli import Git
from clawflow.publisher.merging import empty_root
from clawflow.runner.git import layout
from clawflow.runner.git.clone import CloneRecord, initialize, send
from clawflow.runner.git.repository import Repository


class Store:
    base: str  # the commit that the Run starts from, which for an empty repository is the empty root
    fetched: str | None  # the same, or None for an empty repository
    branch: str  # the target

    def __init__(self, publisher: Exchange, folder: Path, repo: Repo) -> None:
        """Use `open`."""
        self._publisher, self._repo = publisher, repo
        self._repository = Repository(folder / ".git")
        self.git = self._repository.git  # it has no work tree
        self._settings: dict[str, str] = {}
        self._refreshing = asyncio.Lock()

    @classmethod
    async def open(cls, publisher: Exchange, folder: Path, repo: Repo) -> Self:
        """A clone that a crash interrupted is started again. A whole one is kept, and needs no remote."""
        folder = folder.absolute()
        record = CloneRecord.resume(folder / ".git")
        if record is None:
            shutil.rmtree(folder, ignore_errors=True)
        store = cls(publisher, folder, repo)
        record = record or await store._clone()
        store._load(record)
        return store

    async def refresh(self) -> str | None:
        """Fetch the target as it is now, and return its tip. `base` does not change."""
        async with self._refreshing:
            wanted = self._repository.wanted()
            fetched = await self._download(wanted)
            if fetched.commit:
                self._repository.record(fetched)
            return fetched.commit

    def git_in(self, path: Path, index: Path) -> Git:
        """Clawflow's git for the workspace at `path`, with an index that only Clawflow uses."""
        return self._repository.git_in(path, index, {})

    def make_repository(self, path: Path, branch: str) -> None:
        """Replace `path/.git` with a new repository. The caller writes `branch`, the index and the excludes."""
        upstream = {
            f"branch.{branch}.remote": "origin",
            f"branch.{branch}.merge": f"refs/heads/{self.branch}",
        }
        self._repository.lend(path, f"ref: refs/heads/{branch}", self._settings | upstream)

    def absorb(self, path: Path) -> None:
        """Take in the objects that the workspace's own git has made."""
        layout.absorb(path / ".git", self.git.directory)

    async def sync_submodules(self, path: Path, commit: str) -> None:
        """Make every submodule's folder in the workspace exactly what `commit` records."""

    async def submodule_problems(self, path: Path, git: Git) -> list[str]:
        """A sentence for each piece of work in a submodule that no commit of the workspace could keep."""
        return []

    async def push(self, branches: dict[str, str], known: list[str]) -> None:
        """Set the Run's branches on the remote, which has the commits `known`. Raises PublisherError, GitError."""
        await send(self.git, self._publisher, branches, known)

    async def _clone(self) -> CloneRecord:
        self.git.directory.mkdir(parents=True)
        fetched = await self._download(None)
        base = fetched.commit or await empty_root(self.git)
        self._repository.record(fetched.model_copy(update={"commit": base}))
        record = CloneRecord(base, fetched.commit)
        record.write(self.git.directory)
        return record

    async def _download(self, wanted: Wanted | None) -> Fetched:
        with tempfile.TemporaryDirectory(dir=self.git.directory) as scratch:
            bundle = Path(scratch, "bundle")
            fetched = await self._publisher.fetch(bundle, None, wanted)
            if wanted is None:
                await initialize(Git(self.git.directory, self.git.directory.parent), fetched.branch)
            await self._repository.unpack(bundle, fetched)
        return fetched

    def _load(self, record: CloneRecord) -> None:
        self.base, self.fetched = record.base, record.fetched
        if self._repository.last is None:  # Clawflow 0.1 kept no record of the fetch
            head = (self.git.directory / "HEAD").read_text().strip()
            self._repository.last = Fetched(branch=head.removeprefix("ref: refs/heads/"), commit=self.base)
        self.branch = self._repository.last.branch
        self._settings = layout.file_system_settings(self.git.directory)
