"""Fetches the submodules of a Run's repository, at any depth.

A runner asks for a submodule by name. Its address comes from the target's own commit, so no task can send the
publisher to another server or folder.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clawflow.publisher import checkout
from clawflow.publisher.exchange import Fetched, PublisherError, Wanted
from clawflow.publisher.export import export
from clawflow.publisher.gitcli import printable
from clawflow.publisher.remote import RemoteCopy
from clawflow.publisher.trees import Submodule

_RECORDED = "refs/clawflow/recorded/"  # commits that the target has recorded, which may be on no branch


@dataclass(frozen=True)
class Source:
    """A repository, and the commit of it that the target has."""

    remote: RemoteCopy
    commit: str
    path: str = ""  # from the root of the Run's repository
    branch: str = ""  # a submodule's default branch, if it has one


class Submodules:
    def __init__(self, folder: Path, *, tags: bool) -> None:
        self._folder, self._tags = folder, tags
        self._found: dict[tuple[str, ...], Source] = {}

    def forget(self) -> None:
        """The target has been fetched again, so each submodule must be too."""
        self._found.clear()

    async def find(self, root: Source, names: Sequence[str]) -> Source:
        """The submodule that `names` lead to, one for each level, with its branches and tags fetched."""
        source = root
        for level, name in enumerate(names, 1):
            key = tuple(names[:level])
            if key not in self._found:
                self._found[key] = await self._fetch_child(source, name)
            source = self._found[key]
        return source

    async def export(self, source: Source, bundle: Path, wanted: Wanted) -> Fetched:
        refs = await source.remote.refs("refs/heads", "refs/tags", _RECORDED)
        shallow = await export(source.remote.git, bundle, refs, wanted)
        return Fetched(branch=source.branch, commit=source.commit, refs=refs, shallow=shallow)

    async def _fetch_child(self, parent: Source, name: str) -> Source:
        contents = await parent.remote.trees.contents(parent.commit)
        submodule = next((it for it in contents.submodules if it.url and it.name == name), None)
        if submodule is None:
            raise PublisherError("Denied", f"the target has no submodule {printable(name[:300])}")
        try:
            try:
                return await self._fetch(parent, submodule, submodule.url)
            except PublisherError:
                # A checkout's submodule may be private, or have commits that were never pushed.
                address = parent.remote.address
                own = address.scheme == "file" and await checkout.submodule_directory(
                    Path(address.path), name
                )
                if not own:
                    raise
                return await self._fetch(parent, submodule, str(own))
        except PublisherError as error:
            advice = "To work without submodules, set repo.submodules to false"
            raise PublisherError(error.kind, f"{str(error).rstrip('.')}. {advice}") from None

    async def _fetch(self, parent: Source, submodule: Submodule, url: str) -> Source:
        path = f"{parent.path}/{submodule.path}".lstrip("/")
        url = parent.remote.address.resolve(url)
        folder = self._folder / f"{hashlib.sha256(ascii(url).encode()).hexdigest()[:16]}.git"
        remote = parent.remote.follow(url, folder, f"submodule {printable(path)}", same_transport=True)
        await remote.prepare()
        listing = await remote.listing("--symref")
        kinds = ("heads", "tags") if self._tags else ("heads",)
        refspecs = (f"+refs/{kind}/*:refs/{kind}/*" for kind in kinds)
        await remote.fetch(*refspecs, flags=("--no-tags", "--prune"))
        commit = submodule.commit
        if (await remote.git.attempt("update-ref", _RECORDED + commit, f"{commit}^{{commit}}")).code:
            try:
                await remote.fetch(f"+{commit}:{_RECORDED}{commit}")
            except PublisherError as error:
                if error.kind == "Unreachable":
                    raise
                raise remote.error(
                    "Denied", f"it lacks commit {commit[:12]}, which the target records"
                ) from None
        return Source(remote, commit, path, listing.head_branch or "")
