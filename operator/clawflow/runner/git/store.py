"""The one place on the runner's side that holds a Run's Git objects. It has no remote and no credential.

Each workspace has a repository of its own, which borrows the store's objects. Clawflow's own commands use the
store with the workspace's files, so nothing that a task does to that repository can affect them.
"""

import asyncio
import re
import shutil
from pathlib import Path, PurePosixPath
from typing import Self

from clawflow.api.repo import Repo
from clawflow.publisher import lfs
from clawflow.publisher.exchange import Exchange, Fetched
from clawflow.publisher.gitcli import Git
from clawflow.replacing import write_whole
from clawflow.runner.git import layout
from clawflow.runner.git.clone import CloneRecord, send
from clawflow.runner.git.repository import Repository
from clawflow.runner.git.submodules import Submodules

# A clone without this file was made by Clawflow 0.1, which fetched no submodules and no LFS content.
_COMPLETE = "clawflow-complete"
_SPARSE_FILE = "info/sparse-checkout"


class Store:
    def __init__(self, publisher: Exchange, repository: Repository, record: CloneRecord, repo: Repo) -> None:
        """Use `open`."""
        assert repository.last
        self.git = repository.git  # it has no work tree
        self.base = record.base  # where the Run starts; for an empty repository, the empty root
        self.fetched = record.fetched  # the same, or None for an empty repository
        self.branch = repository.last.branch  # the target
        self._publisher, self._repository, self._repo = publisher, repository, repo
        self._complete = (self.git.directory / _COMPLETE).exists()
        self.has_submodules = False
        self._sparse = (
            {"core.sparseCheckout": "true", "core.sparseCheckoutCone": "true"} if repo.sparse else {}
        )
        self._refreshing = asyncio.Lock()

    @classmethod
    async def open(cls, publisher: Exchange, folder: Path, repo: Repo) -> Self:
        """A clone that a crash interrupted is started again. A whole one is kept, and needs no remote."""
        directory = folder.absolute() / ".git"
        if record := CloneRecord.resume(directory):
            return await cls._resume(publisher, directory, record, repo)
        shutil.rmtree(folder, ignore_errors=True)
        repository = Repository(publisher, directory, lfs_content=repo.lfs)
        record = await CloneRecord.start(repository)
        (directory / _COMPLETE).touch()
        if repo.sparse:
            write_whole(directory / _SPARSE_FILE, _cone_patterns(repo.sparse), durable=True)
        store = cls(publisher, repository, record, repo)
        await store._fetch_contents(record.base)
        record.write(directory)
        return store

    async def refresh(self) -> str | None:
        """Fetch the target as it is now, with all that a checkout of it needs. `base` does not change."""
        async with self._refreshing:
            fetched = await self._repository.download()
            if fetched.commit and fetched != self._repository.last:
                await self._fetch_contents(fetched.commit)
                self._repository.record(fetched)
            return fetched.commit

    def git_in(self, path: Path, index: Path) -> Git:
        """Clawflow's git for the workspace at `path`, with an index that only Clawflow uses."""
        return self._repository.git_in(path, index, self._sparse)

    def make_repository(self, path: Path, branch: str) -> None:
        """Replace `path/.git` with a new repository. The caller writes `branch`, the index and the excludes."""
        upstream = {
            f"branch.{branch}.remote": "origin",
            f"branch.{branch}.merge": f"refs/heads/{self.branch}",
        }
        self._repository.lend(path, f"ref: refs/heads/{branch}", self._sparse | upstream)
        if self._sparse:
            shutil.copy(self.git.directory / _SPARSE_FILE, path / ".git" / _SPARSE_FILE)

    def absorb(self, path: Path) -> None:
        """Take in the objects and the LFS content that the workspace's own git has made."""
        layout.absorb(path / ".git", self.git.directory)

    async def sync_submodules(self, path: Path, commit: str) -> None:
        """Make every submodule's folder in the workspace exactly what `commit` records."""
        if self.has_submodules:
            await self._submodules(path).sync(commit)

    async def submodule_problems(self, path: Path, git: Git) -> list[str]:
        """A sentence for each submodule with work that no commit could keep. `git` is from `git_in`."""
        return await self._submodules(path).problems(await git("write-tree")) if self.has_submodules else []

    async def push(self, branches: dict[str, str], known: list[str]) -> None:
        """Set the Run's branches on the remote, which has the commits `known`. Raises PublisherError, GitError."""
        await send(self.git, self._publisher, branches, known)

    @classmethod
    async def _resume(cls, publisher: Exchange, directory: Path, record: CloneRecord, repo: Repo) -> Self:
        complete = (directory / _COMPLETE).exists()
        repository = Repository(publisher, directory, lfs_content=repo.lfs and complete)
        if repository.last is None:
            ref = (directory / "HEAD").read_text().strip().removeprefix("ref: ")
            branch = ref.removeprefix("refs/heads/")
            repository.last = Fetched(branch=branch, commit=record.base, refs={ref: record.base})
        store = cls(publisher, repository, record, repo)
        if complete:
            commits = {record.base, repository.last.commit or record.base}
            contents = [await repository.trees.contents(commit) for commit in commits]
            store.has_submodules = repository.has_children() or any(it.submodules for it in contents)
            if any(it.uses_lfs for it in contents):
                await lfs.require_program()
        return store

    async def _fetch_contents(self, commit: str) -> None:
        if not self._complete:
            return
        self.has_submodules |= bool((await self._repository.trees.contents(commit)).submodules)
        await self._repository.fetch_lfs(commit, self._repo.sparse)
        if self._repo.submodules:
            await self._repository.fetch_submodules(commit, self._repo.sparse)

    def _submodules(self, path: Path) -> Submodules:
        return Submodules(self._repository, path, sparse=self._repo.sparse)


def _cone_patterns(folders: list[str]) -> str:
    """What `git sparse-checkout set` writes: these folders, and the files directly in each one above them."""
    chosen = {PurePosixPath("/", folder) for folder in folders}
    outermost = {folder for folder in chosen if not chosen.intersection(folder.parents)}
    lines = []
    for folder in sorted(outermost.union(*(folder.parents for folder in outermost))):
        escaped = re.sub(r"[\\*?\[]", r"\\\g<0>", str(folder)).rstrip("/")
        lines.append(f"{escaped}/" if escaped else "/*")
        if folder not in outermost:
            lines.append(f"!{escaped}/*/")
    return "".join(f"{line}\n" for line in lines)
