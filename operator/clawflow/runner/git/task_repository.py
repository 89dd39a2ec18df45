"""The `.git` that a task finds in its folder. It is that folder's alone, and shares only the store's objects.

Clawflow sets it when a task begins, and afterwards only reads from it what the task did with git. It works on
the files directly, since a git process for each of these steps would slow every hand-off.
"""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from clawflow.replacing import link_or_copy
from clawflow.runner.git import layout
from clawflow.runner.git.repository import NEVER_WORK
from clawflow.runner.git.store import Store

_MARK = "clawflow-workspace"  # without it, the task has replaced the repository
_IN_PROGRESS = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_AUTOSTASH",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "index.lock",
)
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")
STASH = "a stash"
_COMMIT = re.compile(r"[0-9a-f]{40}")


class TaskRepository:
    def __init__(self, store: Store, path: Path, branch: str) -> None:
        self.directory = path / ".git"
        self.index = self.directory / "index"
        self.branch = f"refs/heads/{branch}"
        self._store, self._path = store, path
        self._given_index: tuple[int, int] | None = None

    @property
    def exists(self) -> bool:
        return (self.directory / _MARK).exists()

    @property
    def index_was_used(self) -> bool:
        return self.exists and self._identify_index() != self._given_index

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
        if _read(self.directory / "HEAD") != f"ref: {self.branch}":
            layout.write(self.directory / "HEAD", f"ref: {self.branch}\n")
        if merging:
            layout.write(self.directory / "MERGE_HEAD", f"{merging}\n")
        self.index.unlink(missing_ok=True)
        link_or_copy(index, self.index)  # git replaces an index, and never writes into one
        self._given_index = self._identify_index()

    def head(self) -> tuple[str | None, bool]:
        """The commit that is checked out, and whether that is on the folder's own branch."""
        head = _read(self.directory / "HEAD") if self.exists else ""
        if not head.startswith("ref: "):
            return (head if _COMMIT.fullmatch(head) else None), False
        ref = head.removeprefix("ref: ")
        return self._branches().get(ref), ref == self.branch

    def side_work(self) -> dict[str, str]:
        """What names each commit that a branch, a stash, a second worktree or only the reflog holds."""
        if not self.exists:
            return {}
        present = os.listdir(self.directory)  # noqa: PTH208
        found = {it: f"the branch {ref.removeprefix('refs/heads/')}" for ref, it in self._branches().items()}
        stashes = _read(self.directory / "logs/refs/stash").splitlines()
        found |= {line[41:81]: STASH for line in stashes}
        found |= {
            _read(self.directory / name): STASH for name in _AUTOSTASHES if name.partition("/")[0] in present
        }
        left = re.findall(r"\tcheckout: moving from ([0-9a-f]{40}) to ", _read(self.directory / "logs/HEAD"))
        how = "which `git reflog expire --expire=now HEAD` deletes"
        found = {commit: f"the detached commit {commit[:12]}, {how}," for commit in left} | found
        found |= {_read(it / "HEAD"): f"the worktree {folder}" for folder, it in self.worktrees().items()}
        return {commit: name for commit, name in found.items() if _COMMIT.fullmatch(commit)}

    def worktrees(self) -> dict[Path, Path]:
        """The folders that the task made with `git worktree add`, and the git directory of each."""
        if not (self.directory / "worktrees").exists():
            return {}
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

    def _identify_index(self) -> tuple[int, int] | None:
        with contextlib.suppress(OSError):
            found = self.index.stat()
            return found.st_ino, found.st_mtime_ns
        return None

    def _branches(self) -> dict[str, str]:
        packed = re.findall(r"^(\w+) (refs/heads/.+)$", _read(self.directory / "packed-refs"), re.MULTILINE)
        refs = {ref: commit for commit, ref in packed}
        root = f"{self.directory}/"
        for folder, _, names in os.walk(f"{root}refs/heads"):
            for file in (f"{folder}/{name}" for name in names if not name.endswith(".lock")):
                refs[file.removeprefix(root)] = _read(file)
        return {ref: commit for ref, commit in refs.items() if _COMMIT.fullmatch(commit)}


def _read(path: Path | str) -> str:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123 - it may be text
        return os.fsdecode(file.read()).strip()
    return ""
