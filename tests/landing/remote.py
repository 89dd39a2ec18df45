"""A real bare repository, and the colleague who commits to its target while a Run works."""

import random
import subprocess
from pathlib import Path

from tests.landing.agent import NOTES
from tests.landing.diary import Diary, Facts

BASE = frozenset({f"{NOTES}:first", "scratch:first", "old-1:one", "old-2:two"})


class Remote:
    def __init__(self, path: Path, diary: Diary) -> None:
        self.path = path
        self._diary = diary

    def create(self) -> None:
        self.path.mkdir()
        self._git("init", "--bare", "--template=", "--initial-branch=main")
        self._commit(None, {file: f"{line}\n" for file, line in (fact.split(":") for fact in BASE)})
        self._diary.write("created", self._tip(), BASE)

    def move(self, dice: random.Random) -> None:
        """Commit to the target. The change may conflict with the Run's work, or fail its check."""
        self.note_landing()
        name = f"colleague-{sum(entry.kind == 'moved' for entry in self._diary.read())}"
        files, added = {name: f"{name}\n"}, {f"{name}:{name}"}
        if dice.random() < 0.3:
            files[f"flag-{name}"] = f"flag-{name}\n"
            added.add(f"flag-{name}:flag-{name}")
        if dice.random() < 0.3:
            files[NOTES] = self._git("show", f"main:{NOTES}") + f"{name}\n"
            added.add(f"{NOTES}:{name}")
        self._commit(self._tip(), files)
        self._diary.write("moved", self._tip(), (), added)

    def note_landing(self) -> None:
        """If the Run has moved the target since the diary last spoke of it, write down its files."""
        known = [entry.name for entry in self._diary.read() if entry.kind in ("created", "moved", "landed")]
        if (tip := self._tip()) != known[-1]:
            lines = self._git("grep", "", tip).split()
            self._diary.write("landed", tip, (line.removeprefix(f"{tip}:") for line in lines))

    def facts_ever_added(self) -> Facts:
        """By any commit that a branch still leads to."""
        facts, file = set(), ""
        for line in self._git("log", "--branches", "-p", "-m", "--no-renames", "--format=").splitlines():
            if line.startswith("+++ "):
                file = line.removeprefix("+++ b/")
            elif line.startswith("+"):
                facts.add(f"{file}:{line[1:]}")
        return frozenset(facts)

    def _tip(self) -> str:
        return (self.path / "refs/heads/main").read_text().strip()

    def _commit(self, parent: str | None, files: dict[str, str]) -> None:
        stream = (
            "commit refs/heads/main\ncommitter Colleague <c@example.com> 1700000000 +0000\ndata 4\nEdit\n"
        )
        stream += f"from {parent}\n" if parent else ""
        stream += "".join(f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())
        self._git("fast-import", "--quiet", stdin=stream)

    def _git(self, *arguments: str, stdin: str = "") -> str:
        command = ["git", "--git-dir", self.path, *arguments]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout
