"""What the operator and a runner say to each other over HTTP.

    POST /orders     an Orders document; answers {"seq": n} once they are durable. Every order is idempotent.
                     410 means that `begin.resume` was set and the journal is gone.
    GET  /progress   one Progress per line: the present state at once, then on each change. Blank lines are
                     heartbeats. `?after=N` leaves out the transitions up to N.
    POST /shutdown   ends every process, tries a last push, answers a Goodbye, and exits. Its Orders' `begin`
                     lets a runner push without a journal. With `?final=true` a failed push is repeated for 60 s.
    POST /publish    (on the publisher; locally, on the runner) a Publish; answers a Published.
    GET  /healthz    needs no token.

Each call carries `Authorization: Bearer <token>` and the caller's Lease epoch.
"""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer

from clawflow.api.base import Model
from clawflow.api.flow import FlowSpec
from clawflow.api.run import Action
from clawflow.api.status import PullRequestStatus, RunProgress

RUNNER_PORT = 8470
PUBLISHER_PORT = 8471
EPOCH_HEADER = "Clawflow-Epoch"
HEARTBEAT_SECONDS = 15.0
MAX_LINE = 2**20


def token_for(key: bytes, run_uid: str, audience: Literal["runner", "publisher"]) -> str:
    """A runner sees only its own token, which opens neither its publisher nor another Run."""
    return hmac.new(key, f"{audience}/{run_uid}".encode(), "sha256").hexdigest()


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def credentials(token: str, epoch: int) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", EPOCH_HEADER: str(epoch)}


class Gate:
    """Lets in the holder of the token, unless a newer Lease holder has called."""

    def __init__(self, expected_hash: str) -> None:
        self._expected = expected_hash
        self._epoch = 0

    def refusal(self, headers: Mapping[str, str]) -> int | None:
        """The HTTP status to refuse a call with, if any."""
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(token_hash(token), self._expected):
            return 401
        epoch = headers.get(EPOCH_HEADER, "")
        if not epoch.isdecimal() or int(epoch) < self._epoch:
            return 409
        self._epoch = int(epoch)
        return None


class RunBrief(Model):
    """All that a runner needs to know: the pinned Flow, and inputs that are checked and complete."""

    name: str
    namespace: str
    uid: str
    flow_name: str = ""
    flow: FlowSpec
    inputs: dict[str, Any] = {}

    @property
    def branch_prefix(self) -> str:
        return f"clawflow/{self.name}-{self.uid[:8]}/"


class Begin(Model):
    run: RunBrief
    resume: bool = Field(default=False, description="The Run has started before, so a journal must be there.")

    @field_serializer("run")
    def _without_defaults(self, run: RunBrief) -> dict[str, Any]:
        """A runner from before an upgrade must not be sent fields that it lacks and that the Flow doesn't use."""
        return run.dump()


class Control(Model):
    type: Literal["control"] = "control"
    suspend: bool = False
    cancel: bool = False


class Decided(Model):
    type: Literal["decided"] = "decided"
    uid: str
    name: str
    wait: str
    action: Action
    by: str = ""
    comment: str = ""
    task: str | None = None
    agents: list[str] = []


class Publish(Model):
    """The operator's order to the publisher."""

    id: str
    mode: Literal["merge", "pullRequest"]
    commit: str
    base: str | None = Field(default=None, description="The commit that the Run started from.")
    only: list[str] = Field(default=[], description="Merge just these ancestors of `commit`.")
    title: str = ""
    body: str = ""
    passed: list[str] | None = Field(
        default=None, description="If set, the target moves only to a commit that has one of these trees."
    )


class Published(Model):
    """The publisher's answer, which the operator passes on to the runner. A `reason` means failure."""

    type: Literal["published"] = "published"
    id: str
    reason: str | None = None
    message: str = ""
    commit: str | None = None
    pull_request: PullRequestStatus | None = None


Order = Annotated[Control | Decided | Published, Field(discriminator="type")]


class Orders(Model):
    """Send with `model_dump_json()`. `begin` is needed on the first call to each runner process."""

    begin: Begin | None = None
    orders: list[Order] = []


class Transition(Model):
    """Something for an Event and for metrics."""

    number: int = Field(description="Counts up through the Run, and stays the same after a restart.")
    at: str
    reason: str
    message: str
    warning: bool = False
    task: str | None = None
    task_type: str | None = None
    seconds: float | None = Field(default=None, description="Of a task that ended: how long it took.")
    hand_off: float | None = Field(default=None, description="Of a task that started: since it could start.")


class Progress(Model):
    seq: int = Field(description="How many journal records this reflects.")
    status: RunProgress
    transitions: list[Transition] = Field(default=[], description="Since the last line; the newest 200.")
    idle: bool = Field(default=False, description="Nothing happens before an order or `status.wakeAt`.")
    applied: list[str] = Field(
        default=[], description="The UIDs of the newest 100 Decisions that took effect."
    )


class Goodbye(Model):
    pushed: bool
    message: str = ""
