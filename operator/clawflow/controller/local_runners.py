"""Runners as processes on this machine. They outlive the operator, and the next one finds them again.

<directory>/runs/<namespace>/<run>-<uid>/   the Run's folder, which stands for its volume
<directory>/runners/<uid>/                  while it has a runner: its pid, port and mounts
<directory>/notifiers/<uid>/                while it has a notifier: its mounts and outcome

A Run stays in the directory where it began, even when an operator with another directory takes over.
"""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from clawflow import processes
from clawflow.api.notice import VARIABLE as NOTICE_VARIABLE
from clawflow.api.notice import Notice
from clawflow.api.reasons import Reason
from clawflow.controller.kube import Kube
from clawflow.controller.local_mounts import LocalMounts
from clawflow.controller.placement import Blocked, Exited, Launch, PoolRules, Ready, Refused, RunId
from clawflow.publisher.config import secret_names
from clawflow.runner.folder import RunFolder

# What a runner needs to find programs and to reach a remote. It passes less on to tasks.
_INHERITED = (
    *("PATH", "USER", "LANG", "HOME", "TMPDIR", "PYTHONPATH", "CLAWFLOW_CACHE", "SSH_AUTH_SOCK"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "no_proxy"),
)
# The child notes its own pid, so no moment of the operator's death leaves a runner that nobody knows of.
_NOTE_PID = 'echo $$ >"$0"; exec "$@"'
_EXIT_SECONDS = 5.0


