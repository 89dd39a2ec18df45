"""What agents, scripts, checks and people saw and did, in one file that they all append to.

An entry is `kind|name|at|seen|added|removed;`, so that a shell can write one. The last three are sets of
facts. A fact is `file:line`, and no line is in a file twice, so a set of facts stands for a whole tree.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

Facts = frozenset[str]


class Entry(NamedTuple):
    kind: str
    name: str  # a task's path, a check's name or a commit
    at: int  # how many records the journal had
    seen: Facts
    added: Facts
    removed: Facts

    def __str__(self) -> str:
        edits = [*(f"+{it}" for it in sorted(self.added)), *(f"-{it}" for it in sorted(self.removed))]
        return " ".join([f"    {self.kind}", self.name, *edits])


def facts_in(folder: Path) -> Facts:
    files = [file for file in folder.iterdir() if file.name != ".git"]
    return frozenset(f"{file.name}:{line}" for file in files for line in file.read_text().splitlines())


class Diary:
    def __init__(self, file: Path, journal: Path) -> None:
        self.file = file
        self.journal = journal

    def write(self, kind: str, name: str, *facts: Iterable[str]) -> None:
        at = self.journal.read_bytes().count(b"\n") if self.journal.exists() else 0
        seen, added, removed = (" ".join(it) for it in (*facts, (), (), ())[:3])
        with self.file.open("a") as file:
            file.write(f"{kind}|{name}|{at}|{seen}|{added}|{removed};")

    def read(self) -> list[Entry]:
        text = self.file.read_text() if self.file.exists() else ""
        rows = (entry.split("|") for entry in text.split(";")[:-1])
        return [
            Entry(kind, name, int(at), *(frozenset(it.split()) for it in facts))
            for kind, name, at, *facts in rows
        ]
