"""A repository as the user's own git reaches it, with their settings, credential helpers and SSH agent."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clawflow.client.errors import ClientError
from clawflow.publisher.address import Address
from clawflow.publisher.gitcli import Git, Reply

_PULL_REFS = ("refs/pull/*/head", "refs/merge-requests/*/head")
_BATCH = 500


@dataclass(frozen=True)
class Refs:
    heads: dict[str, str]  # the commit of each branch
    default: str | None
    proposed: set[str]  # the commits at the heads of pull requests, whether open or closed


@dataclass(frozen=True)
class UserRemote:
    name: str  # what git is given: a remote's name or an address
    address: Address
    git: Git  # the repository that objects are fetched into

    @classmethod
    def find(cls, given: str | None, scratch: Path) -> Self:
        """`given` is an address, or a remote of the current checkout. By default it is that checkout's `origin`.

        A checkout already has most of the history, and may hold the credential. An address is fetched into
        `scratch`.
        """
        here = _git("rev-parse", "--absolute-git-dir")
        name = given or "origin"
        if here.code == 0 and (url := _git("remote", "get-url", "--", name)).code == 0:
            return cls(name, Address.parse(url.out.strip()), Git(Path(here.out.strip()), ours=False))
        if not given and here.code:
            raise ClientError("This folder is no Git checkout. Give the repository's URL or path.")
        address = Address.parse(given or here.out.strip())
        _git("init", "-q", "--bare", "--template=", scratch)
        return cls(address.url, address, Git(scratch))

    @property
    def shown(self) -> str:
        """Its address, without any password."""
        return re.sub(r"(?<=://)[^/]*@", "", self.address.url)

    def refs(self) -> Refs:
        lines = self._talk("ls-remote", "--symref", "--", self.name, "HEAD", "refs/heads/*", *_PULL_REFS)
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", lines, re.MULTILINE)
        heads = {m[2]: m[1] for m in re.finditer(r"^(\w+)\trefs/heads/(.+)$", lines, re.MULTILINE)}
        proposed = re.findall(r"^(\w+)\trefs/(?:pull|merge-requests)/\d+/head$", lines, re.MULTILINE)
        return Refs(heads, default[1] if default else None, set(proposed))

    def fetch(self, heads: dict[str, str]) -> None:
        """Get these branches' commits. No ref of a checkout changes."""
        quiet = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        commits = "".join(f"{commit}\n" for commit in set(heads.values()))
        self._talk("fetch", *quiet, "--no-prune", "--refmap=", "--stdin", "--", self.name, stdin=commits)

    def delete(self, branches: dict[str, str]) -> dict[str, str]:
        """Delete each branch that is still at its commit. Gives the reason for each one that stays."""
        refused: dict[str, str] = {}
        names = list(branches)
        for first in range(0, len(names), _BATCH):
            batch = {f"refs/heads/{name}": name for name in names[first : first + _BATCH]}
            leases = (f"--force-with-lease={ref}:{branches[name]}" for ref, name in batch.items())
            flags = ("--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", *leases)
            reply = self._attempt("push", *flags, "--", self.name, *(f":{ref}" for ref in batch))
            deleted = set(re.findall(r"^-\t[^:\t]*:(.+)\t", reply.out, re.MULTILINE))
            verdicts = dict(re.findall(r"^!\t[^:\t]*:(.+)\t(.+)$", reply.out, re.MULTILINE))
            for ref in batch.keys() - deleted:
                moved = "stale info" in verdicts.get(ref, "")
                said = f"{verdicts.get(ref, '')} {reply.complaint}".strip()
                refused[batch[ref]] = "it has changed since it was listed" if moved else said
        return refused

    def password(self) -> str | None:
        """What the user's credential helper holds for it. Nobody is asked."""
        if self.address.scheme not in ("http", "https"):
            return None
        unasked = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
        reply = self._attempt("credential", "fill", stdin=f"url={self.address.url}\n", **unasked)
        found = re.search(r"^password=(.+)$", reply.out, re.MULTILINE)
        return found[1] if found else None

    def _talk(self, *arguments: str, stdin: str = "") -> str:
        reply = self._attempt(*arguments, stdin=stdin)
        if reply.code:
            raise ClientError(f"Cannot read {self.shown}: {reply.complaint}")
        return reply.out

    def _attempt(self, *arguments: str, stdin: str = "", **env: str) -> Reply:
        # The scratch repository is named, and a checkout is found as it was before.
        place = ["--git-dir", str(self.git.directory)] if self.git.ours else []
        return _git(*place, *arguments, stdin=stdin, **env)


def _git(*arguments: str | Path, stdin: str = "", **env: str) -> Reply:
    """Unlike the publisher's git, this one has the user's environment and can ask at their terminal."""
    done = subprocess.run(
        ["git", *arguments],
        input=os.fsencode(stdin),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C"} | env,
    )
    return Reply(done.returncode, os.fsdecode(done.stdout), done.stderr.decode(errors="replace"))
