"""The contract between the engine and a step.

A step is `async def run(attempt: Attempt[ItsTask]) -> Result` in steps/<type>.py, and fails by raising
TaskFailure. A timeout, a cancel and a shutdown all arrive as asyncio cancellation, and the step ends
its processes before it lets that pass. The engine masks messages and checks the size of outputs.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from clawflow.api.env import HasEnv
from clawflow.api.reasons import Reason
from clawflow.api.status import Usage
from clawflow.api.tasks import BaseTask
from clawflow.planner.jobs import Job, Result, Seat

if TYPE_CHECKING:
    from clawflow.runner.context import RunContext

__all__ = ["Attempt", "Result", "Seat", "TaskFailure"]

T = TypeVar("T", bound=BaseTask)
V = TypeVar("V")


class TaskFailure(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


class Recorder(Protocol):
    """The engine, as a step sees it. Each call is durable when it returns."""

    def checkpoint(self, job: Job, key: str, value: Any) -> None: ...
    def spend(self, job: Job, usage: Usage) -> None: ...
    def note(self, job: Job, reason: Reason, message: str, warning: bool) -> None: ...
    def over_budget(self) -> str | None: ...


@dataclass
class Attempt(Generic[T]):
    task: T
    job: Job
    run: "RunContext"
    recorder: Recorder
    clock: asyncio.Timeout

    @cached_property
    def scope(self) -> Mapping[str, Any]:
        """Every name that a template or an expression can read."""
        return self.run.environment.scope(self.job.scope, self.task)

    def environ(self, *layers: HasEnv) -> dict[str, str]:
        """A process's whole environment: the Run's and the Flow's, then each of `layers`, then the task's."""
        return self.run.environment.for_process(self.job.scope, *layers, self.task)

    @cached_property
    def log_path(self) -> Path:
        """The task's log or transcript. Every attempt appends to it; write only masked text."""
        return self.run.folder.log(self.job.path)

    def log(self, text: str) -> None:
        self.run.log(self.job.path, text)

    def note(self, reason: Reason, message: str, *, warning: bool = False) -> None:
        """Say what the task is doing, in its status and in an Event."""
        self.recorder.note(self.job, reason, message, warning)

    def spend(self, usage: Usage) -> None:
        """Add to the task's and the Run's usage."""
        self.recorder.spend(self.job, usage)

    def check_budget(self) -> None:
        if message := self.recorder.over_budget():
            raise TaskFailure(Reason.BUDGET_EXCEEDED, message)

    async def once(self, key: str, work: Callable[[], Awaitable[V]]) -> V:
        """Do `work` unless this attempt did so before its runner died. Its value must be JSON data."""
        if key not in self.job.checkpoints:
            self.recorder.checkpoint(self.job, key, await work())
        value: V = self.job.checkpoints[key]
        return value

    @contextmanager
    def queued(self) -> Iterator[None]:
        """Stop the task's clock while it waits for something that is not its own work."""
        deadline = self.clock.when()
        if deadline is None or self.clock.expired():
            yield
            return
        now = asyncio.get_running_loop().time
        left = deadline - now()
        self.clock.reschedule(None)
        try:
            yield
        finally:
            self.clock.reschedule(now() + left)
