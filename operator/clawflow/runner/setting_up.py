"""Runs the Flow's `setup` for a task whose folder needs it. git/setup.py knows when that is."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from clawflow import processes
from clawflow.api.base import format_duration
from clawflow.api.reasons import Reason
from clawflow.api.repo import Setup
from clawflow.planner.jobs import Inputs
from clawflow.runner.attempt import Attempt, TaskFailure
from clawflow.runner.git.place import Visitor
from clawflow.runner.output_log import OutputLog
from clawflow.runner.values.shell import shell_command

LOG = "(setup)"


def visitor(attempt: Attempt[Any], inputs: Inputs | None = None, *, set_up: bool = True) -> Visitor:
    """The attempt's task, as a folder needs to know it."""
    setup = attempt.run.flow.setup
    run = partial(_set_up, attempt, setup) if setup and set_up else None
    return Visitor(attempt.job.path, attempt.job.upstream if inputs is None else inputs, run)


async def _set_up(attempt: Attempt[Any], setup: Setup, folder: Path) -> None:
    run, log = attempt.run, OutputLog(partial(attempt.run.log, LOG))
    attempt.note(Reason.SETTING_UP, "running setup")
    run.log(LOG, f"Setting up for {attempt.job.path}\n")
    try:
        with attempt.queued(), shell_command(setup.run, run.environment.scope(run.names, setup)) as argv:
            async with asyncio.timeout(setup.timeout):
                env = run.environment.for_process(run.names, setup)
                done = await processes.run(argv, env=env, cwd=folder, keep_tail=True, on_output=log.add)
    except TimeoutError:
        message = (
            f"spec.setup did not end within {format_duration(setup.timeout)}; set setup.timeout to allow more"
        )
        raise TaskFailure(Reason.SETUP_FAILED, message) from None
    finally:
        log.flush()
    if done.returncode:
        output = run.mask((done.stdout + done.stderr).decode(errors="replace")).strip()
        raise TaskFailure(
            Reason.SETUP_FAILED, f"spec.setup {processes.describe_exit(done.returncode)}: {output[-1000:]}"
        )
    attempt.note(Reason.RUNNING, "setup is done")
