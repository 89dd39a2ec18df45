"""The one place that starts and ends process trees.

Script steps, git, the runner and the session host all go through it, so that "a timeout ends
everything" is written once. A tree's root leads its own session and carries a marker in its
environment. A process belongs to the tree if it is in that session, has the marker, holds one of the
root's output pipes, has the root's tag (process_tags.py), or descends from a process that does. Only a
process that has shed all five escapes; in a pod it ends with the container.
"""

import asyncio
import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from clawflow.process_tags import has_tag, spawn_tagged, tag_for

if TYPE_CHECKING:
    import psutil

RUN_MARKER = "CLAWFLOW_RUN_UID"
TREE_MARKER = "CLAWFLOW_TREE"
MARKERS = (RUN_MARKER, TREE_MARKER)
OUTPUT_LIMIT = 16 * 1024 * 1024
STDERR_LIMIT = 64 * 1024

# A background child may hold the pipes for ever, but `cmd | tee` style children flush just after exit.
_DRAIN_SECONDS = 0.1
_DEATH_SECONDS = 10.0

Stream = Literal["stdout", "stderr"]
OnOutput = Callable[[Stream, bytes], None]
StrPath = str | os.PathLike[str]

_origin = os.urandom(6).hex()
_serial = itertools.count()


class OutputLimitExceeded(Exception):
    """A command wrote more to stdout than its caller would hold, and was ended."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"the command wrote more than {limit:,} bytes of output")
        self.limit = limit


@dataclass(frozen=True, slots=True)
class Completed:
    returncode: int  # negative: ended by that signal
    stdout: bytes
    stderr: bytes  # the last STDERR_LIMIT bytes


@dataclass(frozen=True, slots=True)
class _Signs:
    """What the members of a tree, or all the processes of a Run, are known by."""

    variable: str
    marker: str
    tag: int | None
    session: int | None = None
    pipes: Collection[str] = ()

    def is_tagged(self, pid: int) -> bool:
        return self.tag is not None and has_tag(pid, self.tag, any_tree=self.variable == RUN_MARKER)


class Tree(asyncio.SubprocessProtocol):
    """A started command and all that it starts. Make one with `start`."""

    def __init__(self, marker: str, tag: int, on_output: OnOutput) -> None:
        self._marker = marker
        self._tag = tag
        self._on_output = on_output
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._open_outputs = {1, 2}
        self._transport: asyncio.SubprocessTransport

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def returncode(self) -> int | None:
        return self._transport.get_returncode()

    def write(self, data: bytes, *, last: bool = False) -> None:
        """Queue bytes for stdin. A command that has stopped reading simply doesn't get them."""
        stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        if not stdin.is_closing():
            stdin.write(data)
            if last:
                stdin.write_eof()

    async def wait(self) -> int:
        """The root's exit code, once its output has been delivered."""
        await self._exited.wait()
        if self._open_outputs:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._drained.wait()
        return cast(int, self.returncode)

    async def end(self) -> None:
        """Kill the whole tree. It is gone when this returns, even if the caller is cancelled meanwhile."""
        pipes = {self._pipe_name(fd) for fd in self._open_outputs} - {""}
        # An exited root's pid may be someone else's by now, unless its session still has members.
        reused = self._exited.is_set() and _is_taken(self.pid)
        session = None if reused else self.pid
        ending = asyncio.ensure_future(self._end(session, pipes))
        try:
            await asyncio.shield(ending)
        except asyncio.CancelledError:
            await asyncio.wait([ending])
            raise

    async def _end(self, session: int | None, pipes: set[str]) -> None:
        await asyncio.to_thread(_kill_members, _Signs(TREE_MARKER, self._marker, self._tag, session, pipes))
        await self._exited.wait()
        self._transport.close()

    def release(self) -> None:
        """Let go of an exited root. Background children live on, and what they print is dropped."""
        self._on_output = lambda stream, data: None

    def _pipe_name(self, fd: int) -> str:
        transport = self._transport.get_pipe_transport(fd)
        if transport is None or transport.is_closing():
            return ""
        return f"pipe:[{os.fstat(transport.get_extra_info('pipe').fileno()).st_ino}]"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._on_output("stdout" if fd == 1 else "stderr", data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_outputs.discard(fd)
        if not self._open_outputs:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()


def watch_children_without_threads() -> None:
    """Call it in a process's only event loop. Python 3.11 would start a thread per child, a third of a spawn."""
    if sys.version_info < (3, 12):
        with contextlib.suppress(AttributeError, OSError):  # not Linux, or one that lacks it
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(asyncio.get_running_loop())
            asyncio.set_child_watcher(watcher)


async def start(
    argv: Sequence[StrPath],
    *,
    env: Mapping[str, str],
    on_output: OnOutput,
    cwd: StrPath | None = None,
    stdin: bool = True,
) -> Tree:
    """Start a command with exactly `env` and the markers. Raises OSError if it cannot be started."""
    own = f"{_origin}-{next(_serial)}"
    marked = {**env, TREE_MARKER: _nested(own)}
    if RUN_MARKER in os.environ:
        marked.setdefault(RUN_MARKER, os.environ[RUN_MARKER])
    tag = tag_for(marked.get(RUN_MARKER, _origin), own)
    tree = Tree(own, tag, on_output)
    starting = spawn_tagged(
        tag,
        asyncio.get_running_loop().subprocess_exec(
            lambda: tree,
            *(os.fspath(argument) for argument in argv),
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            env=marked,
            cwd=cwd,
            start_new_session=True,
        ),
    )
    try:
        await asyncio.shield(starting)
    except asyncio.CancelledError:
        # Left to itself, asyncio would kill the root alone.
        await asyncio.wait([starting])
        if starting.exception() is None:
            await tree.end()
        raise
    return tree


async def run(
    argv: Sequence[StrPath],
    *,
    env: Mapping[str, str],
    cwd: StrPath | None = None,
    stdin: bytes | None = None,
    limit: int = OUTPUT_LIMIT,
    keep_tail: bool = False,
    on_output: OnOutput | None = None,
) -> Completed:
    """Run a command to its end; on cancellation, kill its tree first.

    More than `limit` bytes of stdout ends the tree with OutputLimitExceeded, or with `keep_tail` drops
    the oldest. Children left in the background after a normal exit live until the Run's `sweep`.
    """
    stdout, stderr = bytearray(), bytearray()
    overflow = False
    waiting: asyncio.Future[int] | None = None

    def collect(stream: Stream, data: bytes) -> None:
        nonlocal overflow
        if overflow:
            return
        if stream == "stderr":
            stderr.extend(data)
            del stderr[:-STDERR_LIMIT]
        else:
            stdout.extend(data)
            if keep_tail:
                del stdout[:-limit]
            elif len(stdout) > limit:
                overflow = True
                if waiting:
                    waiting.cancel()
                return
        if on_output:
            on_output(stream, data)

    tree = await start(argv, env=env, cwd=cwd, on_output=collect, stdin=stdin is not None)
    waiting = asyncio.ensure_future(tree.wait())
    try:
        if stdin is not None:
            tree.write(stdin, last=True)
        if not overflow:
            await asyncio.wait([waiting])
        if overflow:
            raise OutputLimitExceeded(limit)
    except BaseException:
        waiting.cancel()
        await tree.end()
        raise
    tree.release()
    return Completed(waiting.result(), bytes(stdout), bytes(stderr))


def sweep(marker: str, variable: str = RUN_MARKER) -> int:
    """Kill all that a Run (by its uid) started, but the caller and its ancestors. Blocks; says how many."""
    signs = _Signs(variable, marker, tag_for(marker) if variable == RUN_MARKER else None)
    return _kill_members(signs) if _may_be_in_use(signs) else 0


def _may_be_in_use(signs: _Signs) -> bool:
    """A quick look, because most sweeps find nothing and importing psutil costs more than they do."""
    if sys.platform != "linux":
        return True
    for entry in os.scandir("/proc"):
        if entry.name.isdigit() and int(entry.name) != os.getpid():
            if signs.is_tagged(int(entry.name)):
                return True
            with contextlib.suppress(OSError):
                if os.fsencode(signs.marker) in Path(entry.path, "environ").read_bytes():
                    return True
    return False


def mark_children(marker: str) -> None:
    """Make all that this process starts from now on answer to `sweep(marker, TREE_MARKER)`."""
    os.environ[TREE_MARKER] = _nested(marker)


def _nested(marker: str) -> str:
    # Markers nest, so that ending a tree also ends the trees that its members started.
    return f"{os.environ.get(TREE_MARKER, '')} {marker}".lstrip()


def describe_exit(returncode: int) -> str:
    """How a process ended, to follow its name in a message."""
    if returncode < 0:
        return f"was killed by signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with code {returncode}"


def _is_taken(pid: int) -> bool:
    import psutil

    return psutil.pid_exists(pid)


def _kill_members(signs: _Signs) -> int:
    import psutil

    # Members are frozen before any dies: a dead parent would hide its unmarked children, and a running
    # one could fork faster than we look.
    frozen: dict[int, psutil.Process] = {}
    while found := _find_members(signs, set(frozen)):
        for process in found:
            frozen[process.pid] = process
            with contextlib.suppress(psutil.Error):
                process.suspend()
    killed = []
    for process in frozen.values():
        with contextlib.suppress(psutil.Error):
            process.kill()
            killed.append(process)
    deadline = time.monotonic() + _DEATH_SECONDS
    for process in killed:
        # Not psutil.wait_procs: it would reap our own children behind asyncio's back.
        with contextlib.suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.002)
    return len(killed)


def _find_members(signs: _Signs, known: set[int]) -> list["psutil.Process"]:
    import psutil

    me = psutil.Process()
    spared = [me, *me.parents()]
    spared_pids = {process.pid for process in spared}
    # A session that a member leads is the member's own making, so everything in it belongs too.
    sessions = known | ({signs.session} if signs.session else set())
    found = []
    for pid in psutil.pids():
        if pid in known or pid in spared_pids:
            continue
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE and (
                os.getsid(pid) in sessions
                or process.ppid() in known
                or signs.is_tagged(pid)
                or signs.marker in process.environ().get(signs.variable, "").split()
                or (process.ppid() != me.pid and _holds(pid, signs.pipes))
            ):
                found.append(process)
    return found


def _holds(pid: int, pipes: Collection[str]) -> bool:
    """Whether the process still prints into one of the tree's pipes (known on Linux only)."""
    return bool(pipes) and any(os.readlink(f"/proc/{pid}/fd/{fd}") in pipes for fd in (1, 2))  # noqa: PTH115
