"""The publisher's private copy of one remote, and every conversation with that remote.

The copy is only a cache: when it is lost, what it needs is fetched again.
"""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from clawflow.api.agent import Remote
from clawflow.api.repo import Repo
from clawflow.publisher import checkout
from clawflow.publisher.address import Address
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import Fetched, Kind, PublisherError
from clawflow.publisher.gitcli import Git, Reply, name_files

ANSWER_SECONDS = 15.0
EXPORTED = "refs/heads/export"  # what the runner was given
_RACES = 20
_DENIED = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied|Host key verification"
    r"|not found|does not appear to be a git repo|returned error: 40[0-4]|certificate|dubious ownership"
    r"|not allowed|Permission to .* denied|invalid format|error in libcrypto",
    re.IGNORECASE,
)


class Mirror:
    def __init__(self, config: Remote | Repo, secrets: Path, folder: Path, field: str) -> None:
        self.address = Address.parse(config.url)
        secret = secrets / config.secret_ref.name if config.secret_ref else None
        self.credentials = Credentials(secret, field)
        self.branch = config.branch or "main"
        self.git = Git(folder)
        self.lock = asyncio.Lock()
        self._field = field  # where the Flow names this remote, for messages
        self._created = False

    async def prepare(self) -> None:
        if not self._created:
            await self.git.create()
            self._created = True

    async def heads(self) -> dict[str, str]:
        """The remote's branches. This is the one call with a deadline, so it goes before a transfer."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                listing = await self._talk("ls-remote", "--heads", refs=[])
        except TimeoutError:
            raise self._error("Unreachable", f"no answer in {ANSWER_SECONDS:.0f} s") from None
        return {m[2]: m[1] for m in re.finditer(r"^(\w+)\trefs/heads/(.+)$", listing, re.MULTILINE)}

    async def export(self, bundle: Path, *, may_be_new: bool) -> Fetched:
        heads, branch = await self.heads(), self.branch
        if branch not in heads:
            others = [name for name in heads if not name.startswith("clawflow/")]
            if others and not may_be_new:
                where = f"{self._field}.branch: {self.address.url}"
                raise PublisherError("Denied", f"{where} has no branch {branch}, only {name_files(others)}")
            return Fetched(branch=branch, commit=None)
        commit = await self._download(branch, heads)
        await self.git("update-ref", EXPORTED, commit)
        await self.git("bundle", "create", "-q", bundle, EXPORTED)
        shallow = self.git.directory / "shallow"
        return Fetched(
            branch=branch, commit=commit, shallow=shallow.read_text().split() if shallow.exists() else []
        )

    async def tip(self, branch: str) -> str | None:
        """Where a branch is now, with its history fetched."""
        heads = await self.heads()
        return await self._download(branch, heads) if branch in heads else None

    async def receive(self, bundle: Path | None, commits: list[str], prefix: str) -> None:
        """Make sure of having `commits`: from the bundle, or else from the Run's pushed branches."""
        if not await self._take(bundle, commits):
            await self.tip(self.branch)
            await self._fetch(f"{prefix}*")
            if not await self._take(bundle, commits):
                missing = name_files([commit[:12] for commit in commits])
                raise self._error("Incomplete", f"commit {missing} is on no branch under {prefix}")

    async def overwrite(self, branches: dict[str, str]) -> None:
        await self.heads()
        refspecs = [f"+{commit}:refs/heads/{name}" for name, commit in branches.items()]
        for first in range(0, len(refspecs), 500):
            await self._talk("push", "--porcelain", refs=refspecs[first : first + 500])

    async def advance(
        self, branch: str, decide: Callable[[str | None], Awaitable[str]], *, replacing: bool = False
    ) -> str:
        """Move a branch to `decide(its tip)`, deciding again whenever someone else moved it first.

        Only with `replacing` may the new commit drop the tip that `decide` saw.
        """
        tip = await self.tip(branch)
        for race in range(_RACES):
            commit = await decide(tip)
            try:
                if commit != tip:
                    await self._move(branch, tip, commit, replacing)
                return commit
            except PublisherError as error:
                # Servers word a lost race in many ways, but it always shows as a branch that has moved.
                await asyncio.sleep(random.uniform(0, 0.05 * (race + 1)))
                seen, tip = tip, await self.tip(branch)
                if tip == seen and (race > 2 or "lock" not in str(error)):
                    raise
        raise self._error("Unreachable", f"{branch} keeps moving")

    async def _move(self, branch: str, tip: str | None, commit: str, replacing: bool) -> None:
        here = self.address.scheme == "file"
        if here and (holder := await checkout.holding(Path(self.address.path), branch)):
            return await checkout.fast_forward(holder, self.git, commit)
        lease = [f"--force-with-lease=refs/heads/{branch}:{tip or ''}"] if replacing else []
        await self._talk("push", "--porcelain", *lease, refs=[f"{commit}:refs/heads/{branch}"])
        return None

    async def _download(self, branch: str, heads: dict[str, str]) -> str:
        ref = f"refs/remotes/origin/{branch}"
        if await self.git.resolve(ref) == heads[branch]:
            return heads[branch]
        await self._fetch(branch)
        return await self.git("rev-parse", ref)

    async def _fetch(self, pattern: str) -> None:
        refspec = f"+refs/heads/{pattern}:refs/remotes/origin/{pattern}"
        await self._talk("fetch", "-q", "--no-tags", "--update-shallow", "--keep", refs=[refspec])

    async def _take(self, bundle: Path | None, commits: list[str]) -> bool:
        # Not `git fetch`, which would follow a file that merely points at another repository.
        if bundle and (await self.git.attempt("bundle", "unbundle", bundle)).code:
            return False
        tips = "".join(f"{commit}^{{commit}}\n" for commit in commits)
        whole = await self.git.attempt(
            "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin=tips
        )
        return whole.code == 0

    async def _talk(self, *command: str, refs: list[str]) -> str:
        with self.credentials.applied(self.git, self.address) as git:
            reply = await git.attempt(*command, "--", self.address.url, *refs)
        if reply.code == 0:
            return reply.out
        if rejected := re.findall(r"^!\t\w+:refs/heads/(.+)\t(.+)$", reply.out, re.MULTILINE):
            said = "\n".join(line for line in reply.err.splitlines() if line.startswith("remote:"))
            branch, verdict = rejected[0]
            raise self._error("Refused", f"{branch} {verdict} {Reply(1, '', said).complaint}".strip())
        if not _DENIED.search(reply.err):
            raise self._error("Unreachable", reply.complaint)
        if "could not read" in reply.err and "terminal prompts disabled" in reply.err:
            raise self._error("Denied", f"it asks for a password; set {self._field}.secretRef")
        raise self._error("Denied", reply.complaint.partition(" Could not read from remote")[0])

    def _error(self, kind: Kind, detail: str) -> PublisherError:
        verb = {"Unreachable": "cannot reach", "Refused": "a push was refused by"}.get(kind, "cannot use")
        message = f"{self._field}.url: {verb} {self.address.url}: {detail}"
        return PublisherError(kind, self.credentials.hide(message))
