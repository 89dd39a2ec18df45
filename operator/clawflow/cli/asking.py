"""Asks the person at the terminal what a Run under `clawflow run` waits for."""

import asyncio
import os
import sys

from clawflow.api.binding import Refusal
from clawflow.client.text import visible
from clawflow.local.oneshot import OneShot

_LATER = "later"


async def ask(shot: OneShot) -> bool:
    """Whether to go on: the wait was answered, or ended by itself while we asked."""
    wait = shot.run_object()["status"]["waits"][0]

    async def closed() -> None:
        while any(it.id == wait["id"] for it in shot.engine.planner.waits):
            await shot.engine.changed(shot.engine.journal.length)

    answering, closing = asyncio.ensure_future(_answer(shot, wait)), asyncio.ensure_future(closed())
    try:
        await asyncio.wait([answering, closing], return_when=asyncio.FIRST_COMPLETED)
        return answering.result() if answering.done() else True
    finally:
        answering.cancel()
        closing.cancel()


async def _answer(shot: OneShot, wait: dict[str, object]) -> bool:
    actions, task = wait["actions"], wait.get("task")
    assert isinstance(actions, list)
    print(visible(f"\n{task or 'The result'}: {wait.get('message') or 'waits for you'}"), file=sys.stderr)
    if "merge" in actions:
        print(f"The diff is in {shot.engine.run.folder.diff}", file=sys.stderr)
    while (typed := await _line(f"{' / '.join([*actions, _LATER])}? ")) is not None:
        chosen = [word for word in (*actions, _LATER) if typed and word.startswith(typed.lower())]
        if chosen == [_LATER]:
            break
        if len(chosen) == 1:
            comment = await _line("Comment: ") if chosen[0] in ("reject", "feedback") else ""
            if comment is None:
                break
            if comment or chosen[0] != "feedback":
                try:
                    shot.decide(action=chosen[0], task=task, comment=comment)
                    return True
                except Refusal as refusal:
                    print(visible(refusal.message), file=sys.stderr)
    return False


async def _line(prompt: str) -> str | None:
    """None at the end of input. Timers must go on meanwhile, so this does not block."""
    print(prompt, end="", file=sys.stderr, flush=True)
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = os.read(sys.stdin.fileno(), 16_000)
    return line.decode(errors="replace").strip() if line else None
