"""Small things that are done to the files of a working folder."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from clawflow.runner.git import layout

_MARKER = re.compile(rb"^(<{7}|>{7})( |$)", re.MULTILINE)


def fingerprint(path: Path) -> str:
    try:
        if path.is_symlink():
            return hashlib.sha256(os.fsencode(path.readlink())).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def blob_id(path: Path) -> str:
    """The id that Git would give the file's bytes as they are, with no conversion of line ends."""
    with path.open("rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()


def stamp(path: Path) -> int:
    """Changes whenever the file is written, even with the same content. It is 0 if there is no file."""
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0


def has_conflict_markers(path: Path) -> bool:
    return path.is_file() and bool(_MARKER.search(path.read_bytes()))


def remove(root: Path, name: str) -> None:
    layout.remove(root / name)
    remove_empty_parents(root, name)


def remove_empty_parents(root: Path, name: str) -> None:
    with contextlib.suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (root / parent).rmdir()


def empty(folder: Path) -> None:
    for entry in folder.iterdir():
        layout.remove(entry)


def ignore_pattern(path: str) -> str:
    """The gitignore pattern for exactly this path."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")
