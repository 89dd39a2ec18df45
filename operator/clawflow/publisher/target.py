"""Decides which branch a Run delivers to when its Flow names none, and keeps that fixed for the Run's life."""

import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import name_files
from clawflow.publisher.remote import Listing, RemoteCopy
from clawflow.replacing import write_whole

_USUAL = ("main", "master")


class Pin(BaseModel):
    """What the publisher must still know after it has lost its copy of the repository."""

    branch: str
    base: str | None = None  # the commit that the runner cloned

    @classmethod
    def read(cls, file: Path) -> "Pin | None":
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, self.model_dump_json(), durable=True)


def peoples_branches(heads: dict[str, str]) -> list[str]:
    """The branches that are not some Run's."""
    return [name for name in heads if not name.startswith("clawflow/")]


async def default_branch(remote: RemoteCopy, listing: Listing) -> str:
    """The branch that `git clone` would check out or, where it would check out none, the obvious one."""
    # A forge makes the first branch that is pushed to an empty repository its default, even a Run's.
    branches = peoples_branches(listing.heads)
    if listing.head_branch and listing.head_branch in branches:
        return listing.head_branch
    if not branches:
        return await _unborn_branch(remote)
    # HEAD is detached, or it names a branch that was never pushed.
    candidates = [name for name in branches if listing.heads[name] == listing.head_commit] or branches
    if usual := [name for name in _USUAL if name in candidates]:
        return usual[0]
    if len(candidates) == 1:
        return candidates[0]
    problem = f"{remote.address.url} has no default branch; name one of {name_files(branches)}"
    raise PublisherError("Denied", f"repo.branch: {problem}")


async def _unborn_branch(remote: RemoteCopy) -> str:
    """The name that an empty repository has for its first branch. Only `git clone` asks a server for it."""
    with (
        tempfile.TemporaryDirectory(dir=remote.git.directory) as folder,
        remote.credentials.applied(remote.git, remote.address) as git,
    ):
        git = replace(git, settings={**git.settings, "init.defaultBranch": _USUAL[0]})
        flags = ("-q", "--bare", "--template=", "--no-local", "--depth=1")
        reply = await git.attempt("clone", *flags, "--", remote.address.url, folder)
        if reply.code:
            raise remote.error("Unreachable", reply.complaint)
        head = Path(folder, "HEAD").read_text().strip()
    branch = head.removeprefix("ref: refs/heads/")
    return _USUAL[0] if branch == head or branch.startswith("clawflow/") else branch
