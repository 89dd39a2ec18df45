"""One folder of files, and the index by which Clawflow tells what has changed in it.

That index, and the repository that these commands use, are out of the task's hands. So nothing that a task does
with its own git can hide a change, or make these commands run its hooks or filters.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clawflow.publisher.gitcli import Git
from clawflow.publisher.merging import merge_preferring, merge_tree
from clawflow.runner.git import files
from clawflow.runner.git.store import Store

_PLAIN_MODES = ("100644", "100755")


class Changed(NamedTuple):
    path: str  # that of a nested repository ends with a slash
    added: bool = False  # the index does not have it
    deleted: bool = False


class Checkout:
    def __init__(self, store: Store, path: Path, directory: Path) -> None:
        """`directory` holds the index, and the patterns of what is ignored in this folder alone."""
        self.path = path
        self.index = directory / "index"
        self.excludes = directory / "excludes"
        self.indexed: str | None = None  # the commit or tree that the index is known to hold
        self._store = store
        self._written = directory / "written"  # its time is that of the last checkout

    @property
    def git(self) -> Git:
        git = self._store.git_in(self.path, self.index)
        return replace(git, settings={**git.settings, "core.excludesFile": str(self.excludes)})

    async def write(self, commit: str, overlays: Sequence[str] = ()) -> None:
        """Make the tracked files those of `commit`, with the changes of `overlays` on top, uncommitted."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.indexed = None
        await self.git("read-tree", "--reset", "-u", await self._overlaid(commit, overlays))
        self._written.touch()
        if overlays:
            await self.reset_index(commit)
        self.indexed = commit

    async def reset_index(self, commit: str) -> None:
        """No file is touched."""
        if self.indexed != commit:
            await self.git("read-tree", "--reset", commit)
            self.indexed = commit

    async def changes(self, git: Git | None = None) -> list[Changed]:
        """How the folder differs from the index, but for ignored files."""
        flags = ("--porcelain=v2", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")
        found = []
        for entry in await (git or self.git).paths("status", *flags):
            if entry.startswith("? "):
                found.append(Changed(entry[2:], added=True))
                continue
            _, state, _, _, indexed_mode, mode, _, blob, path = entry.split(" ", 8)
            same_mode = mode == indexed_mode and mode in _PLAIN_MODES
            if state[1] != "." and not (same_mode and await self._is_as_checked_out(path, blob)):
                found.append(Changed(path, deleted=state[1] == "D"))
        return found

    async def untracked(self) -> set[str]:
        """All that the index lacks, ignored or not. A whole folder is one item, even if it is empty."""
        return set(await self.git.paths("ls-files", "-z", "--others", "--directory"))

    async def files_in(self, repositories: Sequence[str]) -> list[Changed]:
        """The files in nested repositories. Git would record only their heads, which nobody could fetch."""
        found: list[Changed] = []
        with self._spare_index() as spare:
            while folders := tuple(repositories):
                await look_inside(spare, folders)
                inside = [it for it in await self.changes(spare) if it.added and it.path.startswith(folders)]
                repositories = [it.path for it in inside if it.path.endswith("/")]
                found += [it for it in inside if not it.path.endswith("/")]
        return found

    async def stage(self, changes: Sequence[Changed], git: Git | None = None) -> None:
        if git is None:
            git, self.indexed = self.git, None
        for deleted, flags in ((True, ["--force-remove"]), (False, ["--add", "--remove", "--replace"])):
            if paths := "".join(f"{it.path.removesuffix('/')}\0" for it in changes if it.deleted == deleted):
                await git("update-index", "-z", *flags, "--stdin", stdin=paths)

    async def snapshot(self, changes: Sequence[Changed]) -> str:
        """The tree of the index with these changes. The index itself stays as it is."""
        with self._spare_index() as spare:
            await self.stage(changes, spare)
            return await spare("write-tree")

    async def clean(self, spared: Callable[[str], bool]) -> None:
        """Remove the files that are neither tracked, ignored nor spared."""
        while strays := [it.path for it in await self.changes() if it.added and not spared(it.path)]:
            for path in strays:
                files.remove(self.path, path)
            if not any(path.endswith(".gitignore") for path in strays):  # else it may have hidden others
                return

    async def _is_as_checked_out(self, path: str, blob: str) -> bool:
        """Git calls a file modified if today's attributes would store it differently, even if nobody touched it."""
        file = self.path / path
        with contextlib.suppress(OSError):
            if files.blob_id(file) == blob:
                return True
            if files.stamp(file) <= files.stamp(self._written):
                expected = await self.git.attempt("cat-file", "--filters", f"--path={path}", blob)
                return os.fsencode(expected.out) == file.read_bytes()
        return False

    async def _overlaid(self, commit: str, overlays: Sequence[str]) -> str:
        """Each overlay is a commit whose own changes are applied. In a conflict, what is committed wins."""
        git, tree = self._store.git, f"{commit}^{{tree}}"
        for overlay in overlays:
            # With the overlay's parent as their merge base, only the overlay's own changes come across.
            ours = await git.commit_tree(tree, [f"{overlay}^"], "Uncommitted edits")
            merged, conflicts = await merge_tree(git, ours, overlay)
            if conflicts is not None:
                edited = await git.paths("diff-tree", "-r", "-z", "--name-only", commit, tree)
                with self._keeping_both(set(edited) & set(conflicts)) as lenient:
                    merged = await merge_preferring(lenient, ours, overlay)
            tree = merged
        return tree

    @contextlib.contextmanager
    def _keeping_both(self, paths: Collection[str]) -> Iterator[Git]:
        """Scripts that ran side by side and each added lines to one file both keep theirs."""
        git = self._store.git
        with tempfile.NamedTemporaryFile(dir=self.index.parent) as attributes:
            attributes.write(
                os.fsencode("".join(f"{files.ignore_pattern(it)} merge=union\n" for it in paths))
            )
            attributes.flush()
            yield replace(git, settings={**git.settings, "core.attributesFile": attributes.name})

    @contextlib.contextmanager
    def _spare_index(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(dir=self.index.parent) as folder:
            # The copy keeps its time, by which git knows which entries it cannot trust.
            yield self._with_index(Path(shutil.copy2(self.index, folder)))

    def _with_index(self, index: Path) -> Git:
        git = self.git
        return replace(git, env={**git.env, "GIT_INDEX_FILE": str(index)})

    async def staged_in(self, index: Path, start: str) -> dict[str, str]:
        """How another index of this folder differs from `start`: git's status letter for each path."""
        flags = ("--cached", "-z", "--name-status", "--no-renames")
        reply = await self._with_index(index).attempt("diff-index", *flags, start)
        fields = [] if reply.code else reply.out.split("\0")[:-1]
        return dict(zip(fields[1::2], fields[::2], strict=True))


async def look_inside(git: Git, repositories: Sequence[str]) -> None:
    """Make git treat nested repositories as plain folders, which it does once the index has a file in them."""
    blob = await git("hash-object", "-w", "--stdin", stdin="")
    entries = "".join(f"100644 {blob}\t{folder}.clawflow-nested\0" for folder in repositories)
    await git("update-index", "-z", "--index-info", stdin=entries)
