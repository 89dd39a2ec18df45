"""The runner's copy of one remote repository. Checkouts borrow its objects, and know it as their `origin`."""

import asyncio
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from clawflow.publisher import lfs
from clawflow.publisher.exchange import Exchange, Fetched, Wanted, WantedContent
from clawflow.publisher.gitcli import SETTINGS, Git
from clawflow.publisher.trees import Trees, is_in_cone
from clawflow.replacing import link_or_copy, write_whole
from clawflow.runner.git import layout

# What agents' own git commands need. Hooks stay theirs to set up, and ours to ignore.
AGENT_SETTINGS = {
    key: SETTINGS[key] for key in ("user.name", "user.email", "gc.auto", "maintenance.auto", "core.fsync")
}
# What a `check` or an agent's own test run leaves in a repository that has no .gitignore yet.
NEVER_WORK = "__pycache__/\n.DS_Store\n"
_MODULES = "clawflow-modules"
_READ_ONLY = "origin is read-only. Leave your work in this folder: Clawflow commits and pushes it."


class Repository:
    def __init__(
        self, publisher: Exchange, directory: Path, *, lfs_content: bool = False, names: Sequence[str] = ()
    ) -> None:
        """`names` lead to a submodule, with one for each level. The Run's own repository has none."""
        self.git = Git(directory)
        self.trees = Trees(self.git)
        self.lfs_content = lfs_content
        self._publisher, self._names = publisher, list(names)
        self._record = directory / "clawflow-fetched.json"
        self._children: dict[str, Repository] = {}
        self._with_lfs: set[str] = set()  # the commits whose LFS content is known to be here
        self.last = Fetched.model_validate_json(self._record.read_bytes()) if self._record.exists() else None

    def submodule(self, name: str) -> "Repository":
        if name not in self._children:
            directory = self.git.directory / _MODULES / f"{quote(name, safe='')}.git"
            self._children[name] = Repository(
                self._publisher, directory, lfs_content=self.lfs_content, names=[*self._names, name]
            )
        return self._children[name]

    def has_children(self) -> bool:
        return (self.git.directory / _MODULES).exists()

    async def download(self, *, first: bool = False, home: str | None = None) -> Fetched:
        """Take the objects that are new on the remote. No ref moves until `record`."""
        have = sorted(set(self.last.refs.values())) if self.last else []
        wanted = None if first else Wanted(submodule=self._names, have=have, shallow=self._shallow())
        with tempfile.TemporaryDirectory(dir=self.git.directory) as scratch:
            bundle = Path(scratch, "bundle")
            fetched = await self._publisher.fetch(bundle, home, wanted)
            if shallow := sorted({*self._shallow(), *fetched.shallow}):
                write_whole(self.git.directory / "shallow", "\n".join(shallow) + "\n", durable=True)
            if first:
                await self._initialize(fetched.branch)
            if bundle.exists():
                await self.git("bundle", "unbundle", bundle)
        return fetched

    def record(self, fetched: Fetched) -> None:
        layout.set_refs(self.git.directory, fetched.refs, dropped=self.last.refs if self.last else ())
        write_whole(self._record, fetched.model_dump_json(), durable=True)
        self.last = fetched

    async def fetch_submodules(self, commit: str, sparse: Sequence[str] = ()) -> None:
        """Fetch those that `commit` has, at any depth, with their LFS content."""
        for submodule in (await self.trees.contents(commit)).submodules:
            if submodule.name and is_in_cone(submodule.path, sparse):
                child = self.submodule(submodule.name)
                if child.last is None:
                    settings = {"core.bare": "true", **layout.file_system_settings(self.git.directory)}
                    layout.create(child.git.directory, "ref: refs/heads/main", settings)
                    layout.write(child.git.directory / "info" / "exclude", NEVER_WORK)
                child.record(await child.download())
                await child.fetch_lfs(submodule.commit)
                await child.fetch_submodules(submodule.commit)

    async def fetch_lfs(self, commit: str, sparse: Sequence[str] = ()) -> None:
        """Have what a checkout of `commit` needs: git-lfs, and the content of its LFS files."""
        if commit in self._with_lfs or not (await self.trees.contents(commit)).uses_lfs:
            return
        await lfs.require_program()
        pointers = await lfs.pointers_in(self.git, commit) if self.lfs_content else []
        if needed := lfs.missing(self.git.directory, (it for it in pointers if is_in_cone(it.path, sparse))):
            with tempfile.TemporaryDirectory(dir=self.git.directory) as scratch:
                wanted = WantedContent(submodule=self._names, pointers=needed)
                await self._publisher.fetch_lfs(Path(scratch), wanted)
                for file in Path(scratch).iterdir():
                    await asyncio.to_thread(
                        link_or_copy, file, lfs.object_path(self.git.directory, file.name)
                    )
        self._with_lfs.add(commit)

    def git_in(self, path: Path, index: Path, settings: Mapping[str, str] | None = None) -> Git:
        """Git for the files at `path`, which reads nothing of the repository that may be there."""
        # A look at a submodule's edits would run git with that submodule's own settings.
        merged = {**self._lfs_settings(), "diff.ignoreSubmodules": "dirty", **(settings or {})}
        return replace(self.git, worktree=path, settings=merged, env={"GIT_INDEX_FILE": str(index)})

    def lend(self, path: Path, head: str, settings: Mapping[str, str] | None = None) -> None:
        """Make `path/.git` what a clone of this repository would be, but for the index and the objects."""
        assert self.last
        directory, source, default = path / ".git", self.git.directory, self.last.branch
        refs = {
            re.sub("^refs/heads/", "refs/remotes/origin/", name): target
            for name, target in self.last.refs.items()
            if name.startswith(("refs/heads/", "refs/tags/"))
        }
        if tip := self.last.refs.get(f"refs/heads/{default}"):
            refs[f"refs/heads/{default}"] = tip
        layout.create(directory, head, self._clone_settings(default) | dict(settings or {}))
        layout.write(directory / "objects/info/alternates", f"{source / 'objects'}\n")
        layout.write(directory / "packed-refs", layout.packed_refs(refs))
        if tip:
            layout.write(directory / "refs/remotes/origin/HEAD", f"ref: refs/remotes/origin/{default}\n")
        if shallow := self._shallow():
            layout.write(directory / "shallow", "\n".join(shallow) + "\n")

    def _clone_settings(self, default: str) -> dict[str, str]:
        source, branches = self.git.directory, "*" if self._names else default
        settings = {
            "core.bare": "false",
            **layout.file_system_settings(source),
            **AGENT_SETTINGS,
            **self._lfs_settings(),
            "remote.origin.url": str(source),
            "remote.origin.fetch": f"+refs/heads/{branches}:refs/remotes/origin/{branches}",
            # Git runs this in place of the program that would receive a push.
            "remote.origin.receivepack": f"echo {shlex.quote(_READ_ONLY)} >&2; false",
        }
        if default:
            settings |= {
                f"branch.{default}.remote": "origin",
                f"branch.{default}.merge": f"refs/heads/{default}",
            }
        for child in source.glob(f"{_MODULES}/*.git"):
            name = unquote(child.name.removesuffix(".git"))
            settings |= {f"submodule.{name}.url": str(child), f"submodule.{name}.active": "true"}
        if self._names:
            # `git submodule update --remote` needs the first. The second lets a task move the submodule to a
            # commit whose LFS content has not been fetched yet.
            settings |= {"protocol.file.allow": "always", "lfs.skipdownloaderrors": "true"}
        return settings

    def _lfs_settings(self) -> dict[str, str]:
        # These override .lfsconfig, since all the content that a checkout can have is here.
        here = {"lfs.url": f"file://{self.git.directory}", "lfs.fetchinclude": "", "lfs.fetchexclude": ""}
        return {**lfs.filter_settings(content=self.lfs_content), **here, "lfs.skipdownloaderrors": "false"}

    async def _initialize(self, branch: str) -> None:
        directory = self.git.directory
        await Git(directory, directory.parent).create(branch)
        with (directory / "config").open("a") as config:
            config.write(layout.config_text({"extensions.worktreeConfig": "true", **AGENT_SETTINGS}))
        layout.write(directory / "info" / "exclude", NEVER_WORK)

    def _shallow(self) -> list[str]:
        file = self.git.directory / "shallow"
        return file.read_text().split() if file.exists() else []
