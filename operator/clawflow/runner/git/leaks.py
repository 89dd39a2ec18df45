"""Keeps Secrets out of commits. Work is pushed before anyone reviews it, so a slip would be public at once."""

import asyncio
import re
from collections.abc import Mapping

from clawflow.api.reasons import Reason
from clawflow.fingerprints import Fingerprint
from clawflow.masking import SHORTEST_LINE, longest_line
from clawflow.publisher import lfs
from clawflow.publisher.exchange import Pointer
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
        """`secrets` gives the name of each value, or of its fingerprint. It may grow while the Run goes on."""
        self._secrets = secrets
        self._names: dict[str, str] = {}  # by the line to search for
        self._fingerprints: dict[Fingerprint, str] = {}

    async def undo_commits(self, git: Git, start: str) -> None:
        """Drop the commits that a task made by itself, if one has a Secret. Their files stay, staged."""
        if await self.in_commits(git, "HEAD", start):
            await git("reset", "-q", "--soft", start)

    async def in_commits(self, git: Git, tip: str, start: str, *clean: str) -> str:
        """Names the Secrets in the history of `tip` beyond `start` and the `clean` commits."""
        if not self._has_secrets():
            return ""
        beyond = "".join(f"^{commit}\n" for commit in (start, *clean))
        log = await git("log", "-m", "-U0", "--text", "--no-textconv", tip, "--stdin", stdin=beyond)
        await self._recover_lines(log)
        found = {line for line in self._names if line in log}
        if lfs.has_content(git.directory):
            added = await lfs.pointers_added(git, [tip], [start, *clean])
            found |= {line for _, line in await self._search_lfs(git, added)}
        return self._named(await self._new(git, start, found))

    async def withhold(self, git: Git, start: str) -> Leak | None:
        """Take the files that have a Secret out of the index, and say which."""
        changed = self._has_secrets() and await git.paths(
            "diff-index", "--cached", "-z", "--name-only", start
        )
        if not changed:
            return None
        if self._fingerprints:
            await self._recover_lines(
                await git("diff-index", "--cached", "-U0", "--text", "--no-textconv", start)
            )
        if not self._names:
            return None
        only = [f":(literal){path}" for path in changed] if len(changed) <= _NAMED_FILES else []
        found = await _search(git, set(self._names), "--cached", "--", *only)
        found |= {(path, line) for path in changed for line in self._names if line in path}
        if lfs.has_content(git.directory):
            staged, names = await lfs.pointers_in(git, await git("write-tree")), set(changed)
            found |= await self._search_lfs(git, [pointer for pointer in staged if pointer.path in names])
        if not (new := await self._new(git, start, {line for _, line in found})):
            return None
        paths = sorted({path for path, line in found if line in new})
        specs = "\0".join(f":(literal){path}" for path in paths)
        await git("reset", "-q", start, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=specs)
        return Leak(f"{name_files(paths)} cannot be committed, since it holds {self._named(new)}")

    def _has_secrets(self) -> bool:
        """Take in the Secrets as they are now, and say whether there is anything to search for."""
        for secret, name in self._secrets.items():
            if fingerprint := Fingerprint.parse(secret):
                self._fingerprints[fingerprint] = name
            elif len(line := longest_line(secret)) >= SHORTEST_LINE:
                self._names[line] = name
        return bool(self._names or self._fingerprints)

    async def _recover_lines(self, patch: str) -> None:
        """Git cannot search for a fingerprint, so its line is first looked for here."""
        for fingerprint, name in list(self._fingerprints.items()):
            if line := await asyncio.to_thread(fingerprint.find, patch):
                self._names.setdefault(line, name)

    def _named(self, lines: set[str]) -> str:
        return listed(sorted(self._names[line] for line in lines))

    async def _new(self, git: Git, start: str, lines: set[str]) -> set[str]:
        new = lines and lines - {line for _, line in await _search(git, lines, start)}
        if new and lfs.has_content(git.directory):
            new -= {line for _, line in await self._search_lfs(git, await lfs.pointers_in(git, start))}
        return new

    async def _search_lfs(self, git: Git, pointers: list[Pointer]) -> set[tuple[str, str]]:
        """Git sees only the pointer of an LFS file, but its content is pushed too."""
        return await asyncio.to_thread(lfs.search, git.directory, pointers, list(self._names))


async def _search(git: Git, lines: set[str], *where: str) -> set[tuple[str, str]]:
    """Each file and line that is found. The lines go through stdin, and so are in no argv."""
    options = ("-zaoF", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    reply = await git.attempt("grep", *options, *where, stdin="\n".join(lines))
    if reply.code > 1:
        raise GitError(f"git grep: {reply.complaint}")
    return set(re.findall("([^\0]*)\0(.*)\n", reply.out))
