"""Reads from a commit what a clone of it needs besides Git objects: its submodules, and whether it uses LFS."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from clawflow.publisher.gitcli import Git

_REMEMBERED = 64
_LFS_ATTRIBUTE = re.compile(rb"^[^#\n].*\sfilter=lfs\b", re.MULTILINE)


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str
    # Both are empty if a recursive clone would leave its folder empty.
    name: str = ""
    url: str = ""


@dataclass(frozen=True)
class Contents:
    submodules: list[Submodule]
    uses_lfs: bool


class Trees:
    """Reads the Contents of one repository's commits, and remembers the latest."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._known: dict[str, Contents] = {}

    async def contents(self, commit: str) -> Contents:
        """`commit` is the hash of a commit or a tree."""
        found = self._known.get(commit) or await self._read(commit)
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        self._known[commit] = found
        return found

    async def _read(self, commit: str) -> Contents:
        listing = "\0" + await self._git("ls-tree", "-rz", commit)
        links = re.findall(r"\x00160000 commit (\w+)\t([^\0]+)", listing)
        files = re.findall(r"\x00100\d+ blob (\w+)\t(?:[^\0]*/)?\.gitattributes(?=\0)", listing)
        attributes = await self._git.read_objects(files)
        declared = await _declarations(self._git, commit) if links else {}
        submodules = [Submodule(path, target, *declared.get(path, ())) for target, path in links]
        return Contents(submodules, any(map(_LFS_ATTRIBUTE.search, attributes.values())))


async def read_config(git: Git, commit: str, file: str) -> dict[str, str]:
    """The settings in a committed file that has git's syntax. A file that is missing or malformed has none."""
    reply = await git.attempt("config", "--no-includes", "-z", "--list", f"--blob={commit}:{file}")
    entries = (entry.partition("\n") for entry in reply.out.split("\0")[:-1])
    return {key: value for key, _, value in entries}


def is_in_cone(path: str, sparse: Sequence[str]) -> bool:
    """Whether a sparse checkout of these folders has the file or submodule at `path`."""
    parent = PurePosixPath(path).parent
    folders = [PurePosixPath(folder.strip("/")) for folder in sparse]
    return not folders or any(parent.is_relative_to(it) or it.is_relative_to(parent) for it in folders)


async def _declarations(git: Git, commit: str) -> dict[str, tuple[str, str]]:
    """The name and address of each submodule, by its path."""
    settings, declared = await read_config(git, commit, ".gitmodules"), {}
    for key, path in settings.items():
        if found := re.fullmatch(r"submodule\.(.+)\.path", key):
            name, url = found[1], settings.get(f"submodule.{found[1]}.url")
            # Git ignores a name that would lead out of .git/modules.
            valid = url and name.isprintable() and ".." not in name.split("/") and not name.startswith("/")
            if url and valid and settings.get(f"submodule.{name}.update") != "none":
                declared[path] = name, url
    return declared
