"""Takes scripts in turn in one folder. Many may run in it at once, but its files change only when none does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from clawflow.runner.git.place import Folder, Visitor
from clawflow.runner.git.worktree import Worktree


class ScriptFolder:
    def __init__(self, place: Folder) -> None:
        self.place = place
        self._door = asyncio.Lock()  # first come, first served, so no script is starved
        self._running: list[str] = []
        self._empty = asyncio.Event()
        self._empty.set()

    @contextlib.asynccontextmanager
    async def sharing(self, visitor: Visitor) -> AsyncIterator[None]:
        """For a script that commits nothing."""
        async with self._door:
            if not await self.place.suits(visitor, list(self._running)):
                await self._empty.wait()
                await self.place.admit(visitor)
            self.place.note_script(visitor.task)
            self._running.append(visitor.task)
            self._empty.clear()
        try:
            yield
        finally:
            self._running.remove(visitor.task)
            if not self._running:
                self._empty.set()

    @contextlib.asynccontextmanager
    async def alone(self, visitor: Visitor) -> AsyncIterator[None]:
        """For a script that commits, so that every edit is its own."""
        if not isinstance(self.place, Worktree):
            async with self.sharing(visitor):
                yield
            return
        async with self._door:
            await self._empty.wait()
            await self.place.begin(visitor)
            yield
