"""Checks submodules out in workspaces, and finds work in them that no commit of the workspace could keep.

Each submodule has one Repository, which all workspaces share. A checkout of it borrows its objects, as a
workspace does the store's.
"""

import asyncio
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from clawflow.publisher.gitcli import Git, GitError, name_files, printable
from clawflow.publisher.trees import Submodule, is_in_cone
from clawflow.replacing import write_whole
from clawflow.runner.git import files, layout
from clawflow.runner.git.repository import Repository

_ADVICE = "Work in a submodule cannot be committed: undo it, or move it out of the submodule"


class Submodules:
    """Those of one checkout, which is a workspace or itself a submodule."""

    def __init__(self, repository: Repository, folder: Path, *, sparse: Sequence[str] = ()) -> None:
        self._repository, self._folder, self._sparse = repository, folder, sparse

    async def sync(self, commit: str) -> None:
        """The checkout's own files are already those of `commit`."""
        submodules = (await self._repository.trees.contents(commit)).submodules
        paths = [submodule.path for submodule in submodules]
        record = self._private(self._folder, "submodules")
        earlier = json.loads(record.read_text()) if record.exists() else []
        for path in earlier:
            if path not in paths:
                await self._remove(path, commit)
        if earlier != paths:
            write_whole(record, json.dumps(paths))
        for submodule in submodules:
            folder = self._folder / submodule.path
            if child := self._child(submodule):
                await self._check_out(child, folder, submodule)
            elif self._is_real(submodule.path):
                for entry in list(folder.iterdir()):
                    await asyncio.to_thread(layout.remove, entry)

    async def problems(self, tree: str, prefix: str = "") -> list[str]:
        """`tree` says which submodules there are, and `prefix` is this checkout's path in the workspace."""
        found = []
        for submodule in (await self._repository.trees.contents(tree)).submodules:
            folder, child = self._folder / submodule.path, self._child(submodule)
            path = prefix + printable(submodule.path)
            if not self._is_real(submodule.path) or not (names := sorted(it.name for it in folder.iterdir())):
                continue
            if child and ".git" in names:
                found += await self._problems_in(child, folder, path)
            else:
                found.append(
                    f"The submodule {path} is not checked out, but holds {name_files(names)}. {_ADVICE}"
                )
        return found

    def _child(self, submodule: Submodule) -> Repository | None:
        """The repository to check it out from, if it is one that is checked out."""
        if not (submodule.name and is_in_cone(submodule.path, self._sparse)):
            return None
        child = self._repository.submodule(submodule.name)
        return child if child.last else None

    async def _check_out(self, child: Repository, folder: Path, submodule: Submodule) -> None:
        if not self._is_real(submodule.path):
            layout.remove(folder)
            folder.mkdir(parents=True)
        index = self._private(folder, "index")
        git = child.git_in(folder, index)
        try:
            await child.fetch_lfs(submodule.commit)
            await git("read-tree", "--reset", "-u", submodule.commit)
            await git("clean", "-ffdq")
        except GitError as error:
            raise GitError(f"cannot check out the submodule {printable(submodule.path)}: {error}") from None
        child.lend(folder, submodule.commit)
        shutil.copy2(index, folder / ".git" / "index")
        shutil.copy(child.git.directory / "info" / "exclude", folder / ".git" / "info")
        await Submodules(child, folder).sync(submodule.commit)

    async def _remove(self, path: str, commit: str) -> None:
        """Delete a former submodule, but for the files that `commit` has in its place."""
        if not self._is_real(path):
            return
        listing = ("--literal-pathspecs", "ls-tree", "-rtz", "--name-only", commit, "--", path)
        kept = {self._folder / name for name in await self._repository.git.paths(*listing)}
        await asyncio.to_thread(_remove_all_but, self._folder / path, kept)
        for parent in (self._folder / path).parents:
            if parent == self._folder or any(parent.iterdir()):
                break
            parent.rmdir()

    async def _problems_in(self, child: Repository, folder: Path, path: str) -> list[str]:
        # Git follows a `.git` that is a file, as `git submodule absorbgitdirs` leaves it.
        shown = await Git(folder.parent, env={"GIT_DIR": str(folder / ".git")}).attempt("show-ref", "--head")
        refs = {name: commit for commit, name in re.findall(r"(?m)^(\w+) (.+)$", shown.out)}
        if not (head := refs.get("HEAD")):
            return [f"The submodule {path} has no commit checked out. Run `git submodule update`."]
        tips = {name: commit for name, commit in refs.items() if re.match("HEAD|refs/heads/", name)}
        # The shared repository never takes in a workspace's objects, so what it has came from the remote.
        answers = await child.git("cat-file", "--batch-check", stdin="\n".join(tips.values()) + "\n")
        local = [name for name, commit in tips.items() if f"{commit} missing" in answers]
        has = ["a stash"] if "refs/stash" in refs else []
        if local:
            places = name_files([name.removeprefix("refs/heads/") for name in local])
            has.append(f"a commit that its remote does not have, at {places}")
        nested = []
        if "HEAD" not in local:
            edited, untracked = await self._changes(child, folder, head)
            has += [f"uncommitted changes to {name_files(edited)}"] if edited else []
            has += [f"untracked files: {name_files(untracked)}"] if untracked else []
            nested = await Submodules(child, folder).problems(head, f"{path}/")
        own = [f"The submodule {path} has {'; and '.join(has)}. {_ADVICE}"] if has else []
        return own + nested

    async def _changes(self, child: Repository, folder: Path, head: str) -> tuple[list[str], list[str]]:
        """The files that differ from `head`, and the untracked ones."""
        with tempfile.TemporaryDirectory(dir=child.git.directory) as scratch:
            if (index := self._private(folder, "index")).exists():
                shutil.copy2(index, Path(scratch, "index"))
            git = child.git_in(folder, Path(scratch, "index"))
            await git("read-tree", "--reset", head)
            fields = await git.paths("diff", "--raw", "-z", "--no-abbrev", "--ignore-submodules=dirty")
            untracked = await git.paths("ls-files", "-z", "--others", "--exclude-standard")
        entries = zip(fields[::2], fields[1::2], strict=True)
        return [name for details, name in entries if not _is_as_committed(folder / name, details)], untracked

    def _is_real(self, path: str) -> bool:
        """Whether it is a folder of the checkout, and not a link to one elsewhere."""
        folder = self._folder / path
        return folder.is_dir() and folder.resolve() == self._folder.resolve() / path

    def _private(self, folder: Path, suffix: str) -> Path:
        """A file about a checkout, kept where no task has a reason to go."""
        records = self._repository.git.directory / "clawflow-checkouts"
        records.mkdir(exist_ok=True)
        return records / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.{suffix}"


def _remove_all_but(path: Path, kept: set[Path]) -> None:
    if path not in kept:
        layout.remove(path)
    elif path.is_dir() and not path.is_symlink():
        for entry in list(path.iterdir()):
            _remove_all_but(entry, kept)


def _is_as_committed(file: Path, details: str) -> bool:
    """Git also lists an untouched file whose attributes have changed, such as an old one with CRLF endings."""
    old_mode, new_mode, blob, *_ = details.removeprefix(":").split()
    if old_mode != new_mode or not new_mode.startswith("100"):
        return False
    return files.blob_id(file) == blob
