"""Keeps a remote's branches up with the runner's, in the background, so that no task waits for a push."""

import asyncio
import contextlib
from pathlib import Path

from clawflow.publisher.exchange import Exchange, PublisherError
from clawflow.publisher.gitcli import Git, GitError

# Commits that follow each other within this time share one push, which also keeps it off the hand-off.
GATHER_SECONDS = 1.0
_LONGEST_PAUSE = 60.0


class Pusher:
    def __init__(self, git: Git, publisher: Exchange, fetched: str | None, home: str | None = None) -> None:
        self._git, self._publisher, self._fetched, self._home = git, publisher, fetched, home
        self._log = git.directory / "clawflow-branches"
        self._branches: dict[str, dict[str, str]] = {"wanted": {}, "pushed": {}}
        self._turn = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None
        self.failure: PublisherError | None = None  # of the last try
        for state, name, commit in read_log(self._log):
            self._branches[state][name] = commit
        self._wake()

    def wanted(self, name: str) -> str | None:
        return self._branches["wanted"].get(name)

    def want(self, name: str, commit: str) -> None:
        """Have the branch `name` pushed soon, by this runner or by the one that replaces it."""
        if self.wanted(name) != commit:
            self._record("wanted", name, commit)
            self._wake()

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
        self._branches[state][name] = commit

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
                await self._send_beyond(branches, [*base, *self._branches["pushed"].values()])
            except PublisherError as error:
                if error.kind != "Incomplete":
                    raise
                # The publisher was replaced, and the remote has since lost commits that it once had.
                await self._send_beyond(branches, [])
        except PublisherError as error:
            return error
        except (GitError, OSError) as error:
            return PublisherError("Incomplete", str(error))
        for name, commit in branches.items():
            self._record("pushed", name, commit)
        return None

    async def _send_beyond(self, branches: dict[str, str], known: list[str]) -> None:
        refs = {f"refs/clawflow/{name}": commit for name, commit in branches.items()}
        await self._git("update-ref", "--stdin", stdin="".join(f"update {r} {c}\n" for r, c in refs.items()))
        bundle = self._git.directory / "push.bundle"
        revisions = "".join(f"{line}\n" for line in (*refs, *(f"^{commit}" for commit in known)))
        made = await self._git.attempt("bundle", "create", "-q", bundle, "--stdin", stdin=revisions)
        if made.code and "empty bundle" not in made.err:
            raise GitError(f"git bundle: {made.complaint}")
        try:
            await self._publisher.push(None if made.code else bundle, branches, self._home)
        finally:
            bundle.unlink(missing_ok=True)


def append_log(log: Path, *words: str) -> None:
    # The line break comes first and a stop last, so a line that a crash tore spoils no other.
    with log.open("a") as file:
        file.write(f"\n{' '.join(words)} .")


def read_log(log: Path) -> list[list[str]]:
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.split()[:-1] for line in lines if line.endswith(" .")]
