"""One Git worktree and its branch: merging commits in, and committing what a task did.

The usual hand-off costs three git processes: `add` and `commit` after one task, and `merge` before the
next. What else it needs is read from git's files, and each unusual case has a slower path of its own.
"""

import os
import shutil
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from clawflow.publisher.gitcli import Git, GitError
from clawflow.publisher.merging import Conflict, independent, merge_preferring
from clawflow.replacing import write_whole
from clawflow.runner.git import files
from clawflow.runner.git.leaks import Guard, Leak

Resolve = Callable[[list[str]], Awaitable[object]]

_UNFINISHED = ("rebase-merge", "rebase-apply", "sequencer")


class _Record(BaseModel):
    """What must outlast the runner. Paths are escaped, as they need not be Unicode."""

    branch: str
    setup_edits: str | None = None  # a snapshot of what `setup` did to tracked files
    as_setup_left: dict[bytes, str] = {}  # those files' fingerprints
    parked: str | None = None  # a snapshot of uncommitted files, while they make way for a merge

    model_config = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


class Checkout:
    def __init__(self, repository: Git, path: Path, directory: Path, guard: Guard) -> None:
        self.path = path
        self._guard = guard
        self._common = repository.directory
        self._ignored = directory / "clawflow-ignored"
        self._file = directory / "clawflow.json"
        self.git = replace(repository, directory=directory, worktree=path)
        self._contained: set[str] = set()  # known ancestors of the head, which need no merge
        if self._file.exists():
            self._record = _Record.model_validate_json(self._file.read_text())
        else:
            self._record = _Record(branch=self._checked_out())
            self._save()

    async def head(self) -> str:
        try:
            return (self._common / self._record.branch).read_text().strip()
        except FileNotFoundError:  # a task has packed the refs
            return await self.git("rev-parse", "--verify", self._record.branch)

    def contains(self, commits: Sequence[str]) -> bool:
        """Whether they are known, without asking git, to be merged."""
        return bool(self._contained) and self._contained.issuperset(commits)

    async def ignore(self, patterns: Sequence[str]) -> None:
        """Keep untracked files out of commits, including those that the agent makes itself."""
        known = os.fsdecode(self._ignored.read_bytes()).split("\n") if self._ignored.exists() else []
        if new := sorted(set(patterns) - set(known)):
            if not known:
                await self.git("config", "--worktree", "core.excludesFile", self._ignored)
            write_whole(self._ignored, "\n".join([*known, *new]))

    async def disown_changes(self) -> None:
        """Whatever is in the folder now was made by `setup`, and is nobody's work."""
        await self.ignore(await files.untracked_patterns(self.git))
        if edited := await files.uncommitted(self.git):
            self._record.setup_edits = await self._snapshot_commit()
            self._note_setup_edits(edited)

    async def refuse_stray_secrets(self, base: str, *clean: str) -> None:
        """For commits that were made here outside any task's claim, and so were never looked at. Raises Leak."""
        if await self.head() in (base, *clean):
            return
        if names := await self._guard.in_commits(self.git, "HEAD", base, *clean):
            raise Leak(
                f"an earlier script made a commit of its own that holds {names}, so none can build on it"
            )

    async def merge(self, commits: Sequence[str], resolve: Resolve | None = None) -> bool:
        """Merge each commit that the branch lacks, and say whether that took `resolve`. Raises Conflict."""
        await self._recover()
        self._contained.add(await self.head())
        needed = [commit for commit in commits if commit not in self._contained]
        resolved = [await self._merge_one(commit, resolve) for commit in await independent(self.git, needed)]
        self._contained.update(needed)
        await self._unpark()
        return any(resolved)

    async def commit(self, message: str, start: str, only: Collection[str] | None = None) -> str:
        """Commit the files (or `only` those) on top of `start` and any commits that the task made. Raises Leak."""
        moved = await self._own_commits(start) != start
        if moved:
            await files.flatten_repositories(self.git, start, only)
        if only is None or only:
            await files.stage(self.git, only=only, without=self._untouched_since_setup())
        if leak := await self._guard.withhold(self.git, start):
            raise leak
        await files.commit_staged(self.git, message)
        head = await self.head()
        if moved and not await self.git.is_ancestor(start, head):
            # The task rewrote history. Its files stand, but later merges need the commits that it dropped.
            head = await self.git.commit_tree(f"{head}^{{tree}}", [start, head], "Keep the earlier history")
            await self.git("reset", "-q", "--soft", head)
        self._contained.update((start, head))
        return head

    async def leftovers(self, start: str, only: Collection[str] | None = None) -> tuple[str, str] | None:
        """The tree and parent for a commit of all that was done since `start`, if anything was."""
        head = await self._own_commits(start)
        with files.spare_index(self.git) as spare:
            if only is None or only:
                await files.stage(spare, only=only, without=self._untouched_since_setup())
            await self._guard.withhold(spare, start)
            tree = await spare("write-tree")
        unchanged = head == start and tree == await self.git("rev-parse", f"{start}^{{tree}}")
        return None if unchanged else (tree, head)

    async def restart_from(self, commit: str) -> None:
        """Drop every commit and edit since `commit`, but not what `setup` did."""
        await self._return_to_branch()
        await files.reset(self.git, commit)
        self._contained.clear()
        self._record.parked = None
        if self._record.setup_edits:
            await files.reapply(self.git, self._record.setup_edits)
            self._note_setup_edits(await files.uncommitted(self.git))
        self._save()

    async def is_all_committed(self) -> bool:
        return set(await files.uncommitted(self.git)) <= set(self._untouched_since_setup())

    async def refill(self) -> None:
        """Check the branch out afresh, as it was before `setup`."""
        self._record.setup_edits, self._record.as_setup_left = None, {}
        await self.restart_from(await self.head())

    async def switch_to(self, commit: str) -> None:
        """Drop every commit since `commit`, and keep uncommitted files."""
        await self._park()
        if self._record.parked:
            # As a child of the new head, the snapshot brings back its own changes and no dropped commit's.
            base = await self.git.commit_tree(f"{commit}^{{tree}}", [f"{self._record.parked}^"], "Switch")
            tree = await merge_preferring(self.git, base, self._record.parked)
            self._record.parked = await self.git.commit_tree(tree, [commit], "Uncommitted files")
            self._save()
        await self.git("reset", "-q", "--hard", commit)
        self._contained.clear()

    async def _own_commits(self, start: str) -> str:
        """The head, with those commits that the task made by itself and that can be kept."""
        await self._return_to_branch()
        if await self.head() != start:
            await self._guard.undo_commits(self.git, start)
        return await self.head()

    async def _merge_one(self, commit: str, resolve: Resolve | None) -> bool:
        command = ("merge", "-q", "--ff", "--no-stat", "--no-edit", "-m", "Merge upstream work", commit)
        reply = await self.git.attempt(*command)
        if reply.code and not self._merging() and await self._park():
            reply = await self.git.attempt(*command)
        if not reply.code:
            return False
        if not self._merging():
            raise GitError(f"git merge: {reply.complaint}")
        before = await self.head()
        conflicts = await self.git.paths("diff", "-z", "--name-only", "--diff-filter=U")
        if resolve:
            await resolve(conflicts)
            marked = [name for name in conflicts if files.has_conflict_markers(self.path / name)]
            if not marked and (self._merging() or await self.git.is_ancestor(commit, "HEAD")):
                await self.commit("Merge upstream work, resolving conflicts", before)
                return True
            conflicts = marked or conflicts
            if not self._merging():
                await self.restart_from(before)
        await self._recover()
        await self._unpark()
        raise Conflict(conflicts)

    async def _recover(self) -> None:
        """Undo a merge that was left half done."""
        await self._return_to_branch()
        if self._merging() and (await self.git.attempt("merge", "--abort")).code:
            await self.git("reset", "-q", "--hard")

    async def _return_to_branch(self) -> None:
        """Bring the worktree back, with the task's work, from wherever the task took it."""
        self._mend_link()
        branch = self._record.branch
        if self._checked_out() == branch:
            return
        for name in _UNFINISHED:
            shutil.rmtree(self.git.directory / name, ignore_errors=True)
        await files.stage(self.git, without=self._untouched_since_setup())
        there, tip = await self.git.resolve("HEAD"), await self.git.resolve(branch)
        tree = await self.git("write-tree")
        if tip and there and not await self.git.is_ancestor(tip, there):
            work = await self.git.commit_tree(tree, [there], "Uncommitted files")
            await self.git("read-tree", "--reset", "-u", await merge_preferring(self.git, work, tip))
            joined = await merge_preferring(self.git, there, tip)
            there = await self.git.commit_tree(joined, [tip, there], "Merge work from another branch")
        if there:
            await self.git("update-ref", branch, there)
        await self.git("symbolic-ref", "HEAD", branch)

    def _mend_link(self) -> None:
        link = self.path / ".git"
        if not link.is_file():
            shutil.rmtree(link, ignore_errors=True)
            self.path.mkdir(parents=True, exist_ok=True)
            link.write_text(f"gitdir: {self.git.directory}\n")

    async def _park(self) -> bool:
        """Take uncommitted files out of a merge's way. Says whether there were any."""
        if not await files.uncommitted(self.git):
            return False
        if not self._record.parked:  # else a crash came while they were being moved
            self._record.as_setup_left = {os.fsencode(name): "" for name in self._untouched_since_setup()}
            self._record.parked = await self._snapshot_commit()
            self._save()
        await files.stage(self.git)
        await self.git("reset", "-q", "--hard")
        return True

    async def _unpark(self) -> None:
        if self._record.parked:
            await files.reapply(self.git, self._record.parked)
            self._record.parked = None
            self._note_setup_edits([os.fsdecode(name) for name in self._record.as_setup_left])

    async def _snapshot_commit(self) -> str:
        return await self.git.commit_tree(await files.snapshot(self.git), ["HEAD"], "Uncommitted files")

    def _note_setup_edits(self, names: list[str]) -> None:
        self._record.as_setup_left = {
            os.fsencode(name): files.fingerprint(self.path / name) for name in names
        }
        self._save()

    def _untouched_since_setup(self) -> list[str]:
        left = {os.fsdecode(name): print_ for name, print_ in self._record.as_setup_left.items()}
        return [name for name, print_ in left.items() if files.fingerprint(self.path / name) == print_]

    def _checked_out(self) -> str:
        return (self.git.directory / "HEAD").read_text().strip().removeprefix("ref: ")

    def _merging(self) -> bool:
        return (self.git.directory / "MERGE_HEAD").exists()

    def _save(self) -> None:
        write_whole(self._file, self._record.model_dump_json(), durable=True)
