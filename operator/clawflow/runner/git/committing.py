"""Makes a commit of what a task did in its folder, and names whatever that commit cannot hold."""

import asyncio
import os
import re
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from clawflow.api.reasons import Reason
from clawflow.api.repo import Repo
from clawflow.publisher import policy
from clawflow.publisher.gitcli import Git, name_files
from clawflow.publisher.merging import merge_preferring, merge_tree
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.git import files, layout
from clawflow.runner.git.checkout import Changed
from clawflow.runner.git.folder import GitFolder
from clawflow.runner.git.leaks import Guard
from clawflow.runner.git.store import Store
from clawflow.runner.git.task_repository import STASH


class Refused(TaskFailure):
    """The work cannot be committed as it is. An agent is given the message, and can mend that."""


@dataclass
class Gathered:
    """A task's work, less what may never be pushed."""

    tree: str  # unless `is_new`, the commit that has it
    parents: list[str]
    is_new: bool = False  # files have changed since the folder's last commit
    problems: list[Refused] = field(default_factory=list)
    stranded: list[str] = field(default_factory=list)  # commits of its own that the tree does not take in


class Committer:
    def __init__(self, store: Store, repo: Repo, guard: Guard, folder: GitFolder) -> None:
        self._store, self._repo, self._guard, self._folder = store, repo, guard, folder
        self._checkout, self._repository = folder.checkout, folder.repository

    async def gather(self, start: str, known: Collection[str]) -> Gathered:
        """All that has changed since `start`, of which the folder's last commit may have a part already.

        `known` holds the side branches and stashes that were there before the task.
        """
        checkout, last, is_foreign = self._checkout, self._folder.head, self._folder.is_foreign
        assert last
        work = Gathered(last, [start])
        self._store.absorb(checkout.path)
        await checkout.reset_index(last)
        changes = await self._with_staged(await checkout.changes(), last, work)
        changes = await self._without_repositories([it for it in changes if not is_foreign(it.path)])
        changes = await self._within_policy([it for it in changes if not is_foreign(it.path)], start, work)
        if changes:
            await checkout.stage(changes)
            if leak := await self._guard.withhold(checkout.git, last):
                advice = "Take the value out, and read it from the environment where it is needed"
                work.problems.insert(0, Refused(leak.reason, f"{leak.message}. {advice}"))
            work.tree = checkout.indexed = await checkout.git("write-tree")
            work.is_new = True
        head, on_branch = self._repository.head()
        if head and head != start and await self._store.git.resolve(head):
            await self._add_own_commits(work, start, head, on_branch)
        side_work = {
            it: name for it, name in self._repository.side_work().items() if it not in (start, head, *known)
        }
        await self._find_stranded(work, side_work)
        for problem in await self._store.submodule_problems(checkout.path, checkout.git):
            if problem not in self._folder.contents.setup.submodules:
                work.problems.append(_refused(problem))
        return work

    async def commit(self, work: Gathered, start: str, last: str, message: str) -> str:
        """One commit for the whole task, in place of the `last` one that it made."""
        if not work.is_new and last != start:
            return last
        # Usually this is the task's first commit and git has said that files changed, so nothing is compared.
        is_usual = work.is_new and work.parents == [last] and not work.problems
        if not is_usual and len(work.parents) == 1 and await self.same_files(work.tree, work.parents[0]):
            return work.parents[0]
        git, text = self._store.git, message.replace("\0", "").strip() or "Update files"
        tree = work.tree if work.is_new else await git("rev-parse", f"{work.tree}^{{tree}}")
        return await asyncio.to_thread(layout.write_commit, git.directory, tree, work.parents, text)

    async def may_push(self, commit: str, start: str) -> bool:
        """Whether the commits that a task made by itself hold no Secret, and keep to the repository's rules."""
        git = self._store.git
        if await self._guard.in_commits(git, commit, start):
            return False
        return not await policy.history_violations(git, self._repo, [commit], [start])

    async def same_files(self, first: str, second: str) -> bool:
        return (
            first == second
            or len(
                set((await self._store.git("rev-parse", f"{first}^{{tree}}", f"{second}^{{tree}}")).split())
            )
            == 1
        )

    async def _with_staged(self, changes: list[Changed], last: str, work: Gathered) -> list[Changed]:
        """Add what only the task's own index tells: `git add --force`, `git rm --cached` and `--renormalize`."""
        checkout = self._checkout
        if not self._repository.index_was_used:
            return changes
        staged = await checkout.staged_in(self._repository.index, last)
        found = {it.path.removesuffix("/"): it for it in changes}
        if marked := [
            it for it in staged if staged[it] == "U" and files.has_conflict_markers(checkout.path / it)
        ]:
            work.problems.append(_refused(f"a merge or rebase has left conflicts in {name_files(marked)}"))
        renormalized = any(path.endswith(".gitattributes") for path in found)
        present = {it: letter for it, letter in staged.items() if (checkout.path / it).is_file()}
        for path, letter in present.items():
            if letter == "A" or (letter == "M" and renormalized):
                found.setdefault(path, Changed(path, added=letter == "A"))
        if untracked := "".join(f"{path}\0" for path, letter in present.items() if letter == "D"):
            ignored = await checkout.git.attempt(
                "check-ignore", "-z", "--no-index", "--stdin", stdin=untracked
            )
            found |= {path: Changed(path, deleted=True) for path in ignored.out.split("\0")[:-1]}
        return list(found.values())

    async def _without_repositories(self, changes: list[Changed]) -> list[Changed]:
        """A nested repository counts as its files, unless `.gitmodules` names it."""
        checkout = self._checkout
        if not (nested := {it.path for it in changes if it.path.endswith("/")}):
            return changes
        declared = await checkout.git.attempt("config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
        nested -= {entry.partition("\n")[2] + "/" for entry in declared.out.split("\0")}
        worktrees = {folder.resolve() for folder in self._repository.worktrees()}
        plain = [path for path in nested if (checkout.path / path).resolve() not in worktrees]
        return [it for it in changes if it.path not in nested] + await checkout.files_in(plain)

    async def _within_policy(self, changes: list[Changed], start: str, work: Gathered) -> list[Changed]:
        sizes = {it.path: self._size(it) for it in changes}
        if large := "".join(
            f"{path}\0" for path, size in sizes.items() if size > self._repo.limits.file_size
        ):
            filters = await self._checkout.git("check-attr", "-z", "--stdin", "filter", stdin=large)
            sizes |= dict.fromkeys(
                re.findall("([^\0]*)\0filter\0lfs\0", filters) if self._repo.lfs else (), 0
            )
        judged = {it.path: policy.Change(it.path, it.added, sizes[it.path]) for it in changes}
        if changes and work.tree != start:  # what an earlier try added goes into the same commit
            flags = ("-r", "-z", "--name-only", "--diff-filter=A", "--no-renames")
            for path in await self._store.git.paths("diff-tree", *flags, start, work.tree):
                judged[path] = policy.Change(path, (self._checkout.path / path).exists(), sizes.get(path, 0))
        found = policy.violations(self._repo, judged.values())
        work.problems += [_refused(violation.message) for violation in found]
        refused = {path for violation in found for path in violation.paths}
        return [it for it in changes if it.path not in refused]

    def _size(self, change: Changed) -> int:
        try:
            found = os.lstat(self._checkout.path / change.path)
        except OSError:
            return 0
        return found.st_size if stat.S_ISREG(found.st_mode) and not change.deleted else 0

    async def _add_own_commits(self, work: Gathered, start: str, head: str, on_branch: bool) -> None:
        """The task's own commits stay in history if they may be pushed. Its files count either way."""
        git, checkout = self._store.git, self._checkout
        descends = await git.is_ancestor(start, head)
        if not (descends or on_branch) and not (await git.attempt("merge-base", start, head)).code:
            # It began a branch from an older commit, and so never meant to remove what its upstream did.
            there = await git.commit_tree(f"{work.tree}^{{tree}}", [head], "Work on another branch")
            work.tree, work.is_new = await merge_preferring(git, there, start), True
            if not work.problems:
                await checkout.write(work.tree)
        if not await git.is_ancestor(head, start) and await self.may_push(head, start):
            work.parents = [head] if descends else [start, head]

    async def _find_stranded(self, work: Gathered, side_work: dict[str, str]) -> None:
        git, places = self._store.git, []
        for folder, directory in self._repository.worktrees().items():
            if (await Git(directory, folder, ours=False).attempt("status", "--porcelain")).out:
                places.append(f"the worktree {folder}")
        if side_work := {it: name for it, name in side_work.items() if it != self._store.base}:
            tree = await git("rev-parse", f"{work.tree}^{{tree}}")
            parents: Sequence[str] = [*work.parents, *filter(None, self._repository.head()[:1])]
            ours = await git.commit_tree(tree, parents, "The task's work")
            for commit, name in side_work.items():
                # A stash keeps its untracked files in a third parent.
                parts = [
                    commit,
                    *filter(None, [await git.resolve(f"{commit}^3") if name == STASH else None]),
                ]
                if any([await merge_tree(git, ours, part) != (tree, None) for part in parts]):
                    work.stranded.append(commit)
                    places.append(name)
        if places:
            where = name_files(list(dict.fromkeys(places)))
            work.problems.append(
                _refused(f"{where} holds changes that this folder lacks: bring them in, or delete it")
            )


def _refused(message: str) -> Refused:
    return Refused(Reason.WORK_REFUSED, message)
