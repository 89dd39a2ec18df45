"""The `script` task: runs a shell command, Python source or a file in the Run's checkout."""

import os
import shlex
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from clawflow import processes
from clawflow.api.limits import MAX_TASK_OUTPUT
from clawflow.api.reasons import Reason
from clawflow.api.tasks import ScriptTask
from clawflow.runner.attempt import Attempt, Result, TaskFailure
from clawflow.runner.output_log import OutputLog
from clawflow.runner.setting_up import visitor
from clawflow.runner.values import render_text
from clawflow.runner.values.outputs import parse_output, too_large
from clawflow.runner.values.python import interpreter, python_command
from clawflow.runner.values.shell import shell_command

_TAIL_CHARACTERS = 1500


async def run(attempt: Attempt[ScriptTask]) -> Result:
    task, job = attempt.task, attempt.job
    message = attempt.run.mask(render_text(task.commit, attempt.scope)) if task.commit else None
    worktree = await attempt.run.sessions.worktree(attempt, job.seat) if job.seat else None
    place = attempt.run.workspace.script(
        visitor(attempt), commit=message, worktree=worktree, queued=attempt.queued
    )
    async with place as checkout:
        stdout = await _execute(attempt, checkout.path)
    output = parse_output(stdout.decode("utf-8-sig", errors="replace").strip())
    return Result(output, checkout.commit, changed=checkout.changed, start=checkout.start)


async def _execute(attempt: Attempt[ScriptTask], root: Path) -> bytes:
    cwd = root
    if attempt.task.cwd:
        written = render_text(attempt.task.cwd, attempt.scope)
        cwd = root / written
        if not os.path.isdir(cwd):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            raise TaskFailure(Reason.EXIT_CODE, f"cwd: there is no folder `{written}` in the checkout")
    env = attempt.environ()
    log = OutputLog(attempt.log)
    try:
        with _command(attempt, cwd, env) as argv:
            done = await processes.run(argv, env=env, cwd=cwd, limit=MAX_TASK_OUTPUT, on_output=log.add)
    except processes.OutputLimitExceeded:
        raise too_large("what the script printed") from None
    except (OSError, ValueError) as error:
        raise TaskFailure(Reason.EXIT_CODE, f"the script could not start: {error}") from None
    finally:
        log.flush()
    if done.returncode:
        said = (done.stderr.strip() or done.stdout[-processes.STDERR_LIMIT :].strip()).decode(
            errors="replace"
        )
        tail = attempt.run.mask(said)[-_TAIL_CHARACTERS:]
        ending = processes.describe_exit(done.returncode)
        raise TaskFailure(
            Reason.EXIT_CODE, f"the script {ending}: {tail}" if tail else f"the script {ending}"
        )
    return done.stdout


def _command(
    attempt: Attempt[ScriptTask], cwd: Path, env: Mapping[str, str]
) -> AbstractContextManager[list[str]]:
    task = attempt.task
    if task.command:
        return shell_command(task.command, attempt.scope)
    if task.python:
        return python_command(task.python, attempt.scope, env)
    written = render_text(task.file or "", attempt.scope)
    file = (cwd / written).absolute()
    if not file.is_file():
        raise TaskFailure(Reason.EXIT_CODE, f"file: there is no file `{written}` in the script's folder")
    with file.open("rb") as content:
        first_line = content.readline(256)
    if first_line.startswith(b"#!"):  # read here, so that a file that lost its execute bit still runs
        return nullcontext([*shlex.split(os.fsdecode(first_line[2:])), str(file)])
    if first_line.startswith(b"\x7fELF"):
        return nullcontext([str(file)])
    return nullcontext([interpreter(env) if file.suffix == ".py" else "/bin/sh", str(file)])
