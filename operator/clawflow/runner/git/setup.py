"""Keeps a folder's `setup` in step with the code in it, and keeps what `setup` made out of commits."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawflow.publisher.gitcli import Git
from clawflow.runner.git import files
from clawflow.runner.git.checkout import Changed, Checkout

DEFAULT_INPUTS = tuple(
    f"**/{name}"
    for names in (
        "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml",
        "bun.lock bun.lockb deno.json deno.lock .npmrc .nvmrc .node-version",
        "pyproject.toml setup.py setup.cfg requirements*.txt requirements*.lock requirements/*.txt Pipfile",
        "Pipfile.lock poetry.lock uv.lock pdm.lock environment.yml pixi.toml pixi.lock .python-version",
        "go.mod go.sum Cargo.toml Cargo.lock Gemfile Gemfile.lock *.gemspec composer.json composer.lock",
        "pom.xml build.gradle* settings.gradle* libs.versions.toml *.csproj packages.lock.json mix.exs mix.lock",
        "pubspec.yaml pubspec.lock Package.swift Package.resolved .tool-versions mise.toml",
    )
    for name in names.split()
)
# A new folder with more files than this is ignored whole: git tries every pattern on every file.
_LISTED_FILES = 100

Fingerprints = dict[str, tuple[int, str]]  # by path, a file's stamp and the hash of its content
RunSetup = Callable[[Path], Awaitable[object]]


@dataclass
class SetupRecord:
    """What `setup` did to one folder."""

    commit: str | None = None  # whose inputs it ran on; None if it has yet to succeed
    edits: str | None = None  # a commit of what it did to tracked files
    edited_paths: list[str] = field(default_factory=list)
    edited: Fingerprints = field(default_factory=dict)  # of those that have its edits now
    made: Fingerprints = field(default_factory=dict)  # of its new files in old folders
    inside: Fingerprints = field(default_factory=dict)  # of its files in small new folders
    ignored: list[str] = field(default_factory=list)  # gitignore patterns for its large new folders
    untracked: list[str] = field(default_factory=list)  # all that it left untracked, ignored or not
    submodules: list[str] = field(default_factory=list)  # the store's sentences on what it left in those

    def patterns(self) -> list[str]:
        return [*self.ignored, *map(files.ignore_pattern, (*self.made, *self.inside))]

    def owns(self, root: Path, path: str) -> bool:
        """Whether a file that differs from the commit is as `setup` left it, and so no task's work."""
        if not (left := self.made.get(path) or self.edited.get(path)):
            return path in self.inside
        return files.stamp(root / path) == left[0] or files.fingerprint(root / path) == left[1]

    def was_altered(self, root: Path) -> bool:
        """Whether a task has changed a file that is never committed, since it is in a folder of setup's."""
        return any(
            files.stamp(root / it) != left[0] and files.fingerprint(root / it) != left[1]
            for it, left in self.inside.items()
        )

    def note_edits(self, root: Path, changes: Sequence[Changed]) -> None:
        """Call it when the edits have been put on top of another commit."""
        self.edited = _fingerprints(root, list({it.path for it in changes}.intersection(self.edited_paths)))

    def give_up_changed(self, root: Path) -> None:
        """A file that a task has changed and committed is not its own again if it gets its old content back."""
        for known in (self.made, self.edited):
            known |= {path: (-1, "-") for path in known if not self.owns(root, path)}

    async def is_stale(self, git: Git, root: Path, commit: str, inputs: Sequence[str]) -> bool:
        if self.commit is None or not all(os.path.lexists(root / path) for path in self.made):
            return True
        return await differ(git, self.commit, commit, inputs)

    async def note_changes(self, checkout: Checkout, commit: str, changes: Sequence[Changed]) -> None:
        """Take `changes` as the doing of `setup`, which has just run on `commit`."""
        root, tracked = checkout.path, [it for it in changes if not it.added]
        self.edited_paths = [it.path for it in tracked]
        self.note_edits(root, tracked)
        self.edits = None
        if tracked:
            self.edits = await checkout.git.commit_tree(await checkout.snapshot(tracked), [commit], "Setup")
        self.made, self.inside = {}, {}
        if not (added := [it.path for it in changes if it.added]):
            return
        listing = ("ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        folders: dict[str, list[str]] = {
            it: [] for it in await checkout.git.paths(*listing) if it.endswith("/")
        }
        for path in added:
            prefixes = (path[: index + 1] for index, character in enumerate(path) if character == "/")
            if folder := next((prefix for prefix in prefixes if prefix in folders), None):
                folders[folder].append(path)
            else:
                self.made |= _fingerprints(root, [path])
        for folder, paths in folders.items():
            if len(paths) > _LISTED_FILES:
                self.ignored.append(files.ignore_pattern(folder))
            else:
                self.inside |= _fingerprints(root, paths)


async def differ(git: Git, first: str, second: str, globs: Sequence[str]) -> bool:
    if first == second or not globs:
        return False
    paths = (f":(glob){glob.strip('/')}" for glob in globs)
    return bool(await git("diff-tree", "-r", "--name-only", first, second, "--", *paths))


def _fingerprints(root: Path, paths: Sequence[str]) -> Fingerprints:
    return {path: (files.stamp(root / path), files.fingerprint(root / path)) for path in paths}
