"""Draws a Run as a tree of its tasks, once or live. It needs only the Run object, and no cluster."""

import json
import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from clawflow.client.text import cost, elapsed, one_line, visible

Json = dict[str, Any]

_MARKS = {
    "Pending": ("○", "dim"),
    "Running": ("●", "cyan"),
    "Waiting": ("◆", "yellow"),
    "Suspended": ("‖", "yellow"),
    "Succeeded": ("✔", "green"),
    "Failed": ("✖", "red"),
    "Skipped": ("-", "dim"),
    "Cancelled": ("⊘", "dim"),
}
# Which tasks keep their line when the screen is too short for all.
_URGENCY = {"Failed": 0, "Waiting": 0, "Running": 1, "Pending": 2}
_MESSAGE_STYLES = {"Failed": "red", "Waiting": "yellow"}
_WIDEST_NAME = 44


def draw(run: Json, width: int, height: int | None = None, hints: Sequence[str] = ()) -> Group:
    """With a `height` it fits a screen. Without, it has every task, and the outputs and the result."""
    status, now = run.get("status", {}), time.time()
    tasks, notes = status.get("tasks", []), list(_notes(status, None if height is None else width))
    for number, hint in enumerate(hints):
        notes.append(Text.assemble((f"{'' if number else 'Next':<10}", "dim"), (one_line(hint), "bold")))
    hidden = 0
    if height is not None and len(tasks) > (room := max(height - len(notes) - 4, 1)):
        kept = set(sorted(range(len(tasks)), key=lambda at: _urgency(tasks[at], at))[:room])
        tasks, hidden = [task for at, task in enumerate(tasks) if at in kept], len(tasks) - room
    lines = [_headline(run, now), *_task_lines(tasks, now, width)]
    lines += [Text(f"   and {hidden:,} more tasks", "dim")] if hidden else []
    lines += [Text(), *notes] if notes else []
    if height is not None:
        for line in lines:
            line.truncate(width, overflow="ellipsis")
    return Group(*lines)


def _urgency(task: Json, position: int) -> tuple[int, int]:
    rank = _URGENCY.get(task["phase"], 3)
    return rank, -position if rank == 3 else position


def _headline(run: Json, now: float) -> Text:
    status = run.get("status", {})
    phase = status.get("phase") or "Pending"
    mark, style = _MARKS[phase]
    took = elapsed(status.get("startedAt"), status.get("finishedAt"), now)
    facts = "  ".join(filter(None, [status.get("progress"), took, cost(status.get("usage"))]))
    name = one_line(run["metadata"]["name"])
    return Text.assemble((f"{mark} ", style), (name, "bold"), "  ", (phase, style), "  ", one_line(facts))


def _branches(tasks: list[Json]) -> Iterator[tuple[str, str, Json]]:
    """Each task with the lines that lead to it and its name below its parent, in the order to draw."""
    ids = {task["id"] for task in tasks}
    children: dict[str, list[Json]] = {}
    for task in tasks:
        around = (task["id"][: cut.start()] for cut in reversed(list(re.finditer(r"[.\[]", task["id"]))))
        children.setdefault(next((id for id in around if id in ids), ""), []).append(task)

    def below(parent: str, indent: str) -> Iterator[tuple[str, str, Json]]:
        for task in (siblings := children.get(parent, [])):
            last = task is siblings[-1]
            yield indent + ("└─" if last else "├─"), task["id"].removeprefix(parent).lstrip("."), task
            yield from below(task["id"], indent + ("  " if last else "│ "))

    return below("", "")


def _task_lines(tasks: list[Json], now: float, width: int) -> Iterator[Text]:
    rows = [
        (
            lead,
            task,
            [
                f"{lead}  {one_line(name)}",
                one_line(task.get("agent") or ""),
                elapsed(task.get("startedAt"), task.get("finishedAt"), now),
                cost(task.get("usage")),
            ],
        )
        for lead, name, task in _branches(tasks)
    ]
    widths = [
        min(max(map(cell_len, column)), _WIDEST_NAME) for column in zip(*(r[2] for r in rows), strict=True)
    ]
    for lead, task, cells in rows:
        mark, style = _MARKS[task["phase"]]
        name, *facts = (_fitted(cell, size) for cell, size in zip(cells, widths, strict=True) if size)
        line = Text.assemble((lead, "dim"), (mark, style), name[len(lead) + 1 :], "  ")
        line.append("".join(f"{fact}  " for fact in facts), "dim")
        line.append(_remark(task), style if task["phase"] in ("Failed", "Waiting") else "")
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
        yield line


def _fitted(text: str, size: int) -> str:
    return set_cell_size(text, size) if cell_len(text) <= size else set_cell_size(text, size - 1) + "…"


