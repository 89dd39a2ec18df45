"""What a runner and a session host say to each other: one JSON object a line, over a unix socket.

The runner listens and has clawteam start `host_argv(socket, name)`. Everything else, secrets above
all, travels here and never in argv or the environment.

    host: Hello     runner: Configure     (the host starts the CLI at once, to be warm)
    runner: Turn    host: SessionId*, Progress*, then exactly one TurnResult
    runner: Interrupt, at any time: the turn's TurnResult follows once its processes are gone
    runner: Stop, or the socket closes: the host ends its processes and exits
"""

import asyncio
import json
import sys
from dataclasses import dataclass, field
from typing import Any, Literal

# A result holds up to 16 MiB of text, which JSON can escape to six times that.
LINE_LIMIT = 128 * 1024 * 1024

FailureKind = Literal["auth", "rate_limit", "crash", "exit", "limit", "config", "interrupted", "other"]
Continuity = Literal["new", "live", "resumed", "fresh"]


@dataclass(frozen=True)
class Usage:
    """Input counts cached tokens too. None is unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))

    def __sub__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(None if a is None else a - (b or 0) for a, b in pairs))


@dataclass(frozen=True)
class Hello:
    name: str
    pid: int


@dataclass(frozen=True)
class Configure:
    kind: str
    cwd: str
    home: str  # this session's private HOME; the same path after a restart, or resuming breaks
    env: dict[str, str] = field(default_factory=dict)  # the CLI's whole environment but HOME
    model: str | None = None
    thinking: str | None = None
    instructions: str | None = None
    skills: dict[str, str] = field(default_factory=dict)  # name -> content
    tools: str = "all"
    command: list[str] = field(default_factory=list)  # replaces the kind's executable
    args: list[str] = field(default_factory=list)
    protocol: str | None = None  # "acp", for kind custom
    agent_home: str | None = None  # the checkout of an Agent's `home` repo
    session_id: str | None = None  # to resume
    mask: list[str] = field(default_factory=list)  # values, and fingerprints of values
    transcript: str | None = None  # a file to append to
    rate_limit_delays: list[float] = field(default_factory=lambda: [2, 5, 15, 30, 60, 120])
    server_error_delays: list[float] = field(default_factory=lambda: [1, 4, 15])


@dataclass(frozen=True)
class Turn:
    """A change of `env`, `model` or `thinking` restarts a live CLI, which then resumes its session."""

    prompt: str
    label: str = ""  # the heading in the transcript: the task's id
    env: dict[str, str] = field(default_factory=dict)
    thinking: str | None = None
    model: str | None = None
    isolated: bool = False  # in a throwaway session that neither sees nor joins the history
    mask: list[str] = field(default_factory=list)  # more values to mask from now on
    transcript: str | None = None  # a second file, for this turn alone


@dataclass(frozen=True)
class ChannelMessage:
    """Send through one of OpenClaw's channels, with no model call. Answered like a Turn."""

    channel: str
    target: str
    text: str
    account: str | None = None
    media: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Interrupt:
    """Ignored when no turn is running."""


@dataclass(frozen=True)
class Stop:
    pass


@dataclass(frozen=True)
class SessionId:
    """Sent as soon as it is known, and again if it changes. Pass it to the next host's Configure."""

    id: str


@dataclass(frozen=True)
class Progress:
    usage: Usage  # this turn's total so far


@dataclass(frozen=True)
class TurnResult:
    text: str = ""  # not masked
    failure: FailureKind | None = None
    error: str = ""  # masked, and fit to show to a user
    usage: Usage = Usage()  # of this turn alone, also when it failed
    model: str | None = None
    session: Continuity = "new"  # "fresh": there was a session, but it could not be resumed

    @property
    def ok(self) -> bool:
        return self.failure is None


Order = Configure | Turn | ChannelMessage | Interrupt | Stop
Report = Hello | SessionId | Progress | TurnResult
Message = Order | Report

_TYPES: dict[str, type[Message]] = {cls.__name__: cls for cls in Message.__args__}


def host_argv(socket: str, name: str) -> list[str]:
    # -P: the host starts in the user's worktree, whose files must not shadow our imports.
    return [sys.executable, "-P", "-m", "clawflow.host", socket, name]


def encode(message: Message) -> bytes:
    return json.dumps({"type": type(message).__name__, **vars(message)}, default=vars).encode() + b"\n"


def decode(line: bytes) -> Message:
    fields: dict[str, Any] = json.loads(line)
    if "usage" in fields:
        fields["usage"] = Usage(**fields["usage"])
    return _TYPES[fields.pop("type")](**fields)


async def receive(reader: asyncio.StreamReader) -> Message | None:
    """The next message, or None once the other side has gone. Open the stream with limit=LINE_LIMIT."""
    try:
        return decode(await reader.readuntil())
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
