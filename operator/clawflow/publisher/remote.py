"""The publisher's private copy of one remote repository, and the git commands that contact that remote.

The copy is only a cache: when it is lost, what it needs is fetched again.
"""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from clawflow.publisher.address import Address
from clawflow.publisher.credentials import Credentials
from clawflow.publisher.exchange import Kind, PublisherError
from clawflow.publisher.gitcli import Git, Reply
from clawflow.publisher.trees import Trees

ANSWER_SECONDS = 15.0
_SCHEMES = ("file", "git", "http", "https", "ssh")
_DENIED = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied|Host key verification"
    r"|not found|does not appear to be a git repo|returned error: 40[0-4]|certificate|dubious ownership"
    r"|not allowed|Permission to .* denied|invalid format|error in libcrypto|not our ref|unadvertised object",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Listing:
    """What a remote says that it has."""

    heads: dict[str, str]  # the commit of each branch
    head_branch: str | None  # the branch that HEAD names, if that branch exists
    head_commit: str | None


class RemoteCopy:
    def __init__(self, address: Address, credentials: Credentials, folder: Path, label: str) -> None:
        self.address = address
        self.credentials = credentials
        self.git = Git(folder)
        self.trees = Trees(self.git)
        self.label = label  # how messages name this remote, such as `repo.url`
        self._created = False

    def follow(self, url: str, folder: Path, label: str, *, same_transport: bool = False) -> "RemoteCopy":
        """The remote at an address that one of this repository's files gives. Raises PublisherError.

        It has the credential only if it is on the same host. With `same_transport`, an SSH address on this
        host is reached over HTTP if this remote is, and the other way round, since a Secret opens only one.
        """
        own, address = self.address, Address.parse(url)
        schemes, same_name = {own.scheme, address.scheme}, address.hostname == own.hostname
        crosses = same_name and "ssh" in schemes and bool(schemes & {"http", "https"})
        if crosses and same_transport:
            address = own.beside(address)
        trusted = (address.scheme, address.host) == (own.scheme, own.host)
        trusted |= crosses and address.scheme == "https" and bool(self.credentials.token)
        credentials = (
            self.credentials if trusted else Credentials(None, self.credentials.field, withheld=True)
        )
        followed = RemoteCopy(address, credentials, folder, label)
        if address.scheme == "file" and own.scheme != "file":
            raise followed.error("Denied", "a path is followed only from a repository that is itself a path")
        if address.scheme not in _SCHEMES or (
            address.scheme == "file" and not url.startswith(("/", "file:"))
        ):
            raise followed.error("Denied", "it is not an HTTPS, SSH or absolute address")
        if address.scheme == "ssh" and credentials.withheld:
            raise followed.error("Denied", f"SSH needs a key, and {credentials.advice}")
        return followed

    async def prepare(self) -> None:
        if not self._created:
            await self.git.create()
            self._created = True

    async def heads(self) -> dict[str, str]:
        """The remote's branches."""
        return (await self.listing("--heads")).heads

    async def listing(self, flag: str) -> Listing:
        """This is the one call with a deadline, so it goes before a transfer."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                lines = await self.talk("ls-remote", flag, refs=[])
        except TimeoutError:
            raise self.error("Unreachable", f"no answer in {ANSWER_SECONDS:.0f} s") from None
        branch = re.search(r"^ref: refs/heads/(.+)\tHEAD$", lines, re.MULTILINE)
        commit = re.search(r"^(\w+)\tHEAD$", lines, re.MULTILINE)
        heads = {m[2]: m[1] for m in re.finditer(r"^(\w+)\trefs/heads/(.+)$", lines, re.MULTILINE)}
        return Listing(heads, branch[1] if branch else None, commit[1] if commit else None)

    async def fetch(self, *refspecs: str, flags: tuple[str, ...] = ("--no-tags",)) -> None:
        await self.talk("fetch", "-q", "--update-shallow", "--keep", *flags, refs=list(refspecs))

    async def refs(self, *patterns: str) -> dict[str, str]:
        """The copy's own refs, but for any whose name is not text."""
        lines = await self.git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
        return dict(line.split(" ") for line in lines.split("\n") if line and line.isprintable())

    async def talk(self, *command: str, refs: list[str]) -> str:
        """Run a git command against the remote, with the credential. Raises PublisherError."""
        with self.credentials.applied(self.git, self.address) as git:
            reply = await git.attempt(*command, "--", self.address.url, *refs)
        if reply.code == 0:
            return reply.out
        if rejected := re.findall(r"^!\t\w*:refs/heads/(.+)\t(.+)$", reply.out, re.MULTILINE):
            said = "\n".join(line for line in reply.err.splitlines() if line.startswith("remote:"))
            branch, verdict = rejected[0]
            raise self.error("Refused", f"{branch} {verdict} {Reply(1, '', said).complaint}".strip())
        if not _DENIED.search(reply.err):
            raise self.error("Unreachable", reply.complaint)
        if "could not read" in reply.err and "terminal prompts disabled" in reply.err:
            raise self.error("Denied", f"it asks for a password; {self.credentials.advice}")
        raise self.error("Denied", reply.complaint.partition(" Could not read from remote")[0])

    def error(self, kind: Kind, detail: str) -> PublisherError:
        verb = {"Unreachable": "cannot reach", "Refused": "a push was refused by"}.get(kind, "cannot use")
        message = f"{self.label}: {verb} {self.address.url}: {detail}"
        return PublisherError(kind, self.credentials.hide(message))
