"""Works with a user's repository on this machine, which may be a checkout.

A branch that is checked out moves as with `git pull --ff-only`. A push cannot do that: git refuses it, or leaves
the files behind the branch.
"""

import asyncio
import fcntl
import os
from dataclasses import replace
from pathlib import Path

from clawflow.publisher import lfs
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import Git
from clawflow.publisher.trees import Trees


async def holding(repository: Path, branch: str) -> Path | None:
    """The worktree that has `branch` checked out, if any."""
    listing = await _open(repository).attempt("worktree", "list", "--porcelain", "-z")
    for record in listing.out.split("\0\0"):
        fields = record.split("\0")
        if f"branch refs/heads/{branch}" in fields:
            return Path(fields[0].removeprefix("worktree "))
    return None


async def common_directory(repository: Path) -> Path:
    """The folder that holds a repository's objects, whether it is bare, a checkout or a linked worktree."""
    if not repository.exists():  # git also finds `shop.git` when it is asked for `shop`
        repository = repository.with_name(f"{repository.name}.git")
    return Path(await _open(repository)("rev-parse", "--path-format=absolute", "--git-common-dir"))


async def submodule_directory(repository: Path, name: str) -> Path | None:
    """A checkout's own clone of one of its submodules, if it has one."""
    directory = await common_directory(repository) / "modules" / name
    return directory if (directory / "HEAD").is_file() else None


async def fast_forward(worktree: Path, source: Git, tip: str | None, commit: str) -> None:
    """Move from `tip` to `commit`. Uncommitted changes stay; if one is in the way, nothing moves."""
    if (await Trees(source).contents(commit)).uses_lfs:
        await lfs.require_program()
    git = replace(_open(worktree), settings=lfs.filter_settings())
    await source("update-ref", "refs/heads/landing", commit)
    await git("fetch", "-q", "--no-tags", "--no-write-fetch-head", source.directory, "refs/heads/landing")
    folder = os.open(worktree, os.O_RDONLY)
    try:
        # Git locks the index and the branch one after the other, so two Runs could interleave.
        await asyncio.to_thread(fcntl.flock, folder, fcntl.LOCK_EX)
        if await git.resolve("HEAD") != tip:
            raise PublisherError("Refused", f"the checkout at {worktree} moved during the merge")
        merging = asyncio.ensure_future(
            git.attempt("merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash", commit)
        )
        try:
            reply = await asyncio.shield(merging)
        finally:
            await merging  # a user's files are never left half updated
    finally:
        os.close(folder)
    if reply.code:
        raise PublisherError(
            "Refused", f"the checkout at {worktree} cannot take the merge: {reply.complaint}"
        )


def _open(path: Path) -> Git:
    if (path / ".git").exists():
        return Git(path / ".git", path, ours=False)
    return Git(path, ours=False)
