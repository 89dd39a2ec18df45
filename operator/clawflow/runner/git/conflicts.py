"""Lays a merge with conflicts out in an agent's folder, and tells which of them the agent has not settled."""

from collections.abc import Mapping

from clawflow.runner.git import files
from clawflow.runner.git.checkout import Checkout
from clawflow.runner.git.store import Store
from clawflow.runner.git.task_repository import TaskRepository


class OpenMerge:
    """To the agent it looks as `git merge` leaves it, so `git status` and `git checkout --theirs` work."""

    def __init__(
        self, store: Store, checkout: Checkout, repository: TaskRepository, ours: str, theirs: str
    ) -> None:
        self._store, self._checkout, self._repository = store, checkout, repository
        self._ours, self._theirs = ours, theirs
        self._stamps: dict[str, int] = {}

    async def lay_out(self, conflicts: Mapping[str, Mapping[str, str]]) -> None:
        """The folder has the merged files already. `conflicts` gives each path's "mode blob" by stage."""
        self._repository.reset(self._ours, self._checkout.index, merging=self._theirs)
        entries = "".join(f"0 {'0' * 40}\t{path}\0" for path in conflicts)
        entries += "".join(
            f"{blob} {stage}\t{path}\0" for path in conflicts for stage, blob in conflicts[path].items()
        )
        git = self._store.git_in(self._checkout.path, self._repository.index)
        await git("update-index", "-z", "--index-info", stdin=entries)
        self._stamps = {path: files.stamp(self._checkout.path / path) for path in conflicts}

    async def was_aborted(self) -> bool:
        """A stash also ends a merge, so the files have the last word."""
        if self._repository.is_merging():
            return False
        git, checkout = self._store.git, self._checkout
        self._store.absorb(checkout.path)
        head, _ = self._repository.head()
        if head and await git.is_ancestor(self._theirs, head):
            return False
        merged = await checkout.git("write-tree")
        present = await checkout.snapshot([it for it in await checkout.changes() if not it.added])
        due, changed = [
            set(await git.paths("diff-tree", "-r", "-z", "--name-only", self._ours, it))
            for it in (merged, present)
        ]
        return not changed >= due.union(self._stamps)

    async def unsettled(self) -> list[str]:
        """A conflict with no markers, as in a binary or a deleted file, is settled by writing or staging it."""
        root = self._checkout.path
        staged = await self._checkout.staged_in(self._repository.index, self._ours)
        return [
            path
            for path, stamp in self._stamps.items()
            if files.has_conflict_markers(root / path)
            or (staged.get(path) == "U" and files.stamp(root / path) == stamp)
        ]
