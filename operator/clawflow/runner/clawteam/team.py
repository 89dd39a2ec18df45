"""The Run's clawteam team, and the spawning of its agents.

Everything is private to the Run: HOME, data folder and tmux server. clawteam copies its whole
environment into the pane's command line, so that environment holds no secret.
"""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from clawflow import processes
from clawflow.runner.clawteam.calls import Clawteam, ClawteamError
from clawflow.runner.clawteam.forkserver import interpreter_environment
from clawflow.runner.clawteam.tmux import Tmux

TEAM = "run"

_CLAWTEAM_SCRIPT = """#!/bin/sh
# The clawteam command line on this Run's data. Try: clawteam board show {team}
# A pane calls `lifecycle on-exit` as it ends, to give up its tasks. The runner resumes them instead.
[ "$1 $2" = "lifecycle on-exit" ] && exit 0
exec env {variables} {python} -P -m clawteam "$@"
"""

_ATTACH_SCRIPT = """#!/bin/sh
# Watch an agent's pane, read-only. Usage: attach [AGENT]
PATH={path}
unset TMUX
live=$(tmux -S {socket} list-windows -t ={session} -F '#W' 2>/dev/null | grep -vx _)
agent=${{1:-$(echo "$live" | head -n 1)}}
if [ -z "$live" ] || ! echo "$live" | grep -qxF -- "$agent"; then
  echo "No pane${{1:+ for $1}}. Agents running now:" ${{live:-none}} >&2
  exit 1
fi
exec tmux -S {socket} select-window -t "={session}:=$agent" \\; attach -r -t ={session}
"""


class Team:
    def __init__(self, folder: Path, scratch: Path, run_uid: str, *, leader: str, description: str) -> None:
        self.leader = leader
        self._description = description
        self._folder = folder
        self._data = folder / "data"
        self._spawn_lock = folder / "spawn.lock"
        self._opening = asyncio.Lock()
        self._is_open = False
        (folder / "bin").mkdir(parents=True, exist_ok=True)
        self.clawteam = Clawteam(folder / "bin" / "clawteam")
        environment = {
            **interpreter_environment(),
            "HOME": str(folder),
            "SHELL": "/bin/sh",
            "CLAWTEAM_DATA_DIR": str(self._data),
            processes.RUN_MARKER: run_uid,
        }
        self.tmux = Tmux(scratch, f"clawteam-{TEAM}", environment)
        self.clawteam.environment = self.tmux.environment

    async def open(self) -> None:
        """Makes the team, unless it exists."""
        async with self._opening:
            if self._is_open:
                return
            if shutil.which("tmux") is None:
                from clawflow import toolchain

                await asyncio.to_thread(toolchain.ensure_on_path, "tmux")
            self.tmux.environment["PATH"] = os.environ.get("PATH", os.defpath)
            self._write_scripts()
            await self.tmux.serve()
            try:
                await self.clawteam.call("team", "status", TEAM)
            except ClawteamError:
                names = (f"--agent-name={self.leader}", f"--description={self._description}")
                await self.clawteam.call("team", "spawn-team", TEAM, *names)
            self._is_open = True

    def worktree(self, name: str) -> Path:
        """The agent's folder, which is where clawteam would put one."""
        return self._data / "workspaces" / TEAM / name

    async def spawn(self, name: str, kind: str, command: Sequence[str]) -> None:
        """Runs `command` in a new window, in the agent's folder.

        The command starts about 0.3 s before this returns, and its window must stay open until then.
        clawteam's own worktrees are not used, since they would share one repository's refs, stash and hooks.
        """
        await self.open()
        await self.tmux.serve()
        await asyncio.to_thread(self._forget_window, name)
        await self.clawteam.call(
            *("spawn", "tmux", f"--team={TEAM}", f"--agent-name={name}", f"--agent-type={kind}"),
            *("--no-workspace", f"--repo={self.worktree(name)}"),
            *("--no-skip-permissions", "--", *command),
            lock=self._spawn_lock,
        )

    async def close(self) -> None:
        self.clawteam.stop()
        await self.tmux.close()

    def _forget_window(self, name: str) -> None:
        """Drops clawteam's note of the agent's last window, for which it has no command.

        It would judge by a process id that may have been reused, and `--replace` would then close any
        window whose name starts with this agent's.
        """
        registry = self._data / "teams" / TEAM / "spawn_registry.json"
        with self._spawn_lock.open("a") as lock, contextlib.suppress(FileNotFoundError, ValueError):
            fcntl.flock(lock, fcntl.LOCK_EX)
            windows = json.loads(registry.read_text())
            if windows.pop(name, None):
                registry.write_text(json.dumps(windows))

    def _write_scripts(self) -> None:
        variables = {k: v for k, v in self.tmux.environment.items() if k != processes.RUN_MARKER}
        values = {
            "team": TEAM,
            "session": self.tmux.session,
            "variables": shlex.join(f"{name}={value}" for name, value in variables.items()),
            "python": shlex.quote(sys.executable),
            "path": shlex.quote(variables["PATH"]),
            "socket": shlex.quote(str(self.tmux.socket)),
        }
        for name, script in (("clawteam", _CLAWTEAM_SCRIPT), ("attach", _ATTACH_SCRIPT)):
            path = self._folder / "bin" / name
            path.write_text(script.format(**values))
            path.chmod(0o755)
