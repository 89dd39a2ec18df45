"""What the operator and `clawflow run` share about letting one Run at a time merge into a target.

The lock only saves checks: without it, each Run that lands would outdate the checks of all the others. It is
never what keeps a target safe, since a merge is pushed only onto the tip that it was checked with.
"""

import os
from typing import NamedTuple

from clawflow.api.repo import Repo
from clawflow.api.status import Delivery
from clawflow.publisher.address import Address

# A Run has the lock from its first request to merge, for as long as its delivery is in one of these states.
MERGING_STATES = ("Publishing", "Checking")
# After this long, a Run that is stuck no longer holds the others up.
LONGEST_HOLD = float(os.environ.get("CLAWFLOW_MERGE_LOCK_SECONDS", 3600))


class Target(NamedTuple):
    """Equal for all Runs that merge into one branch, however they spell the repository's address."""

    place: tuple[str, str]
    branch: str


def target_of(repo: Repo | None, delivery: Delivery | None) -> Target | None:
    """The target that a Run needs the lock of, or None while it is not merging."""
    if not (repo and delivery and repo.merge in ("manual", "auto") and delivery.state in MERGING_STATES):
        return None
    # A runner's word counts only if the Flow names no branch. Runners that report none always use `main`.
    return Target(Address.parse(repo.url).place, repo.branch or delivery.target or "main")


def waiting_message(holder: str, target: Target) -> str:
    return f"queued: {holder} is merging into {target.branch}"
