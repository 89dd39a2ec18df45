"""Runs git the same way for the publisher and the runner: no hooks, no user settings, one identity."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clawflow import processes
from clawflow.showing import listed

NAME = "Clawflow"
EMAIL = "clawflow@clawflow.invalid"

SETTINGS = {
    "user.name": NAME,
    "user.email": EMAIL,
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "commit.gpgSign": "false",
    # Housekeeping costs a process per commit, and could prune what is waiting to be pushed.
    "gc.auto": "0",
    "maintenance.auto": "false",
    # The journal names commits, so they must outlast a power cut as it does.
    "core.fsync": "committed,reference",
}

_LOCKED = re.compile(r"Unable to create '(.+\.lock)': File exists")
_STALE_SECONDS = 2.0
_OUTPUT_LIMIT = 1 << 30


class GitError(Exception):
    """A git command failed. The message holds what it said."""


@dataclass(frozen=True, slots=True)
class Reply:
    code: int
    out: str
    err: str

    @property
    def complaint(self) -> str:
        """What went wrong, on one line and without git's advice."""
        lines = (line.strip() for line in (self.err or self.out).splitlines())
        kept = (re.sub(r"^(remote: ?|fatal: |error: )+", "", x) for x in lines if not x.startswith("hint:"))
        return " ".join(filter(None, kept))[:1000]


@dataclass(frozen=True)
class Git:
    """One repository, or one worktree of it.

    Both folders are always spelt out: were git to search for them, a task that deleted `.git` would send
    it to whichever repository holds the Run's folder.
    """

    directory: Path
    worktree: Path | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    ours: bool = True  # False for a user's checkout, whose locks are never broken

    async def __call__(self, *args: str | Path, stdin: str | None = None) -> str:
        reply = await self.attempt(*args, stdin=stdin)
        if reply.code:
            raise GitError(f"git {args[0]}: {reply.complaint}")
        return reply.out.removesuffix("\n")

    async def attempt(self, *args: str | Path, stdin: str | None = None) -> Reply:
        """Run git and leave the exit code to the caller."""
        while True:
            try:
                done = await processes.run(
                    ["git", *args],
                    env=self._environment(),
                    cwd=self.worktree or self.directory,
                    stdin=None if stdin is None else os.fsencode(stdin),
                    limit=_OUTPUT_LIMIT,
                )
            except OSError as error:
                raise GitError(f"cannot run git: {error}") from error
            reply = Reply(done.returncode, os.fsdecode(done.stdout), done.stderr.decode(errors="replace"))
            locked = _LOCKED.search(reply.err) if reply.code and self.ours else None
            if not locked or not await self._outwait(Path(locked[1])):
                return reply

    async def paths(self, *args: str | Path) -> list[str]:
        """The items of a command's NUL-separated output."""
        return (await self(*args)).split("\0")[:-1]

    async def create(self, branch: str = "main") -> None:
        """Make the repository, or finish making it, and drop the locks that a crash left."""
        self.directory.mkdir(parents=True, exist_ok=True)
        for lock in self.directory.rglob("*.lock"):
            lock.unlink()
        bare = [] if self.worktree else ["--bare"]
        await self("init", "-q", "--template=", f"--initial-branch={branch}", *bare)
        (self.directory / "info").mkdir(exist_ok=True)

    async def resolve(self, name: str) -> str | None:
        reply = await self.attempt("rev-parse", "-q", "--verify", f"{name}^{{commit}}")
        return reply.out.strip() or None

    async def is_ancestor(self, commit: str, of: str) -> bool:
        return commit == of or (await self.attempt("merge-base", "--is-ancestor", commit, of)).code == 0

    async def commit_tree(self, tree: str, parents: Iterable[str], message: str) -> str:
        flags = [f"-p{parent}" for parent in dict.fromkeys(parents)]
        return await self("commit-tree", tree, *flags, stdin=message + "\n")

    async def read_objects(self, names: Iterable[str]) -> dict[str, bytes]:
        """The content of each object, by its hash. They must exist, and be small enough to hold in memory."""
        wanted = "".join(f"{name}\n" for name in set(names))
        output = os.fsencode(await self("cat-file", "--batch", stdin=wanted)) if wanted else b""
        objects, position = {}, 0
        while position < len(output):
            start = output.index(b"\n", position) + 1
            name, _, size = output[position:start].split()
            objects[name.decode()] = output[start : start + int(size)]
            position = start + int(size) + 1
        return objects

    async def bundle(self, file: Path, refs: Iterable[str], known: Iterable[str]) -> bool:
        """Write what `refs` have beyond the `known` objects to `file`, and say whether there was anything."""
        flags = ("--ignore-missing", "--stdin")
        made = await self.attempt("bundle", "create", "-q", file, *flags, stdin=revision_range(refs, known))
        if made.code and "empty bundle" not in made.err:
            raise GitError(f"git bundle: {made.complaint}")
        return not made.code

    def _environment(self) -> dict[str, str]:
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "GIT_DIR": str(self.directory),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_DEFAULT_REF_FORMAT": "files",
            "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
            **self.env,
        }
        if self.worktree:
            env["GIT_WORK_TREE"] = str(self.worktree)
        settings = {**SETTINGS, **self.settings}
        env["GIT_CONFIG_COUNT"] = str(len(settings))
        for index, (key, value) in enumerate(settings.items()):
            env[f"GIT_CONFIG_KEY_{index}"], env[f"GIT_CONFIG_VALUE_{index}"] = key, value
        return env

    async def _outwait(self, lock: Path) -> bool:
        """Give a live git time to release its lock, and break that of a killed one."""
        # A linked worktree's folder is <repository>/worktrees/<name>, and its branch is in the repository.
        linked = self.directory.parent.name == "worktrees" and self.worktree
        repository = self.directory.parents[1] if linked else self.directory
        if not lock.resolve().is_relative_to(repository.resolve()):
            return False
        with contextlib.suppress(FileNotFoundError):
            if abs(time.time() - lock.stat().st_mtime) > _STALE_SECONDS:
                lock.unlink()
            else:
                await asyncio.sleep(0.1)
        return True


def name_files(files: list[str]) -> str:
    """Paths for a message, which must stay short and printable."""
    return listed([printable(name) for name in files], most=20)


def printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def revision_range(tips: Iterable[str], known: Iterable[str]) -> str:
    """What `tips` have and `known` do not, as input for git's `--stdin`."""
    return "".join(f"{line}\n" for line in (*tips, *(f"^{name}" for name in known)))
