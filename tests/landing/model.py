"""The rules for which files a task sees and which files land. It shares no code with Clawflow.

A tree is a set of facts, and each piece of work adds some facts and removes others. So the files that follow
from a set of work are all that it added, less all that it removed.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from tests.landing.outline import Outline, blocks_around, body_of, has_gate, is_fix, place_of


@dataclass(eq=False)
class Work:
    place: str = ""  # empty for the commits of the target
    agent: str | None = None
    built_on: set["Work"] = field(default_factory=set)  # at any distance
    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    changed: bool = False
    seat: tuple[str, str] | None = None  # whose later tasks build on it, wherever they are in the graph
    revises: list[str] | None = None  # of a fix: the places of the tasks that it stands in for
    delivered: bool = False  # an agent's work that has been in a result, which no round can drop any more

    @property
    def is_scripts(self) -> bool:
        return bool(self.place and not self.agent)

    def edit(self, added: frozenset[str], removed: frozenset[str]) -> None:
        self.removed |= removed - self.added
        self.added = (self.added | added) - removed
        self.changed |= bool(added or removed)

    def go_on_from(self, attempt: "Work") -> None:
        self.added, self.removed, self.changed = (
            attempt.added,
            attempt.removed | self.removed,
            attempt.changed,
        )


def with_foundations(works: Iterable[Work]) -> set[Work]:
    return {each for work in works for each in (work, *work.built_on)}


def files(works: Collection[Work]) -> set[str]:
    return {it for work in works for it in work.added} - {it for work in works for it in work.removed}


@dataclass
class Model:
    outline: Outline
    phases: dict[str, str] = field(default_factory=dict)  # the latest of each place
    done: list[Work] = field(
        default_factory=list
    )  # of tasks that succeeded, unless outdated or refused since

    def survives(self, block: str) -> bool:
        """Whether a round or a branch can no longer drop its work, and has not."""
        task = self.outline.task(block)
        if task["type"] == "condition":
            return not has_gate(task) or (self.has_passed(block) and not self.is_dropped(block))
        return all(self.has_passed(f"{block}.{it['id']}") for it in body_of(task))

    def is_dropped(self, block: str) -> bool:
        """Any failure drops a round, but only a rejection drops a branch."""
        task = self.outline.task(block)
        fatal = ("rejected",) if task["type"] == "condition" else ("rejected", "failed")
        places = (f"{block}.{it['id']}" for it in body_of(task))
        return any(self.phases.get(place) in fatal and not self.has_passed(place) for place in places)

    def begin_round(self, block: str) -> None:
        """It goes without the rounds that have failed, even if a retry makes them pass before it ends."""
        loop, _, index = block.removesuffix("]").rpartition("[")
        earlier = (f"{loop}[{it}]" for it in range(int(index)))
        self.outline.apart |= {(it, block) for it in earlier if self.is_dropped(it)}

    def has_passed(self, place: str) -> bool:
        tolerated = ("failed", "rejected") if self.outline.task(place)["onError"] == "continue" else ()
        return self.phases.get(place) in ("succeeded", "skipped", *tolerated)

    def kept(self, viewer: str = "") -> list[Work]:
        """The work that is not dropped, and that could be dropped only together with the viewer's."""
        return [
            it for it in self.done if it.delivered or all(map(self.survives, blocks_around(it.place, viewer)))
        ]

    def precedes(self, work: Work, place: str) -> bool:
        """A fix that revises no task comes before all of them."""
        places = [work.place] if work.revises is None else work.revises
        return not places or any(self.outline.is_upstream(it, place) for it in places)

    def upstream(self, place: str) -> list[Work]:
        """With what an agent has already done at `place` itself, and the fixes to that."""
        shared = (work for work in self.kept(place) if work.agent not in self.outline.private)
        return [
            it
            for it in shared
            if self.precedes(it, place) or (it.agent and place in (it.revises or [it.place]))
        ]

    def own(self, seat: tuple[str, str] | None, place: str) -> list[Work]:
        return [work for work in self.kept(place) if seat and work.seat == seat and work.changed]

    def start(self, path: str) -> Work:
        """A task builds on its upstream and on its seat's own work. A script never sees a commit of its own."""
        place, seat = place_of(path), self.outline.seat(path)
        inputs = with_foundations([*self.upstream(place), *self.own(seat, place)])
        own = {fact for work in inputs if work.is_scripts and work.place == place for fact in work.added}
        return Work(place, seat and seat[0], inputs, removed=own, seat=seat)

    def outdated(self, works: set[Work], viewer: str = "") -> set[str]:
        """The files of scripts' commits that these works were built on, but that are no longer kept."""
        return {fact for work in works - set(self.kept(viewer)) if work.is_scripts for fact in work.added}

    def result(self) -> set[Work]:
        return with_foundations(work for work in self.kept() if work.agent not in self.outline.private)

    def counts(self, work: Work) -> bool:
        """Whether an agent's task is part of a line of work. One that changed nothing and has no check is not."""
        return (
            bool(work.agent)
            and not is_fix(work.place)
            and (work.changed or "check" in self.outline.task(work.place))
        )

    def last(self, works: Iterable[Work]) -> list[str]:
        places = {work.place for work in works}
        return sorted(it for it in places if not any(self.outline.is_upstream(it, other) for other in places))

    def last_tasks(self) -> list[str]:
        return self.last(filter(self.counts, self.result()))

    def fix_by(self, agent: str, place: str) -> Work:
        """An agent revises its own lines of work. One that has none revises the whole result."""
        own = [work for work in self.kept() if work.agent == agent]
        tasks, is_private = [work for work in own if not is_fix(work.place)], agent in self.outline.private
        if not (last := self.last(tasks if is_private else filter(self.counts, tasks))):
            return Work(place, agent, self.result(), revises=[*self.last_tasks(), *self.last(tasks)])
        lines = [work for it in last for work in self.upstream(it)]
        lines += [work for work in own if work.changed and not is_private]
        return Work(place, agent, with_foundations(lines), revises=last)
