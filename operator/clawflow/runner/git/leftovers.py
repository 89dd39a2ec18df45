"""The uncommitted files that scripts leave in a folder, and which of them a later task may see.

An edit to a tracked file reaches only the tasks downstream of its script. An untracked file stays for all, as in
any shared folder, unless the work of every script that wrote it has been dropped.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawflow.planner.jobs import Inputs
from clawflow.runner.git import files
from clawflow.runner.git.checkout import Changed, Checkout

_MOST_WRITERS = 50  # a file that more scripts have written is everyone's


@dataclass
class Leftovers:
    """A list of writers holds each script that was running when the change was made. Empty means everyone's."""

    stamps: dict[str, int] = field(default_factory=dict)  # of each uncommitted file
    untracked: dict[str, list[str]] = field(default_factory=dict)  # each one's writers
    hidden: list[tuple[str, list[str], str]] = field(default_factory=list)  # path, writers, name in the attic
    edits: list[tuple[str, list[str]]] = field(default_factory=list)  # commits of tracked edits, and writers
    applied: list[str] = field(default_factory=list)  # those of the commits that the folder has
    state: str | None = (
        None  # a commit of the tracked files with all edits, whose parent is the folder's commit
    )

    def holds(self, root: Path, path: str) -> bool:
        """Whether a file is as an earlier script left it."""
        return self.stamps.get(path) == files.stamp(root / path)

    def forget_changed(self, root: Path) -> None:
        """A task whose work is dropped has written these, so they go with that work."""
        self.untracked = {path: it for path, it in self.untracked.items() if self.holds(root, path)}

    def edits_for(self, upstream: Inputs) -> list[str]:
        seen = upstream.scripts() if self.edits else ()
        return [commit for commit, writers in self.edits if not writers or any(it in seen for it in writers)]

    def suit(self, root: Path, upstream: Inputs) -> bool:
        """Whether the folder has just the leftovers that this task may see."""
        if any(_dropped(writers, upstream) for writers in self.untracked.values()):
            return False
        return self.applied == self.edits_for(upstream) and not self._restorable(root, upstream)

    def overlays(self, upstream: Inputs) -> list[str]:
        """The commits whose changes the task is to find uncommitted."""
        wanted = self.edits_for(upstream)
        same, self.applied = wanted == self.applied, wanted
        return [self.state] if same and wanted and self.state else wanted

    def hide(self, root: Path, attic: Path, upstream: Inputs, tracked: Collection[str]) -> None:
        """Move out what is dropped, or in the way of a `tracked` file. A retry may need it again."""
        for path, writers in list(self.untracked.items()):
            if path in tracked or _dropped(writers, upstream):
                del self.untracked[path]
                if os.path.lexists(root / path):
                    attic.mkdir(exist_ok=True)
                    (root / path).rename(attic / (name := os.urandom(8).hex()))
                    files.remove_empty_parents(root, path)
                    self.hidden.append((path, writers, name))

    def restore(self, root: Path, attic: Path, upstream: Inputs) -> None:
        for entry in reversed(self._restorable(root, upstream)):
            path, writers, name = entry
            self.hidden.remove(entry)
            if os.path.lexists(attic / name) and not os.path.lexists(root / path):
                os.renames(attic / name, root / path.removesuffix("/"))
                self.untracked[path] = writers

    async def note(
        self, checkout: Checkout, head: str, changes: Sequence[Changed], writers: Sequence[str] | None
    ) -> None:
        """Take `changes` as all that is uncommitted. What is new in them is by `writers`, if any script ran."""
        stamps = {it.path: files.stamp(checkout.path / it.path) for it in changes}
        written = {
            path for path in stamps.keys() | self.stamps.keys() if stamps.get(path) != self.stamps.get(path)
        }
        edited = not written <= {*self.untracked, *(it.path for it in changes if it.added)}
        known, self.untracked, self.stamps = self.untracked, {}, stamps
        for path in (it.path for it in changes if it.added):
            earlier = known.get(path)
            if writers is None or path not in written or earlier == []:
                self.untracked[path] = earlier or []
            else:
                all_writers = list(dict.fromkeys([*(earlier or []), *writers]))
                self.untracked[path] = all_writers if len(all_writers) <= _MOST_WRITERS else []
        if edited or writers is None:
            await self._note_edits(checkout, head, [it for it in changes if not it.added], writers)

    async def _note_edits(
        self, checkout: Checkout, head: str, tracked: Sequence[Changed], writers: Sequence[str] | None
    ) -> None:
        git, before, self.state = checkout.git, self.state or head, None
        if tracked:
            self.state = await git.commit_tree(await checkout.snapshot(tracked), [head], "Uncommitted edits")
        if writers is not None:
            edit = await git.commit_tree(f"{self.state or head}^{{tree}}", [before], "Uncommitted edits")
            self.edits.append((edit, list(writers)))
            self.applied.append(edit)

    def _restorable(self, root: Path, upstream: Inputs) -> list[tuple[str, list[str], str]]:
        return [it for it in self.hidden if not (_dropped(it[1], upstream) or os.path.lexists(root / it[0]))]


def _dropped(writers: Sequence[str], upstream: Inputs) -> bool:
    return bool(writers) and all(map(upstream.is_dropped, writers))