class LocalPlacement:
    watched = ()
    volume_goes_with_run = False

    def __init__(self, kube: Kube, directory: Path, *, allow_agents: bool) -> None:
        """Raises ValueError for a mistake in CLAWFLOW_POOLS."""
        self._kube = kube
        self._directory = directory
        self._allow_agents = allow_agents
        self._pools = TypeAdapter(dict[str, PoolRules]).validate_json(os.environ.get("CLAWFLOW_POOLS", "{}"))
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._notifiers: dict[str, subprocess.Popen[bytes]] = {}
        self._refreshing: dict[str, asyncio.Task[None]] = {}

    def pool(self, name: str) -> PoolRules | None:
        # With no pools named, a Flow that was written for a cluster's pool still runs here.
        return self._pools.get(name) if self._pools else PoolRules()

    def locate(self, run: RunId) -> Mapping[str, str]:
        return {"node": socket.gethostname(), "directory": str(self._folder(run))}

    async def ensure(self, launch: Launch) -> Ready | Blocked | Exited | Refused:
        run, flow = launch.run, launch.brief.flow
        folder, state = self._folder(run), self._state(run)
        mounts, here = LocalMounts(self._kube, run.namespace, state / "mounts"), self.locate(run)
        stored = {name: run.runner.get(name, value) for name, value in here.items()}
        if (state / "pid").exists():
            if not self._process(run):
                return Exited(self._cause_of_death(run))
        # Status can lag, so a Run that was placed out of our reach may have begun even without `resume`.
        elif not folder.exists() and (launch.resume or stored != here):
            lost = f"the Run's folder {stored['directory']} is gone"
            lost += f", or is on {stored['node']}" * (stored["node"] != here["node"])
            return Refused(Reason.VOLUME_LOST, f"{lost}; apply a new Run to start over")
        elif missing := await mounts.write(flow):
            message = f"waiting for {missing}, which is not there"
            return Blocked(Reason.MISSING_SECRET, message, here, retry_after=2)
        else:
            self._spawn(launch)
        if run.uid not in self._refreshing and (credentials := secret_names(flow)):
            self._refreshing[run.uid] = asyncio.create_task(mounts.keep_fresh(credentials))
        return self._ready(run)

    async def find(self, run: RunId) -> Ready | None:
        return self._ready(run) if self._process(run) else None

    async def release(self, run: RunId) -> bool:
        if refreshing := self._refreshing.pop(run.uid, None):
            refreshing.cancel()
        state = self._state(run)
        if not state.exists():
            return True
        # It has been asked to shut down, if it could be asked at all.
        if not await self._exits(run, _EXIT_SECONDS) and (process := self._process(run)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
            await self._exits(run, _EXIT_SECONDS)
        child = self._children.pop(run.uid, None)
        if not child or child.poll() != 0:
            await asyncio.to_thread(processes.sweep, run.uid)
            await asyncio.to_thread(RunFolder(self._folder(run)).remove_temporary_files)
        shutil.rmtree(state)
        return True

    async def serve_records(self, run: RunId, pool: str, labels: Mapping[str, str], wanted: bool) -> None:
        """Clients read a local Run's folder themselves."""

    async def discard(self, run: RunId) -> None:
        await asyncio.to_thread(RunFolder(self._folder(run)).remove)

    async def notify(self, run: RunId, labels: Mapping[str, str], notice: Notice) -> str | None:
        state = self._notifier_state(run)
        if not (child := self._notifiers.get(run.uid)):
            await LocalMounts(self._kube, run.namespace, state / "mounts").write(notice.run.flow)
            argv = [sys.executable, "-P", "-m", "clawflow.runner.notifier"]
            self._notifiers[run.uid] = subprocess.Popen(
                [*argv, f"--mounts={state / 'mounts'}", f"--outcome={state / 'outcome'}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=_inherited() | {NOTICE_VARIABLE: notice.encoded()},
                start_new_session=True,
            )
            return None
        if (code := child.poll()) is None:
            return None
        return f"the notifier {processes.describe_exit(code)}" if code else (state / "outcome").read_text()

    async def remove_notifier(self, run: RunId) -> None:
        if child := self._notifiers.pop(run.uid, None):
            child.kill()
            child.wait()
        shutil.rmtree(self._notifier_state(run), ignore_errors=True)

    def _ready(self, run: RunId) -> Ready:
        url = f"http://127.0.0.1:{(self._state(run) / 'port').read_text()}"
        return Ready(url, url, self.locate(run))

    def _home(self, run: RunId) -> Path:
        """The directory of the operator that placed the Run, if that is on this machine. Else our own."""
        place = Path("runs", run.namespace, run.child_name)
        stored = Path(run.runner.get("directory", ""))
        if stored.parts[-3:] != place.parts or (self._directory / place).exists():  # it was moved or copied
            return self._directory
        return stored.parents[2] if (stored.parents[2] / "operator.lock").exists() else self._directory

    def _folder(self, run: RunId) -> Path:
        return self._home(run) / "runs" / run.namespace / run.child_name

    def _state(self, run: RunId) -> Path:
        return self._home(run) / "runners" / run.uid

    def _notifier_state(self, run: RunId) -> Path:
        return self._directory / "notifiers" / run.uid

    def _process(self, run: RunId) -> psutil.Process | None:
        if (child := self._children.get(run.uid)) and child.poll() is not None:
            return None
        try:
            process = psutil.Process(child.pid if child else int((self._state(run) / "pid").read_text()))
            # After a reboot the pid may be anybody's. A zombie has no command line.
            return process if child or str(self._folder(run)) in process.cmdline() else None
        except (psutil.Error, FileNotFoundError, ValueError):
            return None

    async def _exits(self, run: RunId, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self._process(run):  # there is no portable way to be told, for a process that is not our child
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)
        return True

    def _cause_of_death(self, run: RunId) -> str:
        child = self._children.get(run.uid)
        how = processes.describe_exit(child.returncode) if child else "is gone"
        return f"the runner {how} (its log is {self._folder(run) / 'runner.log'})"

    def _spawn(self, launch: Launch) -> None:
        folder, state = self._folder(launch.run), self._state(launch.run)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The socket listens before the runner does, so the first call just waits for its answer.
        with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "runner.log").open("ab") as log:
            (state / "port").write_text(str(listener.getsockname()[1]))
            argv = [sys.executable, "-P", "-m", "clawflow.runner", "--fd", str(listener.fileno())]
            argv += ["--dir", str(folder), "--mounts", str(state / "mounts")]
            argv += ["--allow-agents"] * self._allow_agents + ["--agents"] * bool(launch.brief.flow.agents)
            child = subprocess.Popen(
                ["/bin/sh", "-c", _NOTE_PID, state / "pid", *argv],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._directory,
                env=_inherited()
                | {
                    "CLAWFLOW_TOKEN_SHA256": launch.runner_token_hash,
                    "CLAWFLOW_PUBLISHER_TOKEN_SHA256": launch.publisher_token_hash,
                },
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        self._children[launch.run.uid] = child
        (state / "pid").touch()


def _inherited() -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}
