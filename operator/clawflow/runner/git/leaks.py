"""Keeps Secrets out of commits. Work is pushed before anyone reviews it, so a slip would be public at once."""

import re
from collections.abc import Mapping

from clawflow.api.reasons import Reason
from clawflow.masking import SHORTEST_LINE
from clawflow.publisher.gitcli import Git, GitError, name_files
from clawflow.runner.attempt import TaskFailure
from clawflow.showing import listed

_NAMED_FILES = 100  # git tries each on every tracked file, so with more it is quicker to search them all


class Leak(TaskFailure):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.SECRET_IN_COMMIT, message)


class Guard:
    """`start` is the commit that the work builds on. A value that is in it already is no secret from the repo."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        """`secrets` gives each value's name."""
        # Git searches line by line, and a key file's short lines are the same in every such file.
        lines = {
            max(map(str.strip, re.split("[\0\r\n\ufffd]", value)), key=len): name
            for value, name in secrets.items()
        }
        self._names = {line: name for line, name in lines.items() if len(line) >= SHORTEST_LINE}

    async def undo_commits(self, git: Git, start: str) -> None:
        """Drop the commits that a task made by itself, if one has a Secret. Their files stay, staged."""
        if await self.in_commits(git, "HEAD", start):
            await git("reset", "-q", "--soft", start)

    async def in_commits(self, git: Git, tip: str, start: str, *clean: str) -> str:
        """Names the Secrets in the history of `tip` beyond `start` and the `clean` commits."""
        if not self._names:
            return ""
        beyond = "".join(f"^{commit}\n" for commit in (start, *clean))
        log = await git("log", "-m", "-U0", "--text", "--no-textconv", tip, "--stdin", stdin=beyond)
        return self._named(await self._new(git, start, {line for line in self._names if line in log}))

    async def withhold(self, git: Git, start: str) -> Leak | None:
        """Take the files that have a Secret out of the index, and say which."""
        changed = self._names and await git.paths("diff-index", "--cached", "-z", "--name-only", start)
        if not changed:
            return None
        only = [f":(literal){path}" for path in changed] if len(changed) <= _NAMED_FILES else []
        found = await _search(git, set(self._names), "--cached", "--", *only)
        if not (new := await self._new(git, start, {line for _, line in found})):
            return None
        paths = sorted({path for path, line in found if line in new})
        specs = "\0".join(f":(literal){path}" for path in paths)
        await git("reset", "-q", start, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=specs)
        return Leak(f"{name_files(paths)} cannot be committed, since it holds {self._named(new)}")

    def _named(self, lines: set[str]) -> str:
        return listed(sorted(self._names[line] for line in lines))

    async def _new(self, git: Git, start: str, lines: set[str]) -> set[str]:
        return lines and lines - {line for _, line in await _search(git, lines, start)}


async def _search(git: Git, lines: set[str], *where: str) -> set[tuple[str, str]]:
    """Each file and line that is found. The lines go through stdin, and so are in no argv."""
    options = ("-zaoF", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    reply = await git.attempt("grep", *options, *where, stdin="\n".join(lines))
    if reply.code > 1:
        raise GitError(f"git grep: {reply.complaint}")
    return set(re.findall("([^\0]*)\0(.*)\n", reply.out))
