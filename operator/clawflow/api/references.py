"""Checks the names in a Flow's templates and expressions against what will be in scope there."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

from clawflow.api import expressions, templates
from clawflow.api.base import Model
from clawflow.api.env import HasEnv
from clawflow.api.flow import FlowSpec
from clawflow.api.mistakes import Mistake, Place, nearest
from clawflow.api.tasks import BaseTask, CodeTask, LoopTask, SetTask, walk
from clawflow.api.templates import Path

ALWAYS = frozenset({"inputs", "env", "run", "tasks"})
IN_LOOPS = frozenset({"loopIndex", "loopLength", "previous"})
RESERVED = ALWAYS | IN_LOOPS
RUN_FIELDS = ("name", "namespace", "uid", "flow", "phase", "reason", "message", "result", "branch", "commit")
RECORD_FIELDS = ("output", "text", "phase", "error", "attempts")
_FIELDS = {"run": (*RUN_FIELDS, "pullRequest", "usage")}
_BASE_ENV = frozenset({"PATH", "USER", "LANG", "HOME"})


def ancestry(tasks: Sequence[BaseTask]) -> dict[str, int]:
    """Each task's direct and indirect dependencies, as a bit set over positions in `tasks`."""
    position = {task.id: index for index, task in enumerate(tasks)}
    graph = {task.id: task.depends_on for task in tasks}
    above: dict[str, int] = {}
    for id_ in TopologicalSorter(graph).static_order():
        above[id_] = 0
        for other in graph[id_]:
            above[id_] |= above[other] | 1 << position[other]
    return above


@dataclass(frozen=True)
class _Scope:
    names: frozenset[str]  # built-in names, variables and loop items
    unreadable: Callable[[str], str | None]  # why the task of this id cannot be read here, if so
    env: frozenset[str] | None  # None if `envFrom` makes it unknowable
    shared: frozenset[str] = frozenset()  # names from outside the parallel round that this is in

    def seeing(self, ids: Container[str]) -> "_Scope":
        return replace(self, unreadable=lambda id_: None if id_ in ids else self.unreadable(id_))

    def with_env(self, holder: HasEnv) -> "_Scope":
        if not (holder.env or holder.env_from) or self.env is None:
            return self
        return replace(self, env=None if holder.env_from else self.env | {it.name for it in holder.env})


class _Graph:
    """Which of the ids in `tasks`, nested ones too, each of them can read."""

    def __init__(self, tasks: Sequence[BaseTask]) -> None:
        self._tasks = tasks
        above = ancestry(tasks)
        self._above = [above[task.id] for task in tasks]
        self._holders: dict[str, list[int]] = {}  # for each id, the positions of the tasks that hold it
        for index, task in enumerate(tasks):
            for id_ in {inner.id for inner in walk([task])}:
                self._holders.setdefault(id_, []).append(index)
        self._holders |= {task.id: [index] for index, task in enumerate(tasks)}  # its own ids come first

    def precedes(self, first: int, second: int | None) -> bool:
        """None stands for what follows the whole graph."""
        return second is None or bool(self._above[second] >> first & 1)

    def unreadable(self, reader: int | None, id_: str) -> str | None:
        holders = self._holders.get(id_, [])
        if not (upstream := [index for index in holders if self.precedes(index, reader)]):
            return _not_upstream(id_)
        last = max(upstream, key=lambda index: self._above[index].bit_count())
        for other in holders:
            later = reader is not None and self.precedes(reader, other)
            if not (other in (last, reader) or later or self.precedes(other, last)):
                first, second = (self._tasks[index].id for index in sorted((last, other)))
                return f"both {first!r} and {second!r} hold a task {id_!r}, in no set order; rename one"
        return None


def name_mistakes(flow: FlowSpec, place: Place) -> Iterator[Mistake]:
    return _Checker(flow).check(place)


class _Checker:
    def __init__(self, flow: FlowSpec) -> None:
        self.flow = flow
        self.ids = {task.id for task in flow.all_tasks()}

    def check(self, place: Place) -> Iterator[Mistake]:
        flow = self.flow
        start = _Scope(ALWAYS | set(flow.variables), _not_upstream, _BASE_ENV).with_env(flow)
        yield from self._env(flow, start, place)
        if setup := flow.setup:
            yield from self._env(setup, start.with_env(setup), (*place, "setup"))
            yield from self._templates(setup.run, start.with_env(setup), (*place, "setup"))
        for index, agent in enumerate(flow.agents):
            yield from self._env(agent, start.with_env(agent), (*place, "agents", index))

        # Any task may set a variable that another waits for, so only the order of writes is checked.
        running = replace(start, names=start.names | _new_variables(flow.all_tasks()))
        if flow.tasks:
            graph = _Graph(flow.tasks)
            yield from self._graph(flow.tasks, graph, running, (*place, "tasks"))
            after = replace(running, unreadable=partial(graph.unreadable, None))
        else:
            yield from self._sequence(flow.body, running, (*place, "steps"))
            after = running.seeing({task.id for task in walk(flow.body)})
        yield from self._sequence(flow.finally_, after, (*place, "finally"))
        yield from self._templates(flow.check, after, (*place, "check"))
        yield from self._templates(flow.outputs, after, (*place, "outputs"))
        for index, notify in enumerate(flow.notify):
            yield from self._templates(notify, after, (*place, "notify", index))
        if flow.repo:
            for field in ("title", "body"):
                text = getattr(flow.repo.pull_request, field)
                yield from self._templates(text, after, (*place, "repo", "pullRequest", field))

    def _graph(
        self, tasks: Sequence[BaseTask], graph: _Graph, scope: _Scope, place: Place
    ) -> Iterator[Mistake]:
        writers: dict[str, list[int]] = {}
        for index, task in enumerate(tasks):
            own = replace(scope, unreadable=partial(graph.unreadable, index))
            yield from self._task(task, own, (*place, index))
            for name in _new_variables([task, *_outside_parallel_rounds(task)]):
                for other in writers.setdefault(name, []):
                    if not (graph.precedes(other, index) or graph.precedes(index, other)):
                        message = f"changes {name!r}, as {tasks[other].id!r} does; order them with dependsOn"
                        yield Mistake((*place, index), message)
                        break
                writers[name].append(index)

    def _sequence(self, steps: Sequence[BaseTask], scope: _Scope, place: Place) -> Iterator[Mistake]:
        ended: set[str] = set()
        inner, own = scope.seeing(ended), {step.id for step in steps}
        for index, step in enumerate(steps):
            yield from self._task(step, inner, (*place, index))
            ended.update({task.id for task in walk([step])} - own, [step.id])  # a list's own ids come first

    def _task(self, task: BaseTask, scope: _Scope, at: Place) -> Iterator[Mistake]:
        own = scope.with_env(task)
        yield from self._env(task, own, at)
        for field in task.templates:
            yield from self._templates(getattr(task, field), own, (*at, field))
        for field in ("when", *task.expressions):
            yield from self._expression(getattr(task, field), own, (*at, field.rstrip("_")))
        if isinstance(task, CodeTask):
            yield from self._code(task, own, (*at, "python"))
        if isinstance(task, SetTask):
            yield from _changes({task.var}, scope, (*at, "var"))
        if isinstance(task, LoopTask):
            scope = self._in_loop(task, scope)
            after_round = scope.with_env(task).seeing({inner.id for inner in walk(task.do)})
            yield from self._expression(task.until, after_round, (*at, "until"))
        for field, steps in task.bodies().items():
            yield from self._sequence(steps, scope, (*at, field))

    def _in_loop(self, loop: LoopTask, scope: _Scope) -> _Scope:
        names, shared = scope.names | IN_LOOPS | {loop.as_}, scope.shared
        if loop.parallelism > 1:
            names -= {"previous"}
            shared = frozenset(self.flow.variables.keys() | self.ids - {task.id for task in walk(loop.do)})
        return replace(scope, names=names, shared=shared - {loop.as_})

    def _env(self, holder: HasEnv, scope: _Scope, at: Place) -> Iterator[Mistake]:
        for index, variable in enumerate(holder.env):
            yield from self._templates(variable.value, scope, (*at, "env", index, "value"))

    def _templates(self, value: Any, scope: _Scope, at: Place) -> Iterator[Mistake]:
        if isinstance(value, Model):
            value = value.dump()
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from self._templates(key, scope, at)
                yield from self._templates(item, scope, (*at, key))
        else:
            yield from self._paths(templates.references(value), scope, at, "; for literal braces write \\{{")

    def _expression(self, source: str | bool | None, scope: _Scope, at: Place) -> Iterator[Mistake]:
        if not isinstance(source, str):
            return
        try:
            paths = expressions.references(source)
        except ValueError as error:
            yield Mistake(at, str(error))
            return
        if mistakes := list(self._paths(paths, scope, at, "; for text, put it in quotes")):
            hyphenated = next((id_ for id_ in sorted(self.ids) if "-" in id_ and id_ in source), None)
            if hyphenated and f'"{hyphenated}"' not in source and f"'{hyphenated}'" not in source:
                message = f'Python reads {hyphenated} as a subtraction; write tasks["{hyphenated}"].output'
                mistakes = [Mistake(at, message)]
        yield from mistakes

    def _code(self, task: CodeTask, scope: _Scope, at: Place) -> Iterator[Mistake]:
        try:
            read, changed = expressions.names_read(task.python), expressions.names_changed(task.python)
        except ValueError as error:
            yield Mistake(at, str(error))
            return
        yield from self._paths([(name,) for name in sorted(read)], scope, at, "")
        yield from _changes(changed, scope, at)

    def _paths(self, paths: Iterable[Path], scope: _Scope, at: Place, advice: str) -> Iterator[Mistake]:
        for path in paths:
            if problem := self._problem([str(key) for key in path], scope, advice):
                yield Mistake(at, problem)

    def _problem(self, path: list[str], scope: _Scope, advice: str) -> str | None:
        head, *keys = path
        if head == "tasks" and keys:
            if keys[0] not in self.ids:
                return f"unknown task {keys[0]!r}{nearest(keys[0], self.ids)}"
            return scope.unreadable(keys[0]) or _no_field(f"tasks.{keys[0]}", keys[1:], RECORD_FIELDS)
        if head in scope.names:
            fields = {**_FIELDS, "inputs": self.flow.inputs, "env": scope.env}.get(head)
            return None if fields is None else _no_field(head, keys, fields)
        if head in self.ids:
            return scope.unreadable(head)
        if head in self.flow.inputs:
            return f"unknown name {head!r}; did you mean 'inputs.{head}'?"
        if head == "previous" and "loopIndex" in scope.names:
            return "a parallel round has no 'previous'; remove the loop's parallelism"
        if head in IN_LOOPS | {"item"}:
            return f"{head!r} is only known inside a loop that names it"
        return f"unknown name {head!r}{nearest(head, scope.names | self.ids) or advice}"


def _not_upstream(id_: str) -> str:
    return f"task {id_!r} is not upstream of this; add it to dependsOn, or move it earlier"


def _no_field(owner: str, keys: list[str], fields: Iterable[str]) -> str | None:
    if not keys or keys[0] in fields:
        return None
    hint = nearest(keys[0], fields) or f"; it has {', '.join(sorted(fields)) or 'nothing'}"
    return f"{owner} has no {keys[0]!r}{hint}"


def _changes(names: set[str], scope: _Scope, at: Place) -> Iterator[Mistake]:
    for name in sorted(names & scope.shared):
        yield Mistake(at, f"a parallel round cannot change the outer name {name!r}; use the loop's output")


def _new_variables(tasks: Iterable[BaseTask]) -> set[str]:
    return {task.var for task in tasks if isinstance(task, SetTask)}


def _outside_parallel_rounds(task: BaseTask) -> Iterator[BaseTask]:
    if not (isinstance(task, LoopTask) and task.parallelism > 1):
        for body in task.bodies().values():
            for inner in body:
                yield inner
                yield from _outside_parallel_rounds(inner)
