"""All that a runner may ask of a publisher, whether it is in the same process or behind HTTP."""

import time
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

    have: list[ObjectId] = []  # the commits and tags that the bundle may leave out
    shallow: list[ObjectId] = []  # where the runner's history ends


class Fetched(BaseModel):
    branch: str
    commit: str | None  # None: there is no history yet
    refs: dict[str, str] = {}  # the tags, by their full names
    shallow: list[str] = []  # where history ends, with `depth` or if the source is a shallow clone


class Exchange(Protocol):
    async def describe(self) -> Offer:
        """What this publisher was set up for."""

    async def fetch(self, bundle: Path, home: str | None = None, wanted: Wanted | None = None) -> Fetched:
        """Write the target branch, or the branch of that agent's home, to `bundle`.

        No file is written if there is nothing that the runner lacks.
        """

    async def push(self, bundle: Path | None, branches: dict[str, str], home: str | None = None) -> None:
        """Set branches, named without the Run's prefix, to commits. For a home, merge them into it."""
