"""Writes and reads the files of a `.git` folder directly, where a git process for each would slow every task."""

import contextlib
import hashlib
import os
import re
import shutil
import time
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from clawflow.publisher.gitcli import EMAIL, NAME
from clawflow.replacing import link_or_copy, replacing, write_whole

# `git init` finds these out by trying them on the file system.
_PROBED = re.compile(r"^\s*(filemode|symlinks|ignorecase|precomposeunicode) = (\w+)$", re.MULTILINE)


def create(directory: Path, head: str, settings: Mapping[str, str]) -> None:
    """Make an empty repository in place of whatever is at `directory`. `head` is the content of HEAD."""
    remove(directory)
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (directory / name).mkdir(parents=True)
    write(directory / "config", config_text({"core.repositoryformatversion": "0", **settings}))
    write(directory / "HEAD", f"{head}\n")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def write(file: Path, text: str) -> None:
    try:
        file.unlink()  # emptying it would make some file systems write the new content out at once
    except FileNotFoundError:
        file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(os.fsencode(text))


def write_commit(directory: Path, tree: str, parents: Iterable[str], message: str) -> str:
    """What `git commit-tree` does, durably, without its process. `tree` and `parents` are whole ids."""
    identity = f"{NAME} <{EMAIL}> {int(time.time())} +0000"
    headers = [
        f"tree {tree}",
        *(f"parent {it}" for it in parents),
        f"author {identity}",
        f"committer {identity}",
    ]
    body = "\n".join([*headers, "", message, ""]).encode(errors="replace")
    content = b"commit %d\0%s" % (len(body), body)
    commit = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    (folder := directory / "objects" / commit[:2]).mkdir(exist_ok=True)
    with replacing(folder / commit[2:], durable=True) as file:
        file.write(zlib.compress(content))
    return commit


def config_text(settings: Mapping[str, str]) -> str:
    sections: dict[str, list[str]] = {}
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        header = f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]"
        sections.setdefault(header, []).append(f"\t{name} = {_quoted(value)}\n")
    return "".join(f"{header}\n{''.join(lines)}" for header, lines in sections.items())


def file_system_settings(directory: Path) -> dict[str, str]:
    """What `git init` learnt about the file system when it made this repository."""
    config = (directory / "config").read_text(errors="replace")
    return {f"core.{name}": value for name, value in _PROBED.findall(config)}


def packed_refs(refs: Mapping[str, str]) -> str:
    return "".join(f"{target} {name}\n" for name, target in sorted(refs.items()))


def set_refs(directory: Path, refs: Mapping[str, str], dropped: Iterable[str] = ()) -> None:
    """Set any number of refs with one write."""
    file = directory / "packed-refs"
    text = os.fsdecode(file.read_bytes()) if file.exists() else ""
    packed = {name: target for target, name in re.findall(r"^(\w+) (.+)$", text, re.MULTILINE)}
    for name in dropped:
        packed.pop(name, None)
    write_whole(file, packed_refs({**packed, **refs}), durable=True)
    for name in refs:
        if (directory / name).is_file():  # it would hide the packed one
            (directory / name).unlink()


def absorb(source: Path, target: Path) -> None:
    """Give the repository `target` the objects, packs and LFS objects that `source` has of its own."""
    if source.is_symlink():
        return
    loose = [f"objects/{name}" for name in _names(source / "objects") if len(name) == 2]
    for folder in loose:
        _link_all(source, target, folder, r"[0-9a-f]{38}")
    # Git sees a pack as soon as it has an index, so the index comes last.
    _link_all(source, target, "objects/pack", r"\w+-[0-9a-f]{40}\.pack")
    _link_all(source, target, "objects/pack", r"\w+-[0-9a-f]{40}\.idx")
    for first in _names(source / "lfs/objects"):
        for second in _names(source / "lfs/objects" / first):
            _link_all(source, target, f"lfs/objects/{first}/{second}", r"[0-9a-f]{64}")


def _link_all(source: Path, target: Path, folder: str, pattern: str) -> None:
    for name in _names(source / folder):
        if re.fullmatch(pattern, name) and not (target / folder / name).exists():
            with contextlib.suppress(FileNotFoundError):  # a `git gc` in the background has just packed it
                link_or_copy(source / folder / name, target / folder / name)


def _names(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if not entry.is_symlink()]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
