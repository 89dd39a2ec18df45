"""What a task needs of the place where it works. In a Run with no repository that is a plain folder."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from clawflow.planner.jobs import Inputs
from clawflow.runner.git.setup import RunSetup

# Has an agent settle the conflicts in these files. It takes the number of the try, and says whether another is allowed.
Resolve = Callable[[list[str], int], Awaitable[bool]]


@dataclass(frozen=True)
class Visitor:
    """A task, as a folder needs to know it."""

    task: str
    upstream: Inputs
    setup: RunSetup | None = None


@dataclass
class Checked:
    """`tree` is set after the check, unless its outcome may rest on files that are not in that tree."""

    tree: str | None = None


class Folder:
    """Nothing is merged or committed here. `worktree.Worktree` does that for a Run with a repository."""

    start: str | None = None
    changed = True  # whether the present task has changed files, which without Git must be assumed

    def __init__(self, path: Path, directory: Path) -> None:
        self.path = path
        self._directory = directory
        self._lock = asyncio.Lock()

    async def warm(self) -> None:
        """Do ahead what the first task here would otherwise wait for."""
        self.path.mkdir(parents=True, exist_ok=True)

    async def begin(self, visitor: Visitor, resolve: Resolve | None = None, *, keep: bool = True) -> None:
        """Make this the task's folder. With `keep=False`, nothing that it does there reaches another task."""
        await self.admit(visitor)

    async def admit(self, visitor: Visitor) -> None:
        """Make the folder ready for a script that commits nothing."""
        async with self._lock:
            await self.warm()
            done = self._directory / "set-up"
            if visitor.setup and not done.exists():
                await visitor.setup(self.path)
                done.parent.mkdir(parents=True, exist_ok=True)
                done.touch()

    async def suits(self, visitor: Visitor, running: list[str]) -> bool:
        """Whether `admit` would change nothing, so that the script can join those that are `running`."""
        return self.path.is_dir() and (not visitor.setup or (self._directory / "set-up").exists())

    def note_script(self, task: str) -> None:
        """A script that commits nothing is about to run here."""

    async def commit(self, message: str) -> str | None:
        """Commit the task's work. Returns the head, unless it is what the Run started from. Raises Refused."""
        return None

    @contextlib.asynccontextmanager
    async def checking(self, visitor: Visitor) -> AsyncIterator[Checked]:
        """Set up for the last commit, and afterwards undo what the check did."""
        yield Checked()

    def finish(self) -> None:
        """The last commit has passed the task's own gates."""

    def take_rewound(self) -> bool:
        """Whether work has been taken out of the folder since this was last asked."""
        return False
