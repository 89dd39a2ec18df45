"""The `.git` that a task finds in its folder. It is that folder's alone, and shares only the store's objects.

Clawflow sets it when a task begins, and afterwards only reads from it what the task did with git. It works on
the files directly, since a git process for each of these steps would slow every hand-off.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from clawflow.runner.git import files, layout
from clawflow.runner.git.repository import NEVER_WORK
from clawflow.runner.git.store import Store

_MARK = "clawflow-workspace"  # without it, the task has replaced the repository
_IN_PROGRESS = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "index.lock",
)
_COMMIT = re.compile(r"[0-9a-f]{40}")


class TaskRepository:
    def __init__(self, store: Store, path: Path, branch: str) -> None:
        self.directory = path / ".git"
        self.index = self.directory / "index"
        self.branch = f"refs/heads/{branch}"
        self._store, self._path = store, path
        self._index_stamp = 0

    @property
    def exists(self) -> bool:
        return (self.directory / _MARK).exists()

    @property
    def index_was_used(self) -> bool:
        return self.exists and files.stamp(self.index) != self._index_stamp

    def create(self, excludes: Iterable[str]) -> None:
        self._store.make_repository(self._path, self.branch.removeprefix("refs/heads/"))
        self.exclude(excludes)
        (self.directory / _MARK).touch()

    def exclude(self, patterns: Iterable[str]) -> None:
        layout.write(self.directory / "info/exclude", NEVER_WORK + "".join(f"{it}\n" for it in patterns))

    def reset(self, commit: str, index: Path, *, merging: str | None = None) -> None:
        """Put it on its branch at `commit`, with nothing in progress but the merge of `merging`."""
        for name in set(os.listdir(self.directory)).intersection(_IN_PROGRESS):  # noqa: PTH208
            layout.remove(self.directory / name)
        layout.write(self.directory / self.branch, f"{commit}\n")
        layout.write(self.directory / "HEAD", f"ref: {self.branch}\n")
        if merging:
            layout.write(self.directory / "MERGE_HEAD", f"{merging}\n")
        self.index.unlink(missing_ok=True)
        shutil.copy2(index, self.index)
        self._index_stamp = files.stamp(self.index)

    def head(self) -> tuple[str | None, bool]:
        """The commit that is checked out, and whether that is on the folder's own branch."""
        head = _read(self.directory / "HEAD") if self.exists else ""
        if not head.startswith("ref: "):
            return (head if _COMMIT.fullmatch(head) else None), False
        ref = head.removeprefix("ref: ")
        return self._branches().get(ref), ref == self.branch

    def side_work(self) -> dict[str, str]:
        """What names each commit that a branch, a stash or a second worktree holds."""
        if not self.exists:
            return {}
        found = {it: f"the branch {ref.removeprefix('refs/heads/')}" for ref, it in self._branches().items()}
        stashes = _read(self.directory / "logs/refs/stash").splitlines()
        found |= {line[41:81]: "a stash" for line in stashes}
        found |= {_read(it / "HEAD"): f"the worktree {folder}" for folder, it in self.worktrees().items()}
        return {commit: name for commit, name in found.items() if _COMMIT.fullmatch(commit)}

    def worktrees(self) -> dict[Path, Path]:
        """The folders that the task made with `git worktree add`, and the git directory of each."""
        folders = {Path(_read(it / "gitdir")).parent: it for it in self.directory.glob("worktrees/*")}
        return {folder: directory for folder, directory in folders.items() if (folder / ".git").is_file()}

    def is_merging(self) -> bool:
        return (self.directory / "MERGE_HEAD").exists()

    def forget_side_work(self) -> None:
        """Dropped work must not come back by way of a branch, a stash or the reflog."""
        dropped = [ref for ref in self._branches() if ref != f"refs/heads/{self._store.branch}"]
        for name in ("logs", "refs/stash", "worktrees", "ORIG_HEAD", "refs/heads"):
            layout.remove(self.directory / name)
        layout.set_refs(self.directory, {}, dropped=[*dropped, "refs/stash"])

    def _branches(self) -> dict[str, str]:
        packed = re.findall(r"^(\w+) (refs/heads/.+)$", _read(self.directory / "packed-refs"), re.MULTILINE)
        refs = {ref: commit for commit, ref in packed}
        for folder, _, names in os.walk(self.directory / "refs/heads"):
            for file in (Path(folder, name) for name in names if not name.endswith(".lock")):
                refs[file.relative_to(self.directory).as_posix()] = _read(file)
        return {ref: commit for ref, commit in refs.items() if _COMMIT.fullmatch(commit)}


def _read(file: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(file.read_bytes()).strip()
    return ""
