"""Where one agent, or the scripts, work; and which task the files there belong to.

Each task begins from exactly the commits that the planner names. Its changes stay in the folder until another
task begins there. Then they are in its commit, or else on a `failed/` branch from which a retry goes on.
"""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from clawflow.api.repo import Repo
from clawflow.publisher.merging import Conflict, merge_preferring
from clawflow.runner.git.committing import Committer, Gathered, Refused
from clawflow.runner.git.conflicts import FolderMerger
from clawflow.runner.git.failures import as_task_failure
from clawflow.runner.git.folder import GitFolder
from clawflow.runner.git.joining import Joiner
from clawflow.runner.git.leaks import Guard
from clawflow.runner.git.place import Checked, Folder, Resolve, Visitor
from clawflow.runner.git.pusher import Pusher, branch_name
from clawflow.runner.git.state_file import StateFile
from clawflow.runner.git.store import Store


@dataclass(frozen=True)
class Shared:
    """What the worktrees of one repository have in common."""

    repo: Repo
    store: Store
    joiner: Joiner
    pusher: Pusher
    guard: Guard
    setup_inputs: tuple[str, ...]


@dataclass
class Claim:
    """The task whose changes are in a worktree."""

    task: str
    start: str  # the commit that it began from
    keep: bool  # else whatever it does is dropped
    resolved: bool = False  # it settled conflicts to get to `start`
    known: list[str] = field(default_factory=list)  # the side branches and stashes that were there before it
    checking: bool = False  # what is uncommitted now is a check's doing
    finished: bool = False


@dataclass
class Tenancy:
    """What must outlast the runner."""

    claim: Claim | None = None
    unfinished: dict[str, str] = field(default_factory=dict)  # by task, a commit for its retry
    published: str | None = None  # the task whose commit is on the worktree's branch
    rewound: bool = False  # work has been taken out, and the agent has not been told


