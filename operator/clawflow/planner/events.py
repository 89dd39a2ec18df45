"""Everything that can happen to a Run. The journal is these, in order; the planner's state follows from them.

Names and fields are a stored format: a later version must read what an earlier one wrote.
`at` is in seconds since the epoch, and `job` is the path of the task that the job belongs to.
"""

from dataclasses import dataclass, field
from typing import Any

from clawflow.api.migration import FORMAT


@dataclass(slots=True)
class Event:
    at: float


@dataclass(slots=True)
class Begun(Event):
    run: dict[str, Any]  # a RunBrief
    format: int = FORMAT


@dataclass(slots=True)
class Restarted(Event):
    """A new runner took over, and all that the last one started is dead."""


@dataclass(slots=True)
class Ordered(Event):
    order: dict[str, Any]  # a wire.Order


@dataclass(slots=True)
class Fired(Event):
    timer: str


@dataclass(slots=True)
class Notified(Event):
    notice: int
    error: str = ""


@dataclass(slots=True)
class JobEvent(Event):
    job: str


@dataclass(slots=True)
class Started(JobEvent):
    pass


@dataclass(slots=True)
class Finished(JobEvent):
    output: Any = None
    commit: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    appends: dict[str, list[Any]] = field(default_factory=dict)
    size: int = 0  # of the output, in bytes
    changed: bool | None = None
    start: str | None = None


@dataclass(slots=True)
class Failed(JobEvent):
    reason: str
    message: str
    fatal: bool | None = None


@dataclass(slots=True)
class Checkpointed(JobEvent):
    key: str
    value: Any = None


@dataclass(slots=True)
class Spent(JobEvent):
    usage: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Noted(JobEvent):
    reason: str
    message: str
    warning: bool = False


EVENTS: dict[str, type[Event]] = {
    kind.__name__: kind
    for kind in (
        Begun,
        Restarted,
        Ordered,
        Fired,
        Notified,
        Started,
        Finished,
        Failed,
        Checkpointed,
        Spent,
        Noted,
    )
}
