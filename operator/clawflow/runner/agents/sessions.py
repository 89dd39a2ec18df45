"""All the agents of a Run: the engine says who is needed soon and who is done, and steps find them here."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from clawflow.api.tasks import TurnTask
from clawflow.runner.agents.session import Session, name_of
from clawflow.runner.attempt import Attempt, Seat
from clawflow.runner.clawteam.board import MAX_CARDS, Board
from clawflow.runner.clawteam.team import Team
from clawflow.runner.execution import log_fault

if TYPE_CHECKING:
    from clawflow.runner.context import RunContext
    from clawflow.runner.git.place import Folder


class Sessions:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._sessions: dict[str, Session] = {}
        folder = run.folder.root / "clawteam"
        leader = name_of(Seat(run.flow.leader.name)) if run.flow.leader else "clawflow"
        self._team = Team(
            folder,
            run.folder.scratch,
            run.brief.uid,
            leader=leader,
            description=f"Clawflow Run {run.brief.name}",
        )
        self.board = Board(self._team, folder / "outbox", lambda: log_fault(run, "(board)"))
        for task in run.flow.body[:MAX_CARDS]:
            if isinstance(task, TurnTask) and task.type != "subagent":
                self.board.plan(task.id, name_of(Seat(str(run.flow.agent_name(task)))))

    def of(self, seat: Seat) -> Session:
        name = name_of(seat)
        if name not in self._sessions:
            self._sessions[name] = Session(self._run, self._team, seat)
        return self._sessions[name]

    def prepare(self, seat: Seat) -> None:
        """Starts an agent ahead of its task, and returns at once."""
        self.of(seat).prepare()

    def release(self, seat: Seat) -> None:
        """Stops an agent in the background. A later task would resume its session and worktree."""
        self.of(seat).release()

    async def worktree(self, attempt: Attempt[Any], seat: Seat) -> Folder:
        """The seat's worktree, set up. Making it does not count against the task's timeout."""
        with attempt.queued():
            return await self.of(seat).place()

    async def close(self) -> None:
        """Leaves no host, agent CLI, tmux server or fork server."""
        try:
            await asyncio.gather(self.board.close(), *(each.close() for each in self._sessions.values()))
        finally:
            await self._team.close()
