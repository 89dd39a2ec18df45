"""Runs one job: finds its step, holds its timeout, and turns whatever happens into a result or a failure."""

import asyncio
import json
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from clawflow.api.base import format_duration
from clawflow.api.limits import MAX_TASK_OUTPUT
from clawflow.api.reasons import Reason
from clawflow.api.tasks import ScriptTask, TurnTask
from clawflow.planner.jobs import Failure, Job, Result
from clawflow.runner.appending import RESERVE_BYTES
from clawflow.runner.attempt import Attempt, Recorder, TaskFailure
from clawflow.runner.context import RunContext
from clawflow.runner.values.outputs import too_large

Step = Callable[[Attempt[Any]], Awaitable[Result]]


async def _close(attempt: Attempt[Any]) -> Result:
    return Result(await attempt.run.close(tidy=True))


async def _set_aside(attempt: Attempt[Any]) -> Result:
    await attempt.run.ready()
    await attempt.run.workspace.set_aside(attempt.job.path)
    return Result()


@cache
def _step(type_: str) -> Step:
    """Imported on first use, so that a Run pays only for the types that it has."""
    own: dict[str, Step] = {"close": _close, "setAside": _set_aside}
    step: Step = own.get(type_) or import_module(f"clawflow.runner.steps.{type_}").run
    return step


async def execute(job: Job, run: RunContext, recorder: Recorder) -> Result | Failure:
    clock = asyncio.timeout(job.timeout)
    works_on_files = isinstance(job.task, TurnTask | ScriptTask)
    try:
        async with clock:
            attempt = Attempt(job.task, job, run, recorder, clock)
            with attempt.queued():
                step = _step(job.task.type)
                if works_on_files or job.task.type in ("deliver", "check_merge"):
                    await run.ready()
            result = await step(attempt)
        if job.task.repeatable and size_of(result.output) > MAX_TASK_OUTPUT:  # the others check as they read
            raise too_large("the value")
        return result
    except TaskFailure as error:
        failure = Failure(error.reason, error.message)
    except Exception as error:
        if clock.expired():
            failure = Failure(Reason.TIMEOUT, f"did not end within {format_duration(job.timeout or 0)}")
        else:
            failure = Failure(Reason.INTERNAL_ERROR, f"{type(error).__name__}: {error}")
            log_fault(run, job.path)
    if shutil.disk_usage(run.folder.root).free < 2 * RESERVE_BYTES:  # few programs say so themselves
        failure = Failure(failure.reason, f"{failure.message} (the Run's volume is full)")
    if works_on_files:
        await run.workspace.set_aside(job.path)
    return failure


def size_of(output: Any) -> int:
    text = (
        output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, separators=(",", ":"))
    )
    return len(text.encode(errors="replace"))


def log_fault(run: RunContext, task: str) -> None:
    """Log the exception in hand. Faults are rare, and structlog takes a tenth of a second to import."""
    import traceback

    from clawflow import logs

    with suppress(OSError):  # the fault may be that the log's disk is full
        logs.error("fault", run=run.brief.name, task=task, exception=run.mask(traceback.format_exc()))
