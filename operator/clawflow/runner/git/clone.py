"""Makes a repository on the runner's side from a publisher's bundle, and sends its commits back."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clawflow.publisher import lfs
from clawflow.publisher.exchange import Exchange
from clawflow.publisher.gitcli import Git
from clawflow.publisher.merging import empty_root
from clawflow.replacing import write_whole
from clawflow.runner.git.repository import Repository

WHOLE_CLONE = "clawflow-base"  # the CloneRecord, in the .git folder


@dataclass(frozen=True)
class CloneRecord:
    """It is written last, so a clone that has one is whole."""

    base: str  # the commit to start from
    fetched: str | None  # the same, or None if the remote had no commit

    @classmethod
    def resume(cls, directory: Path) -> Self | None:
        """The record of a whole clone, from which the locks that a crash left are dropped."""
        if not (directory / WHOLE_CLONE).exists():
            return None
        for lock in directory.rglob("*.lock"):
            lock.unlink()
        base, origin = (directory / WHOLE_CLONE).read_text().split()
        return cls(base, base if origin == "fetched" else None)

    @classmethod
    async def start(cls, repository: Repository, home: str | None = None) -> Self:
        """Make the first fetch into a new repository. The caller writes the record when it has done the rest."""
        repository.git.directory.mkdir(parents=True)
        fetched = await repository.download(first=True, home=home)
        base = fetched.commit or await empty_root(repository.git)
        refs = {**fetched.refs, f"refs/heads/{fetched.branch}": base}
        repository.record(fetched.model_copy(update={"commit": base, "refs": refs}))
        return cls(base, fetched.commit)

    def write(self, directory: Path) -> None:
        origin = "fetched" if self.fetched else "new"
        write_whole(directory / WHOLE_CLONE, f"{self.base} {origin}", durable=True)


async def clone(publisher: Exchange, folder: Path, home: str | None = None) -> tuple[Git, str | None, str]:
    """The repository at `folder`, the remote's commit if it had one, and the commit to start from.

    Only a home has its files checked out. A clone that a crash interrupted is started again; a whole one
    is kept, and needs no remote.
    """
    git = Git(folder / ".git", folder)
    record = CloneRecord.resume(git.directory)
    if record is None:
        shutil.rmtree(folder, ignore_errors=True)
        record = await CloneRecord.start(Repository(publisher, git.directory), home)
        if home:
            await git("reset", "-q", "--hard")
        record.write(git.directory)
    return git, record.fetched, record.base


async def send(
    git: Git, publisher: Exchange, branches: dict[str, str], known: Sequence[str], home: str | None = None
) -> None:
    """Have the publisher set `branches`, sending it the commits beyond `known` and their LFS content."""
    refs = {f"refs/clawflow/{name}": commit for name, commit in branches.items()}
    await git("update-ref", "--stdin", stdin="".join(f"update {r} {c}\n" for r, c in refs.items()))
    uses_lfs = home is None and lfs.has_content(git.directory)
    pointers = await lfs.pointers_added(git, refs, known) if uses_lfs else []
    content = sorted(filter(Path.exists, {lfs.object_path(git.directory, it.oid) for it in pointers}))
    with tempfile.TemporaryDirectory(dir=git.directory) as scratch:
        bundle = Path(scratch, "bundle")
        await publisher.push(
            bundle if await git.bundle(bundle, refs, known) else None, branches, home, content
        )
