"""The publisher itself: what a runner may ask for, and what only the operator may order."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from clawflow.api.reasons import Reason
from clawflow.api.repo import Repo
from clawflow.api.secret_values import SecretValues
from clawflow.api.status import PullRequestStatus
from clawflow.api.wire import Publish, Published
from clawflow.publisher import cleanup, landing, policy, preflight, review
from clawflow.publisher.config import PublisherConfig
from clawflow.publisher.exchange import (
    RESULT,
    Fetched,
    Offer,
    PublisherError,
    RateLimited,
    Wanted,
    WantedContent,
)
from clawflow.publisher.gitcli import GitError
from clawflow.publisher.lfs import object_path, pointers_added
from clawflow.publisher.lfs_transfer import LfsTransfer, upload_added
from clawflow.publisher.merging import Conflict, join
from clawflow.publisher.mirror import Mirror
from clawflow.publisher.submodules import Source, Submodules
from clawflow.replacing import link_or_copy

T = TypeVar("T")

# For how long a remote that is away is tried again. Someone who has just started a Run wants to hear soon.
FETCH_PATIENCE = 2.0
PUBLISH_PATIENCE = 15.0

_COMMIT = re.compile(r"[0-9a-f]{40}")
_BRANCH = re.compile(r"\w[\w-]*(/\w[\w-]*)?", re.ASCII)


class Publisher:
    def __init__(self, config: PublisherConfig, folder: Path) -> None:
        self._config = config
        self._masked = SecretValues(config.masked, config.diff.parent)
        self._limited: RateLimited | None = None
        folder, secrets = folder.absolute(), config.secrets.absolute()
        self._uploaded: dict[str, str] = {}  # by branch, a commit whose LFS content the remote has
        self._submodules = Submodules(folder / "submodules", tags=bool(config.repo and config.repo.tags))
        self._mirrors: dict[str | None, Mirror] = {
            agent: Mirror(home, secrets, folder / "homes" / f"{agent}.git", f"agents[{agent}].home")
            for agent, home in config.homes.items()
        }
        if config.repo:
            self._mirrors[None] = Mirror(config.repo, secrets, folder / "repo.git", "repo", config.pin)

    async def describe(self) -> Offer:
        return Offer(prefix=self._config.prefix, has_repo=self._config.repo is not None)

    async def fetch(self, bundle: Path, home: str | None = None, wanted: Wanted | None = None) -> Fetched:
        async def export(mirror: Mirror) -> Fetched:
            if home:
                return await mirror.export(bundle, wanted)
            if wanted and wanted.submodule:
                return await self._submodules.export(
                    await self._source(mirror, wanted.submodule), bundle, wanted
                )
            self._submodules.forget()
            return await mirror.export(bundle, wanted)

        async with self._using(home) as mirror:
            return await _patiently(lambda: export(mirror), FETCH_PATIENCE)

    async def fetch_lfs(self, folder: Path, wanted: WantedContent) -> None:
        async def download(mirror: Mirror) -> None:
            if not self._repo.lfs:
                raise PublisherError("Denied", "repo.lfs is false")
            source = await self._source(mirror, wanted.submodule)
            await LfsTransfer(source.remote, source.commit).download(wanted.pointers)
            for pointer in wanted.pointers:
                held = object_path(source.remote.git.directory, pointer.oid)
                await asyncio.to_thread(link_or_copy, held, folder / pointer.oid)

        async with self._using(None) as mirror:
            await _patiently(lambda: download(mirror), FETCH_PATIENCE)

    async def push(
        self, bundle: Path | None, branches: dict[str, str], home: str | None = None, lfs: Sequence[Path] = ()
    ) -> None:
        prefix = self._config.prefix
        _check_commits(list(branches.values()))
        async with self._using(home) as mirror:
            for name in branches:
                if not _BRANCH.fullmatch(name) or prefix + name == mirror.branch:
                    raise PublisherError("Refused", f"a Run cannot push to {(prefix + name)[:300]!r}")
            await mirror.receive(bundle, list(branches.values()), prefix)
            if home:
                for commit in branches.values():
                    await landing.merge_into_home(mirror, commit)
                return
            await policy.enforce(mirror, self._repo, list(branches.values()), prefix)
            await self._upload_lfs(mirror, branches, lfs)
            if others := {prefix + name: commit for name, commit in branches.items() if name != RESULT}:
                await mirror.overwrite(others)
            if RESULT in branches:
                await review.write_diff(mirror, branches[RESULT], self._config.diff, self._masked)
                try:
                    await landing.offer(mirror, prefix + RESULT, branches[RESULT])
                except Conflict as conflict:
                    message = f"commits that were added to {prefix}{RESULT} conflict in {conflict}"
                    raise PublisherError("Refused", message) from None

    async def probe(self) -> None:
        async with self._using(None) as mirror:
            await _patiently(lambda: preflight.probe(mirror, self._config.prefix, self._repo), FETCH_PATIENCE)

    async def tidy(self, branches: dict[str, str]) -> list[str]:
        _check_commits(list(branches.values()))
        async with self._using(None) as mirror:
            return await cleanup.tidy(mirror, self._config.prefix, branches, self._repo)

    async def publish(self, order: Publish) -> Published:
        """Carry out the operator's order. Any failure is in the answer, and repeating an order is safe."""
        proposing = order.mode == "pullRequest"
        try:
            async with self._using(None) as mirror:
                return await _patiently(lambda: self._publish(mirror, order), PUBLISH_PATIENCE)
        except landing.Unchecked as unchecked:
            reason, message = Reason.TARGET_MOVED, str(unchecked)
        except Conflict as conflict:
            branch = self._proposal_branch(order) if proposing else self._mirrors[None].branch
            # The runner meets a conflict with the target too when it checks the merge, and has it repaired.
            reason = Reason.MERGE_CONFLICT if proposing else Reason.TARGET_MOVED
            message = f"the result conflicts with {branch} in {conflict}"
        except PublisherError as error:
            # The operator goes on trying only for RepoUnreachable.
            final = proposing and error.kind != "Unreachable"
            reason, message = Reason.PULL_REQUEST_FAILED if final else error.reason, str(error)
        kept = f"{message.rstrip('.')}. The work is on {self._config.prefix}{RESULT}"
        return Published(id=order.id, reason=reason.value, message=kept)

    @property
    def _repo(self) -> Repo:
        assert self._config.repo, "`_using` has refused a Run that has none"
        return self._config.repo

    async def _source(self, mirror: Mirror, submodule: list[str]) -> Source:
        if submodule and not self._repo.submodules:
            raise PublisherError("Denied", "repo.submodules is false")
        if not (target := await mirror.trusted()):
            raise mirror.error("Denied", f"it has no branch {mirror.branch}")
        return await self._submodules.find(Source(mirror, target), submodule)

    async def _upload_lfs(self, mirror: Mirror, branches: dict[str, str], sent: Sequence[Path]) -> None:
        commits = list(branches.values())
        known = [
            *self._uploaded.values(),
            f"refs/remotes/origin/{mirror.branch}",
            *filter(None, [mirror.base]),
        ]
        if added := await pointers_added(mirror.git, commits, known):
            await upload_added(mirror, await mirror.trusted(), added, commits, sent)
        self._uploaded |= branches

    async def _publish(self, mirror: Mirror, order: Publish) -> Published:
        commits = order.only or [order.commit]
        _check_commits([order.commit, *commits, *filter(None, [order.base])])
        await mirror.receive(None, [order.commit], self._config.prefix)
        for commit in commits:
            if not await mirror.git.is_ancestor(commit, order.commit):
                raise PublisherError(
                    "Incomplete", f"{commit[:12]} is not part of the reviewed {order.commit[:12]}"
                )
        message = f"Merge {self._config.prefix}{RESULT}"
        if order.mode == "pullRequest":
            return await self._propose(mirror, order, await join(mirror.git, commits, message))
        base = order.base or mirror.base
        landed = await landing.merge_into_target(mirror, commits, message, base, order.passed, self._repo)
        return Published(id=order.id, commit=landed, message=f"merged into {mirror.branch} as {landed[:12]}")

    async def _propose(self, mirror: Mirror, order: Publish, commit: str) -> Published:
        from clawflow.publisher import forges  # httpx is slow to import, and most Runs never need it

        if self._limited and time.monotonic() < self._limited.until:
            raise PublisherError(self._limited.kind, str(self._limited))
        head = self._proposal_branch(order)
        if head == mirror.branch:
            raise PublisherError("Refused", f"repo.pullRequest.branch: it cannot be the target, {head}")
        if (await mirror.git.attempt("check-ref-format", f"refs/heads/{head}")).code:
            raise PublisherError("Refused", f"repo.pullRequest.branch: {head!r} is not a valid branch name")
        offered = await landing.offer(mirror, head, commit)
        title = order.title.strip() or f"Changes from {self._config.prefix.strip('/')}"
        proposal = forges.Proposal(head, mirror.branch, offered, title, order.body)
        try:
            pull = await forges.propose(
                mirror.address, mirror.credentials, self._config.pull_request, proposal
            )
        except RateLimited as limited:
            self._limited = limited
            raise
        status = PullRequestStatus(url=pull.url, number=pull.number)
        return Published(id=order.id, commit=offered, pull_request=status, message=f"proposed in {pull.url}")

    def _proposal_branch(self, order: Publish) -> str:
        return self._config.pull_request.branch or self._config.prefix + ("chosen" if order.only else RESULT)

    @contextlib.asynccontextmanager
    async def _using(self, home: str | None) -> AsyncIterator[Mirror]:
        mirror, repo = self._mirrors.get(home), self._mirrors.get(None)
        if mirror is None:
            raise PublisherError("Denied", f"agent {home} has no home" if home else "the Flow has no repo")
        if home and repo and mirror.address.place == repo.address.place:
            if not repo.branch:
                async with self._using(None):
                    pass  # which finds the target
            if mirror.branch == repo.branch:
                # A home is pushed without review.
                problem = "it cannot be the Flow's target branch; use another branch or repo"
                raise PublisherError("Denied", f"agents[{home}].home: {problem}")
        async with mirror.lock:
            try:
                await mirror.prepare()
                await _patiently(mirror.find_target, FETCH_PATIENCE)
                yield mirror
            except (GitError, OSError) as error:
                raise PublisherError("Incomplete", str(error)) from error


def _check_commits(commits: list[str]) -> None:
    if not all(map(_COMMIT.fullmatch, commits)):
        raise PublisherError("Refused", "a commit must be named by its whole hash")


async def _patiently(work: Callable[[], Awaitable[T]], seconds: float) -> T:
    deadline, pause = time.monotonic() + seconds, 0.25
    while True:
        try:
            return await work()
        except PublisherError as error:
            if error.kind != "Unreachable" or time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)
        pause *= 2
