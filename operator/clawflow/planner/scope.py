"""The names that a task can read, and who may change them."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from clawflow.api.reasons import Reason
from clawflow.planner.jobs import Failure

if TYPE_CHECKING:
    from clawflow.planner.node import Node

_NEVER_RAN = {"output": None, "text": "", "phase": "Skipped", "error": None, "attempts": 0}


class Answer(dict[str, Any]):
    """The output of a turn. Its type tells it apart from data that happens to have the same keys."""


def text_of(output: Any) -> str:
    if isinstance(output, Answer) and isinstance(output.get("text"), str):
        return str(output["text"])
    if output is None or isinstance(output, str):
        return output or ""
    return json.dumps(output, ensure_ascii=False)


class Scope(Mapping[str, Any]):
    """One level of names: a Run's variables, a round's item, or the tasks of a list that have ended."""

    def __init__(
        self,
        parent: "Scope | None",
        names: dict[str, Any],
        *,
        parallel: bool = False,
        holds_variables: bool = False,
    ) -> None:
        self.parent = parent
        self.names = names
        self.ended: dict[str, Node] = {}
        self.parallel = parallel  # other rounds run beside this one, so outer names are read-only
        self.holds_variables = holds_variables  # new variables are made here, and in no level further out
        self.task_ids: set[str] = parent.task_ids if parent else set()
        self._writers: dict[str, Node] = {}
        self._own_lists: dict[str, list[Any]] = {}  # copies that nothing else holds, so they can grow

    def _levels(self) -> Iterator["Scope"]:
        level: Scope | None = self
        while level is not None:
            yield level
            level = level.parent

    def node(self, id_: str) -> "Node | None":
        return next((level.ended[id_] for level in self._levels() if id_ in level.ended), None)

    def __getitem__(self, name: str) -> Any:
        for level in self._levels():
            if name in level.names:
                return level.names[name]
            if name in level.ended:
                return level.ended[name].output
        if name == "tasks":
            return _Records(self)
        if name in self.task_ids:
            return None  # in a branch that was not taken, or after a failure
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        names = {name: None for level in self._levels() for name in (*level.names, *level.ended)}
        return iter(names | dict.fromkeys(["tasks", *sorted(self.task_ids)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def change(
        self, writer: "Node", values: Mapping[str, Any], appends: Mapping[str, list[Any]]
    ) -> Failure | None:
        """Make all of these changes, or none."""
        homes = {}
        for name in (*values, *appends):
            home, shared = self._home(name)
            last = home._writers.get(name)
            if shared:
                return Failure(
                    Reason.VARIABLE_CONFLICT, f"a parallel round cannot change the outer name {name!r}"
                )
            if last and not writer.comes_after(last):
                message = f"changes {name!r}, as {last.path} did; order them with dependsOn"
                return Failure(Reason.VARIABLE_CONFLICT, message)
            homes[name] = home
        for name, home in homes.items():
            home._writers[name] = writer
            value = home._grown(name, appends[name]) if name in appends else values[name]
            if name in home.ended and name not in home.names:
                home.ended[name].output = value
            else:
                home.names[name] = value
        return None

    def _grown(self, name: str, items: list[Any]) -> list[Any]:
        if self[name] is not self._own_lists.get(name):
            self._own_lists[name] = list(self[name])
        self._own_lists[name] += items
        return self._own_lists[name]

    def _home(self, name: str) -> tuple["Scope", bool]:
        """Where `name` lives, and whether parallel rounds share it. A new one lives as widely as is safe."""
        own_round = None
        for level in self._levels():
            if name in level.names or name in level.ended:
                return level, own_round is not None
            if level.parallel and own_round is None:
                own_round = level
        widest = next(level for level in self._levels() if level.holds_variables)
        return widest if own_round is None else own_round, False


class _Records(Mapping[str, Any]):
    """`tasks`: each task's record, by id."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __getitem__(self, id_: str) -> dict[str, Any]:
        node = self._scope.node(id_)
        if node is None:
            if id_ in self._scope.task_ids:
                return dict(_NEVER_RAN)
            raise KeyError(id_)
        return {
            "output": node.output,
            "text": text_of(node.output),
            "phase": node.phase,
            "error": node.message if node.phase == "Failed" else None,
            "attempts": node.attempts,
        }

    def __contains__(self, id_: object) -> bool:
        return isinstance(id_, str) and (id_ in self._scope.task_ids or self._scope.node(id_) is not None)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._scope.task_ids))

    def __len__(self) -> int:
        return len(self._scope.task_ids)
