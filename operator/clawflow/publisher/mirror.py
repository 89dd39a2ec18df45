"""A remote that a Run works on, the Flow's repository or an agent's home: reading and moving its branches."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable
from pathlib import Path

from clawflow.api.agent import Remote
from clawflow.api.repo import Repo
from clawflow.publisher import checkout
from clawflow.publisher.address import Address
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import Fetched, PublisherError, Wanted
from clawflow.publisher.export import export
from clawflow.publisher.gitcli import name_files
from clawflow.publisher.remote import RemoteCopy
from clawflow.publisher.target import Pin, default_branch, peoples_branches

_RACES = 20


class Mirror(RemoteCopy):
    def __init__(
        self, config: Remote | Repo, secrets: Path, folder: Path, field: str, pin: Path | None = None
    ) -> None:
        """`field` is where the Flow names this remote. `pin` is a file that outlasts `folder`."""
        secret = secrets / config.secret_ref.name if config.secret_ref else None
        super().__init__(Address.parse(config.url), Credentials(secret, field), folder, f"{field}.url")
        pinned = Pin.read(pin) if pin else None
        self.branch = pinned.branch if pinned else config.branch or ""  # empty until `find_target`
        self.base = pinned.base if pinned else None
        self.lock = asyncio.Lock()
        self._repo = config if isinstance(config, Repo) else None
        self._depth = self._repo.depth if self._repo else None
        self._field, self._pin = field, pin
        self._exported: str | None = None
        self._listed: dict[str, str] | None = None  # saves the first export from asking again

    async def find_target(self) -> None:
        """Ask the remote for its default branch, unless the target is known."""
        if not self.branch:
            listing = await self.listing("--symref")
            self.branch, self._listed = await default_branch(self, listing), listing.heads
            self._save_pin()

    async def export(self, bundle: Path, wanted: Wanted | None) -> Fetched:
        """The target as it is now, with its tags. Without `wanted` this is the clone that a Run starts from."""
        listed, self._listed = self._listed or {}, None
        branch = self.branch
        heads = listed if branch in listed else await self.heads()
        if branch not in heads:
            if self._repo and (others := peoples_branches(heads)) and (wanted is None or self.base):
                where = f"{self._field}.branch: {self.address.url}"
                raise PublisherError("Denied", f"{where} has no branch {branch}, only {name_files(others)}")
            return Fetched(branch=branch, commit=None)
        await self._fetch(branch, tags=bool(self._repo and self._repo.tags))
        target = f"refs/remotes/origin/{branch}"
        refs = await self.refs(target, "refs/tags")
        shallow = await export(self.git, bundle, refs, wanted or Wanted())
        commit = refs[f"refs/heads/{branch}"] = self._exported = refs.pop(target)
        if wanted is None:
            self.base = commit
            self._save_pin()
        return Fetched(branch=branch, commit=commit, refs=refs, shallow=shallow)

    async def trusted(self) -> str | None:
        """The target's commit, whose addresses may be followed: the one last exported, or else its tip."""
        return self._exported or await self.tip(self.branch)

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
                raise self.error("Incomplete", f"commit {missing} is on no branch under {prefix}")

    async def overwrite(self, branches: dict[str, str]) -> None:
        await self.heads()
        refspecs = [f"+{commit}:refs/heads/{name}" for name, commit in branches.items()]
        for first in range(0, len(refspecs), 500):
            await self.talk("push", "--porcelain", refs=refspecs[first : first + 500])

    async def rehearse(self, branch: str, commit: str) -> None:
        """Sign in as a push would, but send nothing."""
        await self.talk("push", "--porcelain", "--dry-run", refs=[f"+{commit}:refs/heads/{branch}"])

    async def delete(self, branches: dict[str, str]) -> None:
        """Delete each branch if it is still at its commit. If one is refused, others may have gone."""
        refs = [(f"refs/heads/{name}", commit) for name, commit in branches.items()]
        for first in range(0, len(refs), 500):
            batch = refs[first : first + 500]
            leases = [f"--force-with-lease={ref}:{commit}" for ref, commit in batch]
            await self.talk("push", "--porcelain", *leases, refs=[f":{ref}" for ref, _ in batch])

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
        raise self.error("Unreachable", f"{branch} keeps moving")

    async def _move(self, branch: str, tip: str | None, commit: str, replacing: bool) -> None:
        here = self.address.scheme == "file"
        if here and (holder := await checkout.holding(Path(self.address.path), branch)):
            return await checkout.fast_forward(holder, self.git, tip, commit)
        lease = [f"--force-with-lease=refs/heads/{branch}:{tip or ''}"] if replacing else []
        await self.talk("push", "--porcelain", *lease, refs=[f"{commit}:refs/heads/{branch}"])
        return None

    async def _download(self, branch: str, heads: dict[str, str]) -> str:
        ref = f"refs/remotes/origin/{branch}"
        if await self.git.resolve(ref) == heads[branch]:
            return heads[branch]
        await self._fetch(branch)
        shortened = self._depth and self.base and (self.git.directory / "shallow").exists()
        if shortened and (await self.git.attempt("merge-base", str(self.base), ref)).code:
            # The branch forked before the history that was fetched, and a merge needs the fork.
            await self.talk("fetch", "-q", "--no-tags", "--unshallow", refs=[_tracking(self.branch)])
        return await self.git("rev-parse", ref)

    async def _fetch(self, pattern: str, *, tags: bool = False) -> None:
        if not self._depth:
            every_tag = ["+refs/tags/*:refs/tags/*"] if tags else []
            return await self.fetch(_tracking(pattern), *every_tag, flags=("--no-tags", "--prune"))
        # Left to itself, git takes just the tags that point into the history that it has.
        flags: tuple[str, ...] = () if tags else ("--no-tags",)
        # Only the first fetch is cut short. Later ones bring all that is new, so they connect to the base.
        if not await self.git("for-each-ref", "--count=1"):
            cut = f"--depth={self._depth}"
            if self.base:
                with contextlib.suppress(PublisherError):  # then the whole history is fetched
                    await self.fetch(f"+{self.base}:refs/clawflow/base", flags=(*flags, cut))
            elif pattern == self.branch:
                flags = (*flags, cut)
        return await self.fetch(_tracking(pattern), flags=flags)

    def _save_pin(self) -> None:
        if self._pin:
            Pin(branch=self.branch, base=self.base).write(self._pin)

    async def _take(self, bundle: Path | None, commits: list[str]) -> bool:
        # Not `git fetch`, which would follow a file that merely points at another repository.
        if bundle and (await self.git.attempt("bundle", "unbundle", bundle)).code:
            return False
        tips = "".join(f"{commit}^{{commit}}\n" for commit in commits)
        whole = await self.git.attempt(
            "rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", stdin=tips
        )
        return whole.code == 0


def _tracking(pattern: str) -> str:
    return f"+refs/heads/{pattern}:refs/remotes/origin/{pattern}"
