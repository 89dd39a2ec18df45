"""All that a runner may ask of a publisher, whether it is in the same process or behind HTTP."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol

from pydantic import BaseModel, Field

from clawflow.api.reasons import Reason

Kind = Literal[
    "Unreachable",  # may pass by itself
    "Denied",  # a wrong address, branch or credential
    "Refused",  # the remote, or the publisher, will not take this push
    "Incomplete",  # the bundle builds on commits that the publisher lacks
]


RESULT = "result"


class PublisherError(Exception):
    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    @property
    def reason(self) -> Reason:
        reasons = {"Refused": Reason.PUSH_REJECTED, "Incomplete": Reason.GIT_ERROR}
        return reasons.get(self.kind, Reason.REPO_UNREACHABLE)


class RateLimited(PublisherError):
    """A forge may ban a token that is used again before `until`, a time of the monotonic clock."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__("Unreachable", f"{message} (it takes no call for {seconds:.0f} s)")
        self.until = time.monotonic() + seconds


class Offer(BaseModel):
    prefix: str
    has_repo: bool


ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class Wanted(BaseModel):
    """What a runner asks for once it has cloned."""

    submodule: list[str] = []  # the names that lead to one, a name for each level; else the repository itself
    have: list[ObjectId] = []  # the commits and tags that the bundle may leave out
    shallow: list[ObjectId] = []  # where the runner's history ends


class Fetched(BaseModel):
    branch: str
    commit: str | None  # None: there is no history yet
    refs: dict[str, str] = {}  # the target and the tags, by their full names; for a submodule, all branches
    shallow: list[str] = []  # where history ends, with `depth` or if the source is a shallow clone


class Pointer(BaseModel):
    """A Git LFS file."""

    path: str  # for messages
    oid: str = Field(pattern=r"^[0-9a-f]{64}$")
    size: int = Field(ge=0)


class WantedContent(BaseModel):
    submodule: list[str] = []  # as in Wanted
    pointers: list[Pointer]


class Exchange(Protocol):
    async def describe(self) -> Offer:
        """What this publisher was set up for."""

    async def fetch(self, bundle: Path, home: str | None = None, wanted: Wanted | None = None) -> Fetched:
        """Write the target branch, or the branch of that agent's home, to `bundle`.

        No file is written if there is nothing that the runner lacks.
        """

    async def fetch_lfs(self, folder: Path, wanted: WantedContent) -> None:
        """Write the content of each pointer to a file in `folder` that is named by its hash."""

    async def push(
        self, bundle: Path | None, branches: dict[str, str], home: str | None = None, lfs: Sequence[Path] = ()
    ) -> None:
        """Set branches, named without the Run's prefix, to commits. For a home, merge them into it.

        `lfs` has the content of the LFS files that the commits add, each in a file that is named by its hash.
        """

    async def probe(self) -> None:
        """Raise PublisherError now if the remote is going to refuse the Run's pushes."""

    async def tidy(self, branches: dict[str, str]) -> list[str]:
        """Delete those of the Run's branches that are still at these commits and are not needed, and name them."""
