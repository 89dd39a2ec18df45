"""An agent's home repository: checked out apart from its work, and committed after each of its tasks."""

from pathlib import Path
from typing import Self

from clawflow.publisher.exchange import Exchange
from clawflow.publisher.gitcli import Git, GitError
from clawflow.runner.git.checkout import look_inside
from clawflow.runner.git.clone import clone, send
from clawflow.runner.git.leaks import Guard, Leak
from clawflow.runner.git.pusher import Pusher

_BRANCH = "home"


class Home:
    def __init__(self, git: Git, pusher: Pusher, base: str) -> None:
        self._git, self.pusher, self._base = git, pusher, base

    @classmethod
    async def open(cls, publisher: Exchange, path: Path, agent: str) -> Self:
        git, fetched, base = await clone(publisher, path, agent)

        async def push(branches: dict[str, str], known: list[str]) -> None:
            await send(git, publisher, branches, known, agent)

        return cls(git, Pusher(git, push, fetched), base)

    async def save(self, guard: Guard, message: str) -> Leak | None:
        """Commit what the agent changed, but for a Leak. It is merged and pushed in the background."""
        git, start = self._git, self.pusher.wanted(_BRANCH) or self._base
        await guard.undo_commits(git, start)
        await self._stage()
        leak = await guard.withhold(git, start)
        reply = await git.attempt("commit", "-q", "-uno", "--cleanup=whitespace", "-F", "-", stdin=message)
        # With nothing to commit, git exits with 1 and writes to stdout alone.
        if reply.code and (reply.code != 1 or "error:" in reply.err):
            raise GitError(f"git commit: {reply.complaint}")
        if (head := await git("rev-parse", "HEAD")) != start:
            self.pusher.want(_BRANCH, head)
        return leak

    async def _stage(self) -> None:
        """A nested repository, such as a cloned skill, is added as its files."""
        git = self._git
        while nested := [
            it
            for it in await git.paths("ls-files", "-z", "--others", "--exclude-standard")
            if it.endswith("/")
        ]:
            await look_inside(git, nested)
        await git("add", "-A")
