"""A folder whose tracked files are exactly one commit, with only `setup` and scripts' leftovers on top."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawflow.planner.jobs import Inputs
from clawflow.replacing import write_whole
from clawflow.runner.git import files, setup
from clawflow.runner.git.checkout import Changed, Checkout
from clawflow.runner.git.leftovers import Leftovers
from clawflow.runner.git.setup import RunSetup, SetupRecord
from clawflow.runner.git.state_file import StateFile
from clawflow.runner.git.store import Store
from clawflow.runner.git.task_repository import TaskRepository

# Untracked files by these names are caches, dependencies or local settings, which a fresh clone is not expected
# to have. Any other may be source that the repository ignores by mistake.
_CACHES = re.compile(r"(^|/)(\.[^/]+|__pycache__|node_modules|venv|target|[^/]+\.(egg-info|pyc|log))/?$")


@dataclass
class Contents:
    """What must outlast the runner."""

    head: str | None = None  # the commit; None while the folder is empty or half written
    setup: SetupRecord = field(default_factory=SetupRecord)
    leftovers: Leftovers = field(default_factory=Leftovers)
    scripts: list[str] = field(default_factory=list)  # those run since the leftovers were noted


class GitFolder:
    def __init__(self, store: Store, path: Path, directory: Path, branch: str, inputs: Sequence[str]) -> None:
        """`directory` is where its records go, and `inputs` are the globs of the files that `setup` reads."""
        directory.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.checkout = Checkout(store, path, directory)
        self.repository = TaskRepository(store, path, branch)
        self.contents = Contents()
        self.clean = False  # it is known to hold nothing of a task's that is not in `head`
        self._store, self._inputs = store, inputs
        self._before_check: set[str] = set()
        self._from_checks: set[str] = set()  # the ignored files that checks have left
        self._file, self._attic = StateFile(directory / "contents.jsonl"), directory / "attic"
        if saved := self._file.load():
            self.contents = Contents(
                saved["head"],
                SetupRecord(**saved["setup"]),
                Leftovers(**saved["leftovers"]),
                saved["scripts"],
            )

    @property
    def head(self) -> str | None:
        return self.contents.head

    def is_foreign(self, path: str) -> bool:
        """Whether an uncommitted file is as `setup` or an earlier script left it."""
        return self.contents.setup.owns(self.path, path) or self.contents.leftovers.holds(self.path, path)

    def suits(self, commit: str, upstream: Inputs) -> bool:
        return self.clean and self.head == commit and self.contents.leftovers.suit(self.path, upstream)

    async def check_out(self, commit: str, upstream: Inputs | None, *, forward: bool = False) -> None:
        """Make the folder `commit`. Without `upstream`, it gets no edit of `setup` or a script, as for a merge.

        `forward` says that the commit contains the present one, which spares a search for stray files.
        """
        contents, leftovers, previous = self.contents, self.contents.leftovers, self.head
        searching = not (self.clean and forward) and self.path.is_dir() and any(self.path.iterdir())
        overlays: list[str] = []
        if upstream:
            if leftovers.untracked:
                flags = ("-r", "-z", "--name-only", "--diff-filter=A", "--no-renames")
                added = await self._store.git.paths("diff-tree", *flags, previous or self._store.base, commit)
                leftovers.hide(self.path, self._attic, upstream, set(added))
                self.save()
            overlays = [*filter(None, [contents.setup.edits]), *leftovers.overlays(upstream)]
        else:
            leftovers.applied = []
        self.clean = False
        await self.checkout.write(commit, overlays)
        if searching:
            await self.checkout.clean(lambda path: path in leftovers.untracked or self.is_foreign(path))
        if not self.repository.exists:
            self.repository.create(contents.setup.patterns())
            previous = None
        if await self._submodules_differ(previous, commit, searching):
            await self._store.sync_submodules(self.path, commit)
            if self._store.has_submodules:  # what `setup` built in them is gone
                contents.setup.commit, contents.setup.submodules = None, []
        contents.head = commit
        if contents.setup.edits:
            contents.setup.note_edits(self.path, await self.checkout.changes())
        if upstream:
            leftovers.restore(self.path, self._attic, upstream)
        if leftovers.stamps or leftovers.untracked or leftovers.applied:
            await self.note_leftovers(None)
        self.clean = True
        self.save()

    async def drop_changes(self, upstream: Inputs) -> list[Changed]:
        """Undo whatever has been done since the last commit, and say what that was."""
        assert self.head
        await self.checkout.reset_index(self.head)
        changes = [it for it in await self.checkout.changes() if not self.is_foreign(it.path)]
        if changes or await self._dirty_submodules():
            self.clean = False
            self.contents.leftovers.forget_changed(self.path)
            await self.check_out(self.head, upstream)
        return changes

    async def begin_check(self, *, thorough: bool) -> bool:
        """Says whether the folder has only the commit, what `setup` made, and caches.

        Ignored files that earlier checks have made stay, unless `thorough`.
        """
        contents, self._before_check = self.contents, await self.checkout.untracked()
        extras = self._before_check.difference(contents.setup.untracked)
        for path in extras if thorough else ():
            files.remove(self.path, path)
        unusual = (path for path in extras - self._from_checks if not _CACHES.search(path))
        return not (
            contents.leftovers.applied
            or contents.setup.was_altered(self.path)
            or (any(unusual) and not thorough)
        )

    async def end_check(self, upstream: Inputs) -> bool:
        """Undo what the check did. Says whether the tracked files were still the commit's."""
        dropped = await self.drop_changes(upstream)
        self._from_checks |= await self.checkout.untracked() - self._before_check
        return all(change.added for change in dropped)

    def reset_repository(self) -> None:
        assert self.head
        if not self.repository.exists:
            self.repository.create(self.contents.setup.patterns())
        self.repository.reset(self.head, self.checkout.index)

    async def needs_setup(self) -> bool:
        assert self.head
        return await self.contents.setup.is_stale(self._store.git, self.path, self.head, self._inputs)

    async def set_up(self, run: RunSetup) -> None:
        record, head = self.contents.setup, self.head
        assert head
        await self.checkout.reset_index(head)
        if record.made or record.inside:  # so that `mkdir deps` works the second time too
            for change in await self.checkout.changes():
                if change.added and record.owns(self.path, change.path):
                    files.remove(self.path, change.path)
        record.commit = None
        self.save()
        before = (await self.checkout.untracked()).difference(record.untracked)
        try:
            await run(self.path)
            record.commit, record.untracked = head, sorted(await self.checkout.untracked() - before)
        finally:
            await asyncio.shield(self._note_setup(head))

    async def doubt_setup(self, dropped: str) -> None:
        """A task that changed the inputs of `setup` has probably installed what they ask for, too."""
        record = self.contents.setup
        if record.commit and await setup.differ(self._store.git, record.commit, dropped, self._inputs):
            record.commit = None

    async def note_scripts(self, running: Sequence[str] = ()) -> None:
        """Record what the scripts that commit nothing have left so far. `running` may yet leave more."""
        if scripts := self.contents.scripts:
            await self.note_leftovers(scripts)
            # What they built in a submodule is no later task's doing, any more than what `setup` built.
            self.contents.setup.submodules = await self._store.submodule_problems(
                self.path, self.checkout.git
            )
            self.contents.scripts = list(running)
            self.save()

    async def note_leftovers(self, writers: Sequence[str] | None) -> None:
        """What has changed is by `writers`. With None, the record is merely brought up to date."""
        head, record, leftovers = self.head, self.contents.setup, self.contents.leftovers
        assert head
        await self.checkout.reset_index(head)
        changes = [
            it for it in await self.checkout.changes() if not (it.added and record.owns(self.path, it.path))
        ]
        if changes or leftovers.stamps or leftovers.state:
            await leftovers.note(self.checkout, head, changes, writers)
            self.save()

    async def empty(self) -> None:
        self.contents, self.clean, self.checkout.indexed = Contents(), False, None
        self.save()
        for file in (self.checkout.index, self.checkout.excludes):
            file.unlink(missing_ok=True)
        await asyncio.to_thread(files.empty, self.path)

    def save(self) -> None:
        self._file.save(self.contents)

    async def _note_setup(self, head: str) -> None:
        record, leftovers = self.contents.setup, self.contents.leftovers

        def is_setups(change: Changed) -> bool:
            return change.path in record.edited or not leftovers.holds(self.path, change.path)

        await record.note_changes(self.checkout, head, list(filter(is_setups, await self.checkout.changes())))
        record.submodules = await self._store.submodule_problems(self.path, self.checkout.git)
        write_whole(self.checkout.excludes, "".join(f"{pattern}\n" for pattern in record.ignored))
        self.repository.exclude(record.patterns())
        if record.edited or leftovers.stamps:
            await self.note_leftovers(None)
        self.save()

    async def _dirty_submodules(self) -> bool:
        return (
            await self._store.submodule_problems(self.path, self.checkout.git)
            != self.contents.setup.submodules
        )

    async def _submodules_differ(self, previous: str | None, commit: str, searching: bool) -> bool:
        """They are left alone if they can be, since `setup` may have built something in them."""
        if previous is None:
            return True
        if not self._store.has_submodules:
            return False
        moved = "160000 " in await self._store.git("diff-tree", "-r", previous, commit)
        return moved or (searching and await self._dirty_submodules())
