"""Turns the commits that the planner names into the one commit that a task starts from."""

from collections.abc import Sequence

from clawflow.planner.jobs import Undo
from clawflow.publisher.gitcli import Git
from clawflow.publisher.merging import dated, join, merge_preferring

MESSAGE = "Join the tasks' work"
_REMEMBERED_STEPS = 200


class Joiner:
    """It remembers what it has seen, so that a usual hand-off asks git nothing."""

    def __init__(self, git: Git, base: str) -> None:
        self._git = git
        self._base = base
        self._joined: dict[tuple[frozenset[str], tuple[Undo, ...]], str] = {}
        self._below: dict[str, Sequence[str]] = {}  # for a commit, some that it is known to contain

    async def join(self, commits: Sequence[str], undo: Sequence[Undo] = ()) -> str:
        """The same arguments give the same commit for as long as this runner lives. Raises Conflict."""
        key = frozenset(commits), tuple(undo)
        if key not in self._joined:
            merged = await join(self._git, commits or [self._base], MESSAGE)
            self._joined[key] = await self.without(merged, undo)
            self.note(self._joined[key], commits)
        return self._joined[key]

    async def without(self, head: str, undo: Sequence[Undo]) -> str:
        """Take scripts' changes out of `head`. Where later work has changed the same lines, it stays.

        The reverting commit is always the same one, so merging it twice does no harm, and it also takes the
        changes out of any work that is merged in later.
        """
        for commit, start in undo:
            message = f"Undo {commit[:12]}, to run its script again"
            date = await self._git("log", "-1", "--format=%cI", commit)
            revert = await dated(self._git, date).commit_tree(f"{start}^{{tree}}", [commit], message)
            if not await self._git.is_ancestor(revert, head):
                tree = await merge_preferring(self._git, head, revert)
                head = await self._git.commit_tree(tree, [head, revert], message)
        return head

    def note(self, commit: str, contains: Sequence[str]) -> None:
        if others := [other for other in contains if other != commit]:
            self._below[commit] = others

    async def contains(self, tip: str, commit: str) -> bool:
        if commit == self._base:
            return True
        pending = [tip]
        for known in pending:  # it grows as it is read
            if known == commit:
                return True
            if len(pending) < _REMEMBERED_STEPS:
                pending += self._below.get(known, ())
        return await self._git.is_ancestor(commit, tip)
