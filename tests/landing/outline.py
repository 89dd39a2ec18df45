"""Reads a Flow as a person does: what a task's path names, and what comes before what."""

import re
from collections.abc import Iterator
from typing import Any

Task = dict[str, Any]

_WORDY = {"id", "type", "prompt", "command", "as", "if", "do", "then", "else"}


def place_of(path: str) -> str:
    """A task's path in the Flow, without the feedback or repair in which it runs again."""
    return re.sub(r"^(feedback|repair)\[\d+\]\.rerun\.", "", path)


def is_fix(path: str) -> bool:
    return ".fix-" in path


def round_of(path: str) -> str:
    """The feedback or repair that a task belongs to, such as `feedback[2]`."""
    return path.partition(".")[0]


def blocks_around(place: str, but_not_around: str = "") -> list[str]:
    """The rounds and branches that a task is in, the outermost first."""
    blocks = [] if is_fix(place) else [place[: dot.start()] for dot in re.finditer(r"\.", place)]
    return [block for block in blocks if not but_not_around.startswith(f"{block}.")]


def body_of(task: Task) -> list[Task]:
    return task.get("do") or task.get("then") or task.get("else") or []


def has_gate(task: Task) -> bool:
    return task["type"] == "approval" or "approval" in task or any(map(has_gate, body_of(task)))


class Outline:
    def __init__(self, flow: dict[str, Any]) -> None:
        self.flow = flow
        self.private = {agent["name"] for agent in flow["agents"] if agent.get("merge") == "never"}
        self.leader = next((agent["name"] for agent in flow["agents"] if agent.get("leader")), None)
        self.tasks: dict[str, Task] = {}  # by id, in the order of the Flow's text
        self._before: dict[str, set[str]] = {}  # for each id, those that precede it in its own list
        self.apart: set[tuple[str, str]] = (
            set()
        )  # a round that had failed when a later one began, and that one
        self._read(flow["tasks"])

    def _read(self, tasks: list[Task]) -> None:
        for index, task in enumerate(tasks):
            direct = task.get("dependsOn", [it["id"] for it in tasks[:index]])
            self.tasks[task["id"]] = task
            self._before[task["id"]] = set(direct).union(*(self._before[it] for it in direct))
            self._read(body_of(task))

    def describe(self, tasks: list[Task] | None = None, indent: str = "") -> Iterator[str]:
        """The Flow in brief, for whoever looks into a disagreement."""
        if tasks is None:
            flow = self.flow
            yield f"{flow['repo']['merge']}, leader {self.leader}, never merged {self.private}, check {'check' in flow}"
        for task in tasks or self.flow["tasks"]:
            fields = (it if it == "check" else f"{it}={task[it]}" for it in task if it not in _WORDY)
            yield " ".join([indent + task["id"], *fields])
            if body := body_of(task):
                yield from self.describe(body, indent + "  ")

    def task(self, place: str) -> Task:
        if is_fix(place):
            return {"type": "agent", "agent": place.partition(".fix-")[2]}
        return self.tasks[place.rpartition(".")[2].partition("[")[0]]

    def seat(self, path: str) -> tuple[str, str] | None:
        """The task's agent, and the parallel round if it has a copy of its own there."""
        place = place_of(path)
        copies = [it for it in blocks_around(place) if self.task(it).get("parallelism", 1) > 1]
        copy = path.removesuffix(place) + copies[-1] if copies else ""
        return (agent, copy) if (agent := self.task(place).get("agent")) else None

    def is_upstream(self, early: str, late: str) -> bool:
        if not early or is_fix(early) or is_fix(late):
            return False
        if any(early.startswith(f"{one}.") and late.startswith(f"{other}.") for one, other in self.apart):
            return False
        for one, other in zip(early.split("."), late.split("."), strict=False):
            if one != other:
                (name, _, round_), (other_name, _, other_round) = one.partition("["), other.partition("[")
                if name == other_name:
                    return self.tasks[name]["parallelism"] == 1 and round_ < other_round
                return name in self._before[other_name]
        return False
