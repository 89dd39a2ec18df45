"""Which work builds on which. A task's files, the result and the result's checks all follow from this graph.

Tasks hand `Work` objects to their dependents. Work that is dropped is simply handed to nobody, so it reaches
no later workspace and no result, and neither does anything that was built on it.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from clawflow.api.tasks import AgentTask, ScriptTask
from clawflow.planner.jobs import Check, Undo
from clawflow.planner.scope import Scope


@dataclass(eq=False, slots=True)
class Gate:
    """One instance of an agent task, kept so that its `check`, `review` and `approval` can apply again."""

    task: AgentTask
    scope: Scope
    agent: str

    def checks(self) -> list[Check]:
        task = self.task
        if not task.check:
            return []
        return [Check(task.check, task.check_attempts, task, self.scope, task.timeout, self.agent)]


@dataclass(eq=False, slots=True)
class ScriptInstance:
    """One instance of a script. It is the same object each time that the script runs again after a fix."""

    task: ScriptTask


@dataclass(eq=False, slots=True)
class Work:
    """What one task contributed. Without a commit it adds no file, and stands for the work below it."""

    number: int  # counts up through the Run, so work is always newer than what it builds on
    commit: str | None = None
    upstream: tuple["Work", ...] = ()  # what the Flow's graph gave the task
    also: tuple["Work", ...] = ()  # what else it builds on, such as its agent's own earlier work
    agent: str | None = None
    authored: bool = False  # the task changed files
    gate: Gate | None = None  # of an agent task
    decisive: bool = False  # its check, or its lack of one, replaces the checks upstream
    script: str | None = None  # the path of a script
    instance: ScriptInstance | None = None  # of a script
    start: str | None = None  # the commit that a script began from
    undoes: "Work | None" = None  # this takes a script's commit back out
    heads: tuple["Work", ...] = field(init=False)  # the newest work with a commit, at or below this

    def __post_init__(self) -> None:
        self.heads = (self,) if self.commit else heads_of((*self.upstream, *self.also))


Works = tuple[Work, ...]


def union(groups: Iterable[Iterable[Work]]) -> Works:
    return tuple(dict.fromkeys(work for group in groups for work in group))


def _below(works: Iterable[Work], parents: Callable[[Work], Iterable[Work]], oldest: int = 0) -> set[Work]:
    found: set[Work] = set()
    pending = list(works)
    while pending:
        if (work := pending.pop()) not in found and work.number >= oldest:
            found.add(work)
            pending += parents(work)
    return found


def _parents(work: Work) -> Works:
    return (*work.upstream, *work.also)


def contained(works: Iterable[Work]) -> set[Work]:
    """These works, and all that they build on."""
    return _below(works, _parents)


def upstream_of(works: Iterable[Work]) -> set[Work]:
    """These works, and all that the Flow's graph puts before them."""
    return _below(works, lambda work: work.upstream)


def in_order(works: Iterable[Work]) -> list[Work]:
    return sorted(works, key=lambda work: work.number)


def newest(works: Collection[Work]) -> Works:
    """Those that none of the others builds on."""
    if len(works) < 2:
        return tuple(works)
    inner = _below(union(map(_parents, works)), _parents, min(work.number for work in works))
    return tuple(work for work in works if work not in inner)


def heads_of(works: Iterable[Work]) -> Works:
    return newest(union(work.heads for work in works))


def commits_of(works: Iterable[Work]) -> tuple[str, ...]:
    """The commits to merge, in order, to get the files of these works."""
    return tuple(dict.fromkeys(head.commit for head in heads_of(works) if head.commit and not head.undoes))


def undo_of(works: Iterable[Work]) -> tuple[Undo, ...]:
    """The scripts' commits to take out after that merge, newest first."""
    scripts = in_order({head.undoes for head in heads_of(works) if head.undoes})
    return tuple(Undo(str(it.commit), it.start or f"{it.commit}^") for it in reversed(scripts))


def last_on_each_line(works: Collection[Work]) -> list[Work]:
    """The work of those agent tasks that are upstream of none of the others.

    A task has more work each time that the Flow is gone through again, so it is the tasks that are compared.
    """
    gates = {work.gate for work in works}
    given = (
        it
        for work in upstream_of(works)
        if work.gate in gates
        for it in work.upstream
        if it.gate is not work.gate
    )
    earlier = {work.gate for work in upstream_of(given)}
    # If a loop's items have changed places, each round has been upstream of another.
    return in_order(work for work in works if work.gate not in earlier) or in_order(works)[-1:]


def final_gates(works: Iterable[Work]) -> list[Gate]:
    """The last agent task on each line of work. Scripts, and agents that only looked, are passed over."""
    last = last_on_each_line([work for work in contained(works) if work.decisive])
    return list(dict.fromkeys(work.gate for work in last if work.gate))


def _authors_below(works: Iterable[Work]) -> dict[Work, frozenset[str]]:
    """For all that these works contain, oldest first: the agents that wrote it, or wrote what it builds on."""
    found: dict[Work, frozenset[str]] = {}
    for work in in_order(contained(works)):
        own = {work.agent} if work.authored and work.agent else set()
        found[work] = frozenset(own).union(*(found[parent] for parent in _parents(work)))
    return found


def script_commits(works: Iterable[Work]) -> dict[Work, frozenset[str]]:
    """Those that have not been undone, each with the agents whose work it builds on."""
    authors = _authors_below(works)
    undone = {work.undoes for work in authors}
    return {
        work: agents
        for work, agents in authors.items()
        # Without `start` it is from journal format 1, where a script's commit could hold anyone's work.
        if work.script and work.authored and work.start and not work.agent and work not in undone
    }


def only_by(works: Works, agents: Collection[str]) -> Works:
    """These agents' commits, the scripts' commits that need no other agent, and all that those build on.

    That is what the publisher merges. A task that changed no file stays if all that it built on does.
    """
    everything = in_order(contained(works))
    scripts = (work for work, needs in script_commits(works).items() if needs.issubset(agents))
    chosen = contained([*scripts, *(work for work in everything if work.authored and work.agent in agents)])
    dropped: set[Work] = set()
    for work in everything:
        if work not in chosen and (work.authored or work.undoes or not dropped.isdisjoint(_parents(work))):
            dropped.add(work)
    return newest([work for work in everything if work not in dropped])


class Lineage:
    """Makes the Run's Work objects, and knows what holds for all of them."""

    def __init__(self) -> None:
        self.count = 0
        self.commits: set[str] = set()  # every commit that a task has contributed
        self.dropped: set[str] = set()  # the paths, or their prefixes, of failed rounds and rejected branches
        self.superseded: set[str] = set()  # the paths of scripts that have run again since

    def add(self, **fields: Any) -> Work:
        self.count += 1
        return Work(self.count, **fields)

    def is_dropped(self, script: str) -> bool:
        prefixes = (script[: index + 1] for index, character in enumerate(script) if character == ".")
        return script in self.superseded or not self.dropped.isdisjoint([script, *prefixes])