def _remark(task: Json) -> str:
    condition: Json = next(iter(task.get("conditions", [])), {})
    reason, message = condition.get("reason", ""), condition.get("message", "")
    parts = [f"attempt {task['attempts']}"] if task.get("attempts", 0) > 1 else []
    if rounds := task.get("iterations"):
        total = "" if rounds.get("total") is None else f"/{rounds['total']}"
        failed = f", {rounds['failed']} failed" if rounds["failed"] else ""
        parts.append(f"{rounds['succeeded']}{total} rounds{failed}")
    if task["phase"] == "Succeeded":
        parts.append("" if rounds else task.get("output") or "")
    elif task["phase"] == "Failed":
        parts.append(f"{reason}: {message}" if message else reason)
    elif task["phase"] in ("Skipped", "Cancelled"):
        parts.append(reason)
    else:
        parts.append(message or ("" if reason in ("Pending", "Running", "Started") else reason))
    return one_line(", ".join(filter(None, parts))[:1000])


def _notes(status: Json, width: int | None) -> Iterator[Text]:
    """With a `width`, only what a live view has room for, a line at a time."""
    whole = width is None

    def note(label: str, value: str, style: str = "") -> Text:
        shown = visible(value).strip("\n").replace("\n", "\n" + " " * 10) if whole else one_line(value)
        return Text.assemble((f"{label:<10}", "dim"), (shown, style))

    if message := status.get("message"):
        lines = (
            textwrap.wrap(message, max(width - 10, 10), max_lines=4, placeholder="…") if width else [message]
        )
        for number, line in enumerate(lines):
            yield note("" if number else "Message", line, _MESSAGE_STYLES.get(status["phase"], ""))
    delivery = status.get("delivery") or {}
    if delivery.get("branch") and delivery["state"] != "NoChanges":
        yield note(
            "Delivery", f"{delivery['state']}: {delivery['branch']} at {delivery.get('commit', '')[:12]}"
        )
    if proposal := delivery.get("pullRequest"):
        yield note("Proposed", proposal["url"])
    if not whole:
        return
    if changes := delivery.get("diffStat"):
        yield note("Changes", "\n".join(line.strip() for line in changes.splitlines()))
    if check := delivery.get("check"):
        yield note("Check", "the result has none" if check == "None" else check.lower())
    for it in status.get("decisions", []):
        what = " ".join(filter(None, [it["action"], it.get("task"), it.get("by") and f"by {it['by']}"]))
        yield note("Decided", f"{what}: {it['comment']}" if it.get("comment") else what)
    for name, value in status.get("outputs", {}).items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield note("Output", f"{name}: {shown}")
    if result := status.get("result"):
        yield note("Result", result)


def show(run: Json, console: Console, hints: Sequence[str] = ()) -> None:
    console.print(draw(run, console.width if console.is_terminal else 200, None, hints), soft_wrap=True)


class LiveTree:
    """`with LiveTree() as tree:` call `tree.update(run)` on each change. Leaving prints the whole Run.

    Where there is no terminal, as in CI, it prints a line for each change of what a task is doing.
    """

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console(highlight=False)
        self._run: Json | None = None
        self._hints: Sequence[str] = ()
        self._advice: list[str] = []
        self._told: dict[str, object] = {}
        self._live = Live(
            console=self.console, get_renderable=self._frame, refresh_per_second=4, transient=True
        )

    def __enter__(self) -> Self:
        if self.console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live.is_started:
            self._live.stop()
        elif self._told:
            self.console.print()
        if self._run:
            show(self._run, self.console, self._hints)

    def update(self, run: Json, hints: Sequence[str] = ()) -> None:
        """`hints` are commands to suggest."""
        self._run, self._hints, self._advice = run, hints, []
        if not self.console.is_interactive:
            self._tell(run.get("status", {}))

    def advise(self, text: str) -> None:
        """A hint for whoever is watching, until the next update."""
        self._advice = [text]

    def _frame(self) -> Group:
        width, height = self.console.size
        return draw(self._run, width, height - 1, [*self._hints, *self._advice]) if self._run else Group()

    def _tell(self, status: Json) -> None:
        for task in status.get("tasks", []):
            if task["phase"] != "Pending":
                remark = _remark(task)  # of a running task: its setup, a failed check, a review
                doing = remark if task["phase"] == "Running" and "iterations" not in task else None
                self._say(task["id"], task["phase"], (task.get("attempts"), doing), remark)
        checking = status.get("message", "").startswith("checking")
        if (
            status.get("phase") in ("Pending", "Waiting", "Suspended")
            or status.get("reason") == "Queued"
            or checking
        ):
            self._say("(run)", status["phase"], status.get("message"), status.get("message") or "")

    def _say(self, name: str, phase: str, state: object, remark: str) -> None:
        if self._told.get(name) != (phase, state):
            self._told[name] = (phase, state)
            line = f"{time.strftime('%H:%M:%S')}  {phase:<9}  {one_line(name)}  {one_line(remark)[:200]}"
            print(line.rstrip(), file=self.console.file, flush=True)
