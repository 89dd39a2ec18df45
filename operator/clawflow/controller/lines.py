"""Who has a place and who is next: one line for each pool, each Flow's `concurrency` and each merge target.

Lines live in memory only. After a restart each Run's status tells where it stood.
"""

import bisect
from collections.abc import Hashable
from typing import Protocol


class Member(Protocol):
    rank: tuple[str, int]  # older Runs come first

    def wake(self) -> None: ...


class Line:
    def __init__(self) -> None:
        self.holders: set[Member] = set()
        self.waiting: list[Member] = []

    def place_of(self, member: Member) -> int:
        return bisect.bisect_left(self.waiting, member.rank, key=lambda other: other.rank)

    def waits(self, member: Member) -> bool:
        place = self.place_of(member)
        return self.waiting[place : place + 1] == [member]


class Lines:
    def __init__(self) -> None:
        self._lines: dict[Hashable, Line] = {}

    def take(self, name: Hashable, member: Member, limit: float) -> bool:
        """Take a place, or join the line and be woken on reaching its head."""
        line = self._lines.setdefault(name, Line())
        if member in line.holders:
            return True
        if len(line.holders) + line.place_of(member) < limit:
            self.hold(name, member)
            return True
        if not line.waits(member):
            line.waiting.insert(line.place_of(member), member)
        return False

    def hold(self, name: Hashable, member: Member) -> None:
        """Have a place, whatever the limit."""
        line = self._lines.setdefault(name, Line())
        line.holders.add(member)
        if line.waits(member):
            line.waiting.pop(line.place_of(member))
            self._call_next(line)

    def leave(self, name: Hashable, member: Member) -> None:
        line = self._lines.get(name)
        if line and member in line.holders:
            line.holders.remove(member)
        elif line and line.waits(member):
            line.waiting.pop(line.place_of(member))
        else:
            return
        self._call_next(line)
        if not line.holders and not line.waiting:
            del self._lines[name]

    def ahead_of(self, name: Hashable, member: Member) -> list[Member]:
        """The older members, oldest first."""
        line = self._lines.get(name, Line())
        older = (other for other in (*line.holders, *line.waiting) if other.rank < member.rank)
        return sorted(older, key=lambda other: other.rank)

    def first(self, name: Hashable) -> Member | None:
        """A holder, or else whoever is next."""
        line = self._lines.get(name, Line())
        return next(iter(line.holders or line.waiting), None)

    def wake_waiting(self, name: Hashable) -> None:
        for member in self._lines.get(name, Line()).waiting:
            member.wake()

    def has_queue(self, name: Hashable) -> bool:
        return name in self._lines and bool(self._lines[name].waiting)

    @staticmethod
    def _call_next(line: Line) -> None:
        if line.waiting:
            line.waiting[0].wake()
