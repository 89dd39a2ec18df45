"""The runner's copy of one remote repository. Workspaces borrow its objects, and know it as their `origin`."""

import shlex
from dataclasses import replace
from pathlib import Path

from clawflow.publisher.exchange import Fetched, Wanted
from clawflow.publisher.gitcli import SETTINGS, Git
from clawflow.replacing import write_whole
from clawflow.runner.git import layout

# What agents' own git commands need. Hooks stay theirs to set up, and ours to ignore.
AGENT_SETTINGS = {
    key: SETTINGS[key] for key in ("user.name", "user.email", "gc.auto", "maintenance.auto", "core.fsync")
}
_READ_ONLY = "origin is read-only. Leave your work in this folder: Clawflow commits and pushes it."


class Repository:
    def __init__(self, directory: Path) -> None:
        self.git = Git(directory)
        self._record = directory / "clawflow-fetched.json"
        self.last = Fetched.model_validate_json(self._record.read_bytes()) if self._record.exists() else None

    def wanted(self) -> Wanted:
        """The request for what has been added to the remote since the last fetch."""
        return Wanted(have=sorted(set(_refs(self.last).values())), shallow=self._shallow())

    async def unpack(self, bundle: Path, fetched: Fetched) -> None:
        """Take the objects of a fetch. No ref moves until `record`."""
        if shallow := sorted({*self._shallow(), *fetched.shallow}):
            write_whole(self.git.directory / "shallow", "\n".join(shallow) + "\n", durable=True)
        if bundle.exists():
            await self.git("bundle", "unbundle", bundle)

    def record(self, fetched: Fetched) -> None:
        layout.set_refs(self.git.directory, _refs(fetched), dropped=_refs(self.last))
        write_whole(self._record, fetched.model_dump_json(), durable=True)
        self.last = fetched

    def git_in(self, path: Path, index: Path, settings: dict[str, str]) -> Git:
        """Git for the files at `path`, which reads nothing of the repository that may be there."""
        return replace(self.git, worktree=path, settings=settings, env={"GIT_INDEX_FILE": str(index)})

    def lend(self, path: Path, head: str, settings: dict[str, str]) -> None:
        """Make `path/.git` what a clone of this repository would be, but for the index and the objects."""
        assert self.last
        directory, source, default = path / ".git", self.git.directory, self.last.branch
        origin = {
            "remote.origin.url": str(source),
            "remote.origin.fetch": f"+refs/heads/{default}:refs/remotes/origin/{default}",
            # Git runs this in place of the program that would receive a push.
            "remote.origin.receivepack": f"echo {shlex.quote(_READ_ONLY)} >&2; false",
            f"branch.{default}.remote": "origin",
            f"branch.{default}.merge": f"refs/heads/{default}",
        }
        layout.create(directory, head, {"core.bare": "false", **AGENT_SETTINGS, **origin, **settings})
        layout.write(directory / "objects/info/alternates", f"{source / 'objects'}\n")
        layout.write(directory / "packed-refs", layout.packed_refs(_refs(self.last)))
        layout.write(directory / "refs/remotes/origin/HEAD", f"ref: refs/remotes/origin/{default}\n")
        if shallow := self._shallow():
            layout.write(directory / "shallow", "\n".join(shallow) + "\n")

    def _shallow(self) -> list[str]:
        file = self.git.directory / "shallow"
        return file.read_text().split() if file.exists() else []


def _refs(fetched: Fetched | None) -> dict[str, str]:
    if fetched is None or fetched.commit is None:
        return {}
    names = (f"refs/heads/{fetched.branch}", f"refs/remotes/origin/{fetched.branch}")
    return {**fetched.refs, **dict.fromkeys(names, fetched.commit)}
