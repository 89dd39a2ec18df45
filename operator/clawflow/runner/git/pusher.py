"""Keeps a remote's branches up with the runner's, in the background, so that no task waits for a push."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from clawflow.publisher.exchange import RESULT, PublisherError
from clawflow.publisher.gitcli import Git, GitError
from clawflow.publisher.merging import independent

# Commits that follow each other within this time share one push, which also keeps it off the hand-off.
GATHER_SECONDS = 1.0
_LONGEST_PAUSE = 60.0

Push = Callable[
    [dict[str, str], list[str]], Awaitable[None]
]  # takes branches, and commits that the remote has


class Pusher:
    def __init__(self, git: Git, push: Push, fetched: str | None) -> None:
        self._git, self._push, self._fetched = git, push, fetched
        self._log = git.directory / "clawflow-branches"
        # A displaced commit has lost its branch. It gets the one of this name, unless another contains it.
        self._branches: dict[str, dict[str, str]] = {"wanted": {}, "pushed": {}, "displaced": {}}
        self._turn = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None
        self.failure: PublisherError | None = None  # of the last try
        for state, name, commit in read_log(self._log):
            self._apply(state, name, commit)
        self._wake()

    @property
    def pushed(self) -> dict[str, str]:
        return dict(self._branches["pushed"])

    def wanted(self, name: str) -> str | None:
        return self._branches["wanted"].get(name)

    def want(self, name: str, commit: str, displaced_to: str | None = None) -> None:
        """Have the branch `name` pushed soon, by this runner or by the one that replaces it.

        If that leaves its earlier commit on no branch, that commit is pushed to `displaced_to`.
        """
        if (earlier := self.wanted(name)) != commit:
            if earlier and displaced_to:
                self._record("displaced", displaced_to, earlier)
            self._record("wanted", name, commit)
            self._wake()

    def note_deleted(self, names: list[str]) -> None:
        """If a failed Run goes on, its result may change, and then these commits need their branches again."""
        for name in set(names) & self._branches["pushed"].keys():
            self._record("deleted", name, self._branches["pushed"][name])

    async def flush(self, seconds: float, needed: str | None = None) -> PublisherError | None:
        """Push now. Gives the reason if, within the time, not all branches (or not `needed`) got there."""
        pause = 0.25
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    await self._try()
                    pending = self._pending()
                    if not pending or (needed and needed not in pending):
                        return None
                    if self.failure and self.failure.kind != "Unreachable":
                        return self.failure
                    if self.failure:
                        await asyncio.sleep(pause)
                        pause = min(pause * 2, 5)
        return self.failure or PublisherError("Unreachable", f"the push took more than {seconds:g} s")

    async def stop(self) -> None:
        if self._background:
            self._background.cancel()
            await asyncio.wait([self._background])

    def _pending(self) -> dict[str, str]:
        pushed = self._branches["pushed"]
        return {
            name: commit for name, commit in self._branches["wanted"].items() if pushed.get(name) != commit
        }

    def _record(self, state: str, name: str, commit: str) -> None:
        # The log comes first, so that after a full disk the next try does not take it for written.
        append_log(self._log, state, name, commit)
        self._apply(state, name, commit)

    def _apply(self, state: str, name: str, commit: str) -> None:
        if state == "deleted":
            for known in (self._branches["wanted"], self._branches["pushed"]):
                known.pop(name, None)
            state = "displaced"
        self._branches[state][name] = commit

    async def _hold_displaced(self) -> None:
        displaced = dict(self._branches["displaced"])
        # The result's branch is no safe place, since feedback or a merge of some agents can replace it.
        tips = [commit for name, commit in self._branches["wanted"].items() if name != RESULT]
        loose = set(await independent(self._git, [*tips, *displaced.values()])).difference(tips)
        for name, commit in displaced.items():
            if commit in loose:
                self._record("wanted", f"{name}-{commit[:8]}" if self.wanted(name) else name, commit)
            if self._branches["displaced"][name] == commit:
                del self._branches["displaced"][name]

    def _wake(self) -> None:
        if self._background is None or self._background.done():
            self._background = asyncio.create_task(self._keep_pushing())

    async def _keep_pushing(self) -> None:
        pause = GATHER_SECONDS
        while self._pending():
            await asyncio.sleep(pause)
            await self._try()
            pause = min(pause * 2, _LONGEST_PAUSE) if self.failure else GATHER_SECONDS

    async def _try(self) -> None:
        async with self._turn:
            try:
                if self._pending() and self._branches["displaced"]:
                    await self._hold_displaced()
            except (GitError, OSError) as error:
                self.failure = PublisherError("Incomplete", str(error))
                return
            pending = self._pending()
            self.failure = await self._send(pending) if pending else None
            if self.failure and self.failure.kind == "Refused" and len(pending) > 1:
                # A forge refuses a whole push for one branch, such as a failed task's with a huge file.
                failures = [await self._send({name: commit}) for name, commit in pending.items()]
                self.failure = next(filter(None, reversed(failures)), None)

    async def _send(self, branches: dict[str, str]) -> PublisherError | None:
        base = [self._fetched] if self._fetched else []
        try:
            try:
                await self._push(branches, [*base, *self._branches["pushed"].values()])
            except PublisherError as error:
                if error.kind != "Incomplete":
                    raise
                # The publisher was replaced, and the remote has since lost commits that it once had.
                await self._push(branches, [])
        except PublisherError as error:
            return error
        except (GitError, OSError) as error:
            return PublisherError("Incomplete", str(error))
        for name, commit in branches.items():
            self._record("pushed", name, commit)
        return None


def branch_name(text: str) -> str:
    """Any name as one part of a branch or a path. Different names stay different."""
    if re.fullmatch(r"\w[\w-]{0,99}", text, re.ASCII):
        return text
    readable = re.sub(r"\W+", "-", text, flags=re.ASCII).strip("-")[:80] or "task"
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def append_log(log: Path, *words: str) -> None:
    # The line break comes first and a stop last, so a line that a crash tore spoils no other.
    with log.open("a") as file:
        file.write(f"\n{' '.join(words)} .")


def read_log(log: Path) -> list[list[str]]:
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.split()[:-1] for line in lines if line.endswith(" .")]
