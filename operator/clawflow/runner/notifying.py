"""Sends one of a Flow's `notify` messages."""

import asyncio
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from clawflow.api.flow import Notify
from clawflow.planner.planner import Notice
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.context import RunContext
from clawflow.runner.environment import Environment
from clawflow.runner.values import render_text

SECONDS = 20.0


async def notify(notice: Notice, run: RunContext, names: Mapping[str, Any]) -> str:
    """Returns why it was not sent, or nothing. That never fails the Run."""
    names = ChainMap({"run": notice.run}, names)  # type: ignore[arg-type]
    return await send(run.flow.notify[notice.target], notice.target, run.environment, names)


async def send(target: Notify, position: int, environment: Environment, names: Mapping[str, Any]) -> str:
    """`position` is the target's in `spec.notify`, and `names` has `run`."""
    from clawflow.runner.steps.message import send_to_url

    about, scope = names["run"], environment.scope(names)
    try:
        text = (
            render_text(target.message, scope) or f"Run {about['name']}: {about['phase']}. {about['message']}"
        )
        async with asyncio.timeout(SECONDS):
            await send_to_url(target.url, scope, environment.mask(text))
    except TaskFailure as failure:
        return f"spec.notify[{position}]: {failure.message}"
    except TimeoutError:
        return f"spec.notify[{position}]: no answer within {SECONDS:g}s"
    return ""