class Worktree(Folder):
    def __init__(self, shared: Shared, path: Path, directory: Path, branch: str) -> None:
        super().__init__(path, directory)
        store = shared.store
        self.folder = GitFolder(store, path, directory, f"clawflow/{branch}", shared.setup_inputs)
        self.tenancy = Tenancy()
        self._committer = Committer(store, shared.repo, shared.guard, self.folder)
        self._merger = FolderMerger(store, shared.joiner, self.folder, self._committer)
        self._shared, self._git, self._branch = shared, store.git, branch
        self._file = StateFile(directory / "tenancy.jsonl")
        if saved := self._file.load():
            self.tenancy = Tenancy(**saved | {"claim": saved["claim"] and Claim(**saved["claim"])})

    @property
    def claim(self) -> Claim | None:
        return self.tenancy.claim

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._lock:
            with as_task_failure():
                yield

    async def warm(self) -> None:
        async with self._alone():
            if self.folder.head is None:
                await self.folder.check_out(self._shared.store.base, None)
                self.folder.reset_repository()

    async def begin(self, visitor: Visitor, resolve: Resolve | None = None, *, keep: bool = True) -> None:
        async with self._alone():
            claim = self.claim
            if not (claim and keep and await self._goes_on(claim, visitor)):
                claim = await self._claim_for(visitor, resolve, keep)
            elif claim.checking:
                await self.folder.drop_changes(visitor.upstream)
            self.folder.clean = claim.checking = claim.finished = False
            self.start, self.changed = claim.start, claim.resolved or self.folder.head != claim.start
            self.save()

    async def admit(self, visitor: Visitor) -> None:
        async with self._alone():
            previous, had_claim = self.folder.head, self.claim is not None
            await self._evict(visitor)
            self.save()
            commit = await self._merger.join(visitor.upstream, None)
            await self._move_to(commit, previous, visitor)
            # From one script to the next, what they do with git lasts as their files do.
            if had_claim or commit != previous or not self.folder.repository.index.exists():
                self.folder.reset_repository()
            await self._set_up(visitor)

    async def suits(self, visitor: Visitor, running: list[str]) -> bool:
        async with self._alone():
            await self.folder.note_scripts(running)
            with contextlib.suppress(Conflict):
                commit = await self._shared.joiner.join(visitor.upstream.commits(), visitor.upstream.undo())
                set_up = not visitor.setup or self.folder.contents.setup.commit is not None
                return not self.claim and set_up and self.folder.suits(commit, visitor.upstream)
        return False

    def note_script(self, task: str) -> None:
        self.folder.contents.scripts.append(task)
        self.folder.save()

    async def commit(self, message: str) -> str | None:
        claim, folder = self.claim, self.folder
        assert claim
        async with self._alone():
            folder.clean = False
            work = await self._committer.gather(claim.start, claim.known)
            if work.problems:
                raise Refused(work.problems[0].reason, "; ".join(it.message for it in work.problems))
            head = await self._committer.commit(work, claim.start, str(folder.head), message)
            folder.contents.head = folder.checkout.indexed = head
            folder.clean, self.changed = True, claim.resolved or head != claim.start
            self._shared.joiner.note(head, [claim.start])
            if folder.contents.leftovers.stamps:
                await folder.note_leftovers(None)
            folder.save()
        return None if head == self._shared.store.base else head

    @contextlib.asynccontextmanager
    async def checking(self, visitor: Visitor) -> AsyncIterator[Checked]:
        claim, folder, checked, is_faithful = self.claim, self.folder, Checked(), False
        assert claim
        claim.checking = True
        self.save()
        try:
            async with self._alone():
                # The folder in which the result is checked keeps nothing from one tree to the next.
                await self._set_up(visitor)
                is_faithful = await folder.begin_check(thorough=not claim.keep)
            yield checked
        finally:
            async with self._alone():
                if await folder.end_check(visitor.upstream) and is_faithful:
                    checked.tree = await self._git("rev-parse", f"{folder.head}^{{tree}}")
            claim.checking = False
            self.save()

    def finish(self) -> None:
        claim, tenancy, head = self.claim, self.tenancy, self.folder.head
        assert claim and head
        if self.changed:
            earlier = self._shared.pusher.wanted(self._branch)
            held = f"held/{branch_name(tenancy.published or (earlier or '')[:12])}"
            self._shared.pusher.want(self._branch, head, displaced_to=held)
            tenancy.published = claim.task
        if self.folder.contents.setup.made or self.folder.contents.setup.edited:
            self.folder.contents.setup.give_up_changed(self.path)
            self.folder.save()
        claim.finished = True
        tenancy.unfinished.pop(claim.task, None)
        self.save()

    def take_rewound(self) -> bool:
        rewound, self.tenancy.rewound = self.tenancy.rewound, False
        return rewound

    async def set_aside(self, task: str) -> None:
        """The task has failed or was rejected. If its work is here, keep it on a branch."""
        async with self._alone():
            if (claim := self.claim) and claim.task == task:
                claim.finished = False
                self.save()
                await self._preserve(claim)

    async def shelve(self) -> None:
        """Free the folder's space, if its branch holds all its work. The next task checks it out again."""
        async with self._alone():
            await self.folder.note_scripts()
            claim = self.claim
            if (
                not (claim and claim.keep and not claim.finished)
                and not self.folder.contents.leftovers.untracked
            ):
                self.tenancy.claim = None
                self.save()
                await self.folder.empty()

    def save(self) -> None:
        self._file.save(self.tenancy)

    async def _goes_on(self, claim: Claim, visitor: Visitor) -> bool:
        """Whether this is another attempt of the task that was here last, on the same commits."""
        if claim.task != visitor.task or not claim.keep or self.folder.head is None:
            return False
        return all([await self._shared.joiner.contains(claim.start, it) for it in visitor.upstream.commits()])

    async def _claim_for(self, visitor: Visitor, resolve: Resolve | None, keep: bool) -> Claim:
        folder, upstream = self.folder, visitor.upstream
        previous = folder.head
        await self._evict(visitor)
        try:
            start, resolved = await self._shared.joiner.join(upstream.commits(), upstream.undo()), False
        except Conflict:
            self.save()  # so that a crash finds no claim on files that are being replaced
            start, resolved = await self._merger.join(upstream, resolve), True
        await self._move_to(start, previous, visitor)
        folder.reset_repository()
        await self._set_up(visitor)
        if keep and (unfinished := self.tenancy.unfinished.get(visitor.task)):
            folder.clean = False
            tree = await merge_preferring(self._git, start, unfinished)
            await folder.checkout.write(tree, list(filter(None, [folder.contents.setup.edits])))
        claim = self.tenancy.claim = Claim(
            visitor.task, start, keep, resolved, list(folder.repository.side_work())
        )
        return claim

    async def _evict(self, visitor: Visitor) -> None:
        """End the last task's claim. What it has not committed is removed by the next checkout."""
        folder = self.folder
        await folder.note_scripts()
        if (claim := self.claim) and not claim.finished:
            folder.clean = False
            if dropped := await self._preserve(claim):
                self.tenancy.rewound |= claim.task != visitor.task
                await folder.doubt_setup(dropped)
            folder.contents.leftovers.forget_changed(self.path)
            if set(folder.repository.side_work()) - {claim.start, *claim.known}:
                folder.repository.forget_side_work()
        self.tenancy.claim = None

    async def _move_to(self, commit: str, previous: str | None, visitor: Visitor) -> None:
        if self.folder.suits(commit, visitor.upstream) and commit == previous:
            return
        forward = previous is None or await self._shared.joiner.contains(commit, previous)
        self.tenancy.rewound |= not forward
        self.save()  # so that a crash from here on finds no claim on files that are being replaced
        await self.folder.check_out(commit, visitor.upstream, forward=forward)

    async def _set_up(self, visitor: Visitor) -> None:
        if visitor.setup and await self.folder.needs_setup():
            await self.folder.set_up(visitor.setup)

    async def _preserve(self, claim: Claim) -> str | None:
        """Have an unfinished task's work pushed, but for what may never be. Returns its commit, if it did any."""
        head = self.folder.head
        if not claim.keep or head is None:
            return None
        work = (
            Gathered(head, [claim.start])
            if claim.checking
            else await self._committer.gather(claim.start, claim.known)
        )
        message = f"Unfinished work of {claim.task}"
        own = await self._committer.commit(work, claim.start, head, message)
        stranded = [it for it in work.stranded if await self._committer.may_push(it, claim.start)]
        if own == claim.start and not (claim.resolved or stranded):
            self.tenancy.unfinished.pop(claim.task, None)
            return own if work.problems else None
        pusher, branch = self._shared.pusher, f"failed/{branch_name(claim.task)}"
        known, earlier = self.tenancy.unfinished.get(claim.task), pusher.wanted(branch)
        if known and earlier and not stranded and await self._committer.same_files(known, own):
            return known
        self.tenancy.unfinished[claim.task] = own
        self.save()
        others = [*stranded, *filter(None, [earlier])]
        pusher.want(
            branch, await self._git.commit_tree(f"{own}^{{tree}}", [own, *others], message) if others else own
        )
        return own
