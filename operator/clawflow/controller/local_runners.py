"""Runners as processes on this machine. They outlive the operator, and the next one finds them again.

<directory>/runs/<namespace>/<run>-<uid>/   the Run's folder, which stands for its volume
<directory>/runners/<uid>/                  while it has a runner: its pid, port and mounts
"""

import asyncio
import base64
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
from clawflow.api.env import Mount
from clawflow.api.reasons import Reason
from clawflow.controller.kube import Kube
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

    def pool(self, name: str) -> PoolRules | None:
        # With no pools named, a Flow that was written for a cluster's pool still runs here.
        return self._pools.get(name) if self._pools else PoolRules()

    async def ensure(self, launch: Launch) -> Ready | Blocked | Exited | Refused:
        run = launch.run
        folder, state = self._folder(run), self._state(run)
        if (state / "pid").exists():
            if not self._process(run):
                return Exited(self._cause_of_death(run))
        elif launch.resume and not folder.exists():
            return Refused(
                Reason.VOLUME_LOST, f"the Run's folder {folder} is gone; apply a new Run to start over"
            )
        elif missing := await self._mount(launch):
            return Blocked(Reason.MISSING_SECRET, f"waiting for {missing}, which is not there", retry_after=2)
        else:
            self._spawn(launch)
        return self._ready(run)

    async def find(self, run: RunId) -> Ready | None:
        return self._ready(run) if self._process(run) else None

    async def release(self, run: RunId) -> bool:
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
        await asyncio.to_thread(_remove, self._folder(run))

    def _ready(self, run: RunId) -> Ready:
        url = f"http://127.0.0.1:{(self._state(run) / 'port').read_text()}"
        return Ready(url, url, {"directory": str(self._folder(run))})

    def _folder(self, run: RunId) -> Path:
        return self._directory / "runs" / run.namespace / run.child_name

    def _state(self, run: RunId) -> Path:
        return self._directory / "runners" / run.uid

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

    async def _mount(self, launch: Launch) -> str | None:
        """Write the Secrets and ConfigMaps as a pod would have them. Returns one that is missing."""
        flow, root = launch.brief.flow, self._state(launch.run) / "mounts"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for mount in [*flow.mounts(), *(Mount("secrets", name, None, False) for name in secret_names(flow))]:
            label = f"{'Secret' if mount.kind == 'secrets' else 'ConfigMap'} {mount.name!r}"
            source = await self._kube.get(mount.kind, launch.run.namespace, mount.name)
            if source is None:
                if mount.optional:
                    continue
                return label
            if mount.kind == "secrets":
                files = {key: base64.b64decode(value) for key, value in source.get("data", {}).items()}
            else:
                files = {key: value.encode() for key, value in source.get("data", {}).items()}
            if mount.key and mount.key not in files and not mount.optional:
                return f"key {mount.key!r} of {label}"
            (folder := root / mount.kind / mount.name).mkdir(parents=True, exist_ok=True)
            for key, content in files.items():
                if mount.key in (None, key):
                    (folder / key).touch(0o600)
                    (folder / key).write_bytes(content)
        return None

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
                env={name: os.environ[name] for name in _INHERITED if name in os.environ}
                | {
                    "CLAWFLOW_TOKEN_SHA256": launch.runner_token_hash,
                    "CLAWFLOW_PUBLISHER_TOKEN_SHA256": launch.publisher_token_hash,
                },
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        self._children[launch.run.uid] = child
        (state / "pid").touch()


def _remove(folder: Path) -> None:
    # Some tools, Go among them, make their caches read-only.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder)
