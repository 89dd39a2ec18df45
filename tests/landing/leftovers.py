"""The rules for what scripts leave uncommitted in the folder that they share.

Scripts that run at the same time see each other, so these rules give bounds: what must be there, and what may.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.landing.model import Model
from tests.landing.outline import blocks_around, place_of


def is_leftover(fact: str) -> bool:
    return fact.startswith(("left-", "scratch:n"))


@dataclass(eq=False)
class Visit:
    """One attempt of a script."""

    path: str
    company: set["Visit"]  # those that were under way at the same time
    facts: set[str] = field(default_factory=set)
    is_running: bool = True
    is_certain: bool = True  # it was not killed, and no fix has outdated it
    is_replaced: bool = False


class Leftovers:
    def __init__(self) -> None:
        self.visits: list[Visit] = []

    def begin(self, path: str) -> Visit:
        visit = Visit(path, {it for it in self.visits if it.is_running})
        for other in self.visits:
            other.is_replaced |= place_of(other.path) == place_of(path) and other.path != path
            if other.company and place_of(other.path) == place_of(path):
                visit.company.add(other)  # its file may have stayed for the sake of that company
            if other.is_running:
                other.company.add(visit)
        self.visits.append(visit)
        return visit

    def doubt(self, is_reached: Callable[[str], bool]) -> None:
        for visit in self.visits:
            visit.is_certain &= not is_reached(place_of(visit.path))

    def drop(self, rerun: str) -> None:
        for visit in self.visits:
            visit.is_replaced |= visit.path.startswith(f"{rerun}.")

    def bounds(self, viewer: Visit, model: Model) -> tuple[set[str], set[str]]:
        """Untracked files are for everyone. Edits to tracked files are for the script's own downstream."""
        place, must, may = place_of(viewer.path), set[str](), set[str]()
        for visit in self.visits:
            fate = _fate(place_of(visit.path), place, model)
            if visit.is_replaced or fate == "dropped":
                continue
            is_upstream = visit.path == viewer.path or model.outline.is_upstream(place_of(visit.path), place)
            due = "" if is_upstream else "left-"
            if visit.is_certain and not visit.is_running and fate == "kept":
                must |= {fact for fact in visit.facts if fact.startswith(due)}
            may |= {fact for it in _crowd(visit) for fact in it.facts if fact.startswith(due)}
        return must, may


def _crowd(visit: Visit) -> list[Visit]:
    crowd = [visit]
    for member in crowd:  # it grows as it is read
        crowd += [it for it in member.company if it not in crowd]
    return crowd


def _fate(place: str, viewer: str, model: Model) -> str:
    """A round that its loop's failure has stopped is `unknown`, since a retry may yet take it up."""
    blocks = blocks_around(place, viewer)
    if any(map(model.is_dropped, blocks)):
        return "dropped"
    under_way = (
        model.survives(it) or model.phases.get(re.sub(r"\[\d+\]$", "", it)) == "running" for it in blocks
    )
    return "kept" if all(under_way) else "unknown"
