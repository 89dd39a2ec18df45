"""The one seam for where a runner lives: a pod (pods.py) or a local process (local_runners.py).

Every call is idempotent, keeps no state that a restart would lose, and may raise: the operator tries again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import Field

from clawflow.api.base import API_VERSION, Duration, Model, Positive
from clawflow.api.notice import Notice
from clawflow.api.reasons import Reason
from clawflow.api.wire import RunBrief
from clawflow.controller.naming import child_name


class PoolRules(Model):
    """The part of a pool that the operator enforces, wherever its runners live."""

    max_runs: Positive = 20
    namespaces: list[str] = Field(default=[])
    retain_for: Duration = 24 * 3600.0


@dataclass(frozen=True)
class RunId:
    namespace: str
    name: str
    uid: str
    runner: Mapping[str, Any] = field(default_factory=dict, compare=False)  # its `status.runner`

    @property
    def child_name(self) -> str:
        """What its pod, volume and ControllerRevision are called."""
        return child_name(self.name, self.uid[:8])

    @property
    def reference(self) -> dict[str, Any]:
        return {"apiVersion": API_VERSION, "kind": "Run", "name": self.name, "uid": self.uid}

    @property
    def owner(self) -> dict[str, Any]:
        return self.reference | {"controller": True}


@dataclass(frozen=True)
class Launch:
    run: RunId
    brief: RunBrief
    labels: Mapping[str, str]  # for all that is made for the Run; naming.RUN_UID is among them
    runner_token_hash: str
    publisher_token_hash: str
    resume: bool  # the Run has started, so its volume must be there already


@dataclass(frozen=True)
class Ready:
    """The runner has an address. It need not be listening yet."""

    runner_url: str
    publisher_url: str
    where: Mapping[str, str]  # fields of status.runner: pod, node, directory


@dataclass(frozen=True)
class Blocked:
    """No runner yet, and why. It shows as the Run's reason and message."""

    reason: Reason
    message: str
    where: Mapping[str, str] = field(default_factory=dict)
    retry_after: float | None = None  # for a cause whose end no watch reports


@dataclass(frozen=True)
class Exited:
    """The runner died. The operator releases it, backs off, and asks for another."""

    message: str


@dataclass(frozen=True)
class Refused:
    """The Run can never have a runner, so it fails: VolumeLost, or Invalid for what its pool forbids."""

    reason: Reason
    message: str


class Placement(Protocol):
    @property
    def watched(self) -> Sequence[str]:
        """Core resources, such as `pods`. A change to one that has the RUN_UID label calls `ensure` again."""

    @property
    def volume_goes_with_run(self) -> bool:
        """Whether the garbage collector removes it. If not, the finalizer stays while it is retained."""

    def pool(self, name: str) -> PoolRules | None: ...

    def locate(self, run: RunId) -> Mapping[str, str]:
        """The fields of `status.runner` that are stored before a Run begins, so that it begins in one place."""

    async def ensure(self, launch: Launch) -> Ready | Blocked | Exited | Refused:
        """Find the Run's runner, or start one if there is none."""

    async def find(self, run: RunId) -> Ready | None:
        """The Run's runner, if one is alive."""

    async def release(self, run: RunId) -> bool:
        """Remove the runner and keep the volume. False: it is still going, and a watch will tell when."""

    async def serve_records(self, run: RunId, pool: str, labels: Mapping[str, str], wanted: bool) -> None:
        """Of a released Run: start a reader of its volume if `wanted`, and remove one that has ended."""

    async def discard(self, run: RunId) -> None:
        """Remove the volume of a Run whose runner is released."""

    async def notify(self, run: RunId, labels: Mapping[str, str], notice: Notice) -> str | None:
        """Start the Run's notifier, unless it has one. Returns its outcome once it has ended."""

    async def remove_notifier(self, run: RunId) -> None: ...
