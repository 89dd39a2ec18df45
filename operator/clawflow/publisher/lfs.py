"""What both sides know of Git LFS: the pointers in commits, and where a repository keeps their content."""

import asyncio
import functools
import hashlib
import mmap
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from clawflow import toolchain
from clawflow.publisher.exchange import Pointer, PublisherError
from clawflow.publisher.gitcli import Git, revision_range
from clawflow.replacing import replacing

_POINTER_LIMIT = 1024  # a pointer is smaller than this many bytes
_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\s+(?:ext-.*\s+)*"
    rb"oid sha256:([0-9a-f]{64})\s+size ([1-9]\d*)\s*"
)


def object_path(repository: Path, oid: str) -> Path:
    return repository / "lfs" / "objects" / oid[:2] / oid[2:4] / oid


def missing(repository: Path, pointers: Iterable[Pointer]) -> list[Pointer]:
    return [pointer for pointer in pointers if not object_path(repository, pointer.oid).exists()]


def has_content(repository: Path) -> bool:
    return (repository / "lfs" / "objects").exists()


def search(repository: Path, pointers: Iterable[Pointer], lines: Collection[str]) -> set[tuple[str, str]]:
    """Each path and line, for the `lines` that are in the content which `repository` has of these files."""
    found: set[tuple[str, str]] = set()
    for pointer in pointers:
        if (path := object_path(repository, pointer.oid)).is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                found |= {(pointer.path, line) for line in lines if content.find(os.fsencode(line)) >= 0}
    return found


def copy_verified(source: Path, repository: Path, pointer: Pointer) -> bool:
    """Give `repository` a copy of `source`, and say whether that is the content which `pointer` names."""
    target, digest = object_path(repository, pointer.oid), hashlib.sha256()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with source.open("rb") as original, replacing(target, durable=True, shared=True) as copy:
            while chunk := original.read(1 << 20):
                digest.update(chunk)
                copy.write(chunk)
            if (digest.hexdigest(), copy.tell()) != (pointer.oid, pointer.size):
                raise ValueError(pointer.oid)
    except ValueError:
        return False
    return True


async def require_program() -> None:
    """Have git-lfs on the PATH, fetching it if the machine lacks it."""
    try:
        await asyncio.to_thread(toolchain.ensure_on_path, "git-lfs")
    except (toolchain.ToolchainError, OSError) as error:
        problem = f"the repository uses Git LFS, so install git-lfs or add it to the image. {error}"
        raise PublisherError("Denied", problem) from None


@functools.lru_cache(maxsize=4)
def _program_on(path: str | None) -> str | None:
    """Every git command in a workspace asks for this, and a search of PATH would slow each hand-off."""
    return shutil.which("git-lfs", path=path)


def filter_settings(*, content: bool = True) -> dict[str, str]:
    """What `git lfs install` sets, if the machine has git-lfs. Without `content`, pointers are checked out.

    Git starts the filter only for a file that has the LFS attribute, so it costs other repositories nothing.
    """
    if not (found := _program_on(os.environ.get("PATH"))):
        return {}
    program, skip = shlex.quote(found), "" if content else " --skip"
    return {
        "filter.lfs.process": f"{program} filter-process{skip}",
        "filter.lfs.clean": f"{program} clean -- %f",
        "filter.lfs.smudge": f"{program} smudge{skip} -- %f",
        "filter.lfs.required": "true",
    }


async def pointers_in(git: Git, commit: str) -> list[Pointer]:
    """The LFS files of a commit. A file that only looks like a pointer, without the attribute, is not one."""
    listing = "\0" + await git("ls-tree", "-rlz", commit)
    files = re.findall(r"\x00100\d+ blob (\w+) +(\d+)\t([^\0]+)", listing)
    small = {path: blob for blob, size, path in files if int(size) < _POINTER_LIMIT}
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        indexed = replace(git, env={**git.env, "GIT_INDEX_FILE": f"{folder}/index"})
        await indexed("read-tree", commit)
        paths = "".join(f"{path}\0" for path in small)
        fields = (await indexed("check-attr", "--cached", "-z", "--stdin", "filter", stdin=paths)).split("\0")
    tracked = [path for path, value in zip(fields[:-1:3], fields[2::3], strict=True) if value == "lfs"]
    return await _parse(git, [(path, small[path]) for path in tracked])


async def pointers_added(git: Git, tips: Iterable[str], known: Iterable[str]) -> list[Pointer]:
    """What looks like a pointer in any commit that `tips` have and `known` do not."""
    walk = revision_range(tips, known)
    filters = (f"--filter=blob:limit={_POINTER_LIMIT}", "--filter=object:type=blob")
    lines = await git("rev-list", "--objects", *filters, "--ignore-missing", "--stdin", stdin=walk)
    return await _parse(git, [(path, blob) for blob, path in re.findall(r"(?m)^(\w{40}) (.+)$", lines)])


async def _parse(git: Git, files: list[tuple[str, str]]) -> list[Pointer]:
    """The pointers among these paths and blobs."""
    blobs = await git.read_objects(blob for _, blob in files)
    matches = ((path, _POINTER.fullmatch(blobs[blob])) for path, blob in files)
    return [Pointer(path=_as_text(path), oid=m[1].decode(), size=int(m[2])) for path, m in matches if m]


def _as_text(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
