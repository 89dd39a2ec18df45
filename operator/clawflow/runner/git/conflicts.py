"""Merges commits that conflict in an agent's folder, and accepts the merge only once each conflict is settled."""

import contextlib
from collections.abc import Mapping

from clawflow.api.reasons import Reason
from clawflow.planner.jobs import Inputs
from clawflow.publisher.merging import Conflict, independent, merge_tree
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.git import files
from clawflow.runner.git.committing import Committer
from clawflow.runner.git.folder import GitFolder
from clawflow.runner.git.joining import MESSAGE, Joiner
from clawflow.runner.git.place import Resolve
from clawflow.runner.git.store import Store


class FolderMerger:
    def __init__(self, store: Store, joiner: Joiner, folder: GitFolder, committer: Committer) -> None:
        self._store, self._joiner, self._folder, self._committer = store, joiner, folder, committer

    async def join(self, inputs: Inputs, resolve: Resolve | None) -> str:
        """A task's commits as one. Where they conflict they are merged in the folder, one by one."""
        joiner, commits, undo = self._joiner, inputs.commits(), inputs.undo()
        with contextlib.suppress(Conflict):
            return await joiner.join(commits, undo)
        joined, *others = await independent(self._store.git, commits)
        for other in others:
            try:
                joined = await joiner.join([joined, other])
            except Conflict:
                joined = await self._merge(joined, other, resolve)
        joiner.note(joined, commits)
        return await joiner.without(joined, undo)

    async def _merge(self, ours: str, theirs: str, resolve: Resolve | None) -> str:
        folder = self._folder
        await folder.check_out(ours, None)
        # In the folder, git also follows the repository's own `merge` attributes.
        tree, conflicts = await merge_tree(folder.checkout.git, ours, theirs)
        draft = await self._store.git.commit_tree(tree, [ours, theirs], MESSAGE)
        if conflicts is None:
            return draft
        merge = _OpenMerge(self._store, folder, ours, theirs)
        unsettled, tries, may_retry, laid_out = list(conflicts), 0, True, False
        while resolve and may_retry:
            if not laid_out:
                await folder.check_out(draft, None)
                await merge.lay_out(conflicts)
            folder.clean, tries = False, tries + 1
            may_retry = await resolve(unsettled, tries)
            laid_out = not await merge.was_aborted()
            if not (unsettled := await merge.unsettled() if laid_out else list(conflicts)):
                return await self._commit(draft, [ours, theirs])
        await folder.check_out(ours, None)
        folder.reset_repository()
        who = ", and the agent did not resolve it" if resolve else ""
        raise TaskFailure(Reason.MERGE_CONFLICT, f"upstream work conflicts in {Conflict(unsettled)}{who}")

    async def _commit(self, draft: str, parents: list[str]) -> str:
        """Only what the agent changed in the merged files is held to the repository's rules."""
        folder = self._folder
        self._store.absorb(folder.path)
        folder.reset_repository()
        work = await self._committer.gather(draft, folder.repository.side_work())
        if work.problems:
            raise work.problems[0]
        message = f"{MESSAGE}, resolving conflicts"
        folder.contents.head = await self._store.git.commit_tree(f"{work.tree}^{{tree}}", parents, message)
        return folder.contents.head


class _OpenMerge:
    """To the agent it looks as `git merge` leaves it, so `git status` and `git checkout --theirs` work."""

    def __init__(self, store: Store, folder: GitFolder, ours: str, theirs: str) -> None:
        self._store, self._checkout, self._repository = store, folder.checkout, folder.repository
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
