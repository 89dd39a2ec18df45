"""`python -m clawflow.runner.notifier`: sends `notify` for a Run that the operator ended, and exits.

It writes SENT, or why a message was not sent, to the outcome file. In a pod that is the termination message.
"""

import argparse
import asyncio
import fcntl
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clawflow.api.notice import SENT, VARIABLE, Notice
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.environment import Environment
from clawflow.runner.folder import RunFolder
from clawflow.runner.notifying import send
from clawflow.runner.values import render_text


async def deliver(notice: Notice, mounts: Path, folder: RunFolder) -> str:
    """Returns why some message was not sent, or nothing."""
    flow = notice.run.flow
    environment = Environment(notice.run, mounts, folder)
    names = {**flow.variables, "inputs": notice.run.inputs, "run": notice.about}
    # A Run's inputs may be what is wrong with it. A variable that needs one is left out.
    variables, flow.env = flow.env, []
    for variable in variables:
        if _renders(variable.value or "", environment.scope(names)):
            flow.env.append(variable)
    scope, errors = environment.scope(names), []
    for position, target in enumerate(flow.notify):
        if notice.about["phase"] in target.phases:
            if not _renders(target.message, scope):  # as when it names a task, whose output is not here
                target.message = ""
            errors.append(await send(target, position, environment, names))
    return environment.mask("; ".join(filter(None, errors)))


def _renders(template: str, scope: Mapping[str, Any]) -> bool:
    try:
        render_text(template, scope)
    except TaskFailure:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="clawflow-notifier")
    parser.add_argument("--mounts", type=Path, required=True, help="holds secrets/ and configmaps/")
    parser.add_argument("--outcome", type=Path, required=True, help="the file to write the outcome to")
    arguments = parser.parse_args()
    notice = Notice.model_validate_json(os.environ[VARIABLE])
    with arguments.outcome.open("a") as outcome, tempfile.TemporaryDirectory() as folder:
        # A local operator that was restarted starts a second notifier, which waits here and sends nothing.
        fcntl.flock(outcome, fcntl.LOCK_EX)
        if not arguments.outcome.stat().st_size:
            outcome.write(asyncio.run(deliver(notice, arguments.mounts, RunFolder(Path(folder)))) or SENT)


if __name__ == "__main__":
    main()
