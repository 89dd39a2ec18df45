"""Moves LFS content between the publisher's copy of a repository and wherever that repository keeps it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clawflow.publisher import checkout, lfs
from clawflow.publisher.exchange import Kind, Pointer, PublisherError
from clawflow.publisher.gitcli import Reply, name_files
from clawflow.publisher.remote import RemoteCopy
from clawflow.publisher.trees import read_config

_BATCH = 500
_PASSING = re.compile(
    r"dial tcp|timeout|timed out|connection (refused|reset|closed)|unexpected EOF|: EOF|server error|rate limit"
    r"|HTTP (429|5\d\d)|could not resolve",
    re.IGNORECASE,
)


class LfsTransfer:
    def __init__(self, remote: RemoteCopy, trusted: str | None) -> None:
        """`trusted` is the commit whose .lfsconfig may name a server. It is never a task's."""
        self._remote, self._trusted = remote, trusted
        self._cache = remote.git.directory
        self._path = Path(remote.address.path) if remote.address.scheme == "file" else None

    async def download(self, pointers: Sequence[Pointer]) -> None:
        """Have the content of `pointers` in the copy. Raises PublisherError, naming the files."""
        if self._path and lfs.missing(self._cache, pointers):
            await self._copy(await checkout.common_directory(self._path), self._cache, pointers)
        if not (needed := lfs.missing(self._cache, pointers)):
            return
        said = ""
        server = await self._server("lfs.url", "remote.origin.lfsurl")
        if server and server.address.scheme == "file":
            await self._copy(await checkout.common_directory(Path(server.address.path)), self._cache, needed)
        elif server or not self._path:
            said = (await self._run(server, "fetch", "origin", await self._commit_of(needed))).complaint
        if absent := lfs.missing(self._cache, needed):
            files = name_files([pointer.path for pointer in absent])
            problem = f"it gave no Git LFS content for {files}. Upload that, or set repo.lfs to false. {said}"
            raise self._remote.error(_kind(said, "Denied"), problem.strip())

    async def upload(self, pointers: Sequence[Pointer]) -> None:
        """Send content that the copy has. The server is asked first, and is sent only what it lacks."""
        server = await self._server("lfs.pushurl", "lfs.url", "remote.origin.lfsurl")
        # A checkout keeps content in its own folder, until its owner pushes it to the server.
        if self._path and (server is None or (self._path / ".git").exists()):
            return await self._copy(self._cache, await checkout.common_directory(self._path), pointers)
        if server and server.address.scheme == "file":
            folder = await checkout.common_directory(Path(server.address.path))
            return await self._copy(self._cache, folder, pointers)
        for first in range(0, len(pointers), _BATCH):
            batch = pointers[first : first + _BATCH]
            reply = await self._run(server, "push", "--object-id", "origin", *(it.oid for it in batch))
            if reply.code:
                files = name_files([pointer.path for pointer in batch])
                problem = f"it did not take the Git LFS content of {files}: {reply.complaint}"
                raise self._remote.error(_kind(reply.complaint, "Refused"), problem)
        return None

    async def _server(self, *keys: str) -> RemoteCopy | None:
        """The server that .lfsconfig names, if it names one."""
        settings = await read_config(self._remote.git, self._trusted, ".lfsconfig") if self._trusted else {}
        url = next(filter(None, map(settings.get, keys)), None)
        if url is None:
            return None
        label = f"{self._remote.label}: .lfsconfig"
        return self._remote.follow(url, self._cache, label)

    async def _run(self, server: RemoteCopy | None, *command: str) -> Reply:
        await lfs.require_program()
        settings = {
            "remote.origin.url": self._remote.address.url,
            "lfs.locksverify": "false",
            "lfs.transfer.maxretries": "2",  # whoever asked tries again later
            **({"lfs.url": server.address.url} if server else {}),
        }
        remote = server or self._remote
        with remote.credentials.applied(remote.git, remote.address) as git:
            return await replace(git, settings={**git.settings, **settings}).attempt("lfs", *command)

    async def _commit_of(self, pointers: Sequence[Pointer]) -> str:
        """A commit with just these pointers, since `git lfs fetch` takes commits and not objects."""
        lines = ["commit refs/clawflow/lfs", "mark :1", "committer Clawflow <> 0 +0000", "data 0"]
        for pointer in pointers:
            text = (
                f"version https://git-lfs.github.com/spec/v1\noid sha256:{pointer.oid}\nsize {pointer.size}\n"
            )
            lines += [f"M 100644 inline {pointer.oid}", f"data {len(text)}", text]
        # The last command leaves the ref unwritten, so that nothing takes this commit for the remote's.
        lines += ["get-mark :1", "reset refs/clawflow/lfs", ""]
        return await self._remote.git("fast-import", "--quiet", stdin="\n".join(lines))

    async def _copy(self, source: Path, target: Path, pointers: Sequence[Pointer]) -> None:
        for pointer in lfs.missing(target, pointers):
            file = lfs.object_path(source, pointer.oid)
            if file.is_file() and not await asyncio.to_thread(lfs.copy_verified, file, target, pointer):
                raise self._remote.error(
                    "Denied", f"the Git LFS content of {pointer.path} is corrupt: {file}"
                )


async def upload_added(
    remote: RemoteCopy, target: str | None, added: Sequence[Pointer], commits: list[str], sent: Sequence[Path]
) -> None:
    """Make sure that the remote has the content of the pointers that a push of `commits` adds.

    `sent` are the runner's files, each named by the hash that it claims to have.
    """
    cache, files = remote.git.directory, {file.name: file for file in sent}
    for pointer in lfs.missing(cache, added):
        file = files.get(pointer.oid)
        if file and not await asyncio.to_thread(lfs.copy_verified, file, cache, pointer):
            raise PublisherError("Refused", f"the Git LFS content of {pointer.path} does not match its hash")
    transfer, unsent = LfsTransfer(remote, target), {pointer.oid for pointer in lfs.missing(cache, added)}
    # A pointer that comes without content is fine if the remote has the content, or if it is only text.
    for commit in set(commits) if unsent else ():
        try:
            await transfer.download(
                [it for it in await lfs.pointers_in(remote.git, commit) if it.oid in unsent]
            )
        except PublisherError as error:
            raise error if error.kind == "Unreachable" else PublisherError("Refused", str(error)) from None
    if held := [pointer for pointer in added if pointer.oid not in unsent]:
        await transfer.upload(held)


def _kind(complaint: str, otherwise: Kind) -> Kind:
    return "Unreachable" if _PASSING.search(complaint) else otherwise
