"""Draws a Flow from a seed. Its scripts and checks are real commands, which write what they see to the diary."""

import random
import re
from typing import Any

Task = dict[str, Any]

# A fact is `file:line`, which is how grep prints it. The diary's fields are described in diary.py.
_LOOK = 'seen=$(grep -r "" --exclude=.git --exclude-dir=.git); at=$(wc -l < "$JOURNAL")'

# It fails where two flags meet, so work that passes alone can fail when it is joined or merged.
_CHECK = f'{_LOOK}; set -- flag-*; [ $# -lt 2 ] || exit 1; printf %s "passed|NAME|$at|$seen||;" >> "$DIARY"'

# FAILS has one digit for each time that the script runs, and 1 means failure.
_SCRIPT = f"""{_LOOK}; path="PATH"; file=KIND-FILE; line="n$$"
count=0; [ ! -f "$DIARY.$file" ] || read count < "$DIARY.$file"; echo $((count + 1)) > "$DIARY.$file"
printf %s "script|$path|$at|$seen|$file:$line TRACKED|;" >> "$DIARY"
echo $line >> $file; EDIT
set -- FAILS; shift $((count % $#)); exit $1"""


def draw_flow(seed: int) -> dict[str, Any]:
    """A Flow's spec, without its repository's address and its environment."""
    return _Drawing(random.Random(f"flow {seed}")).flow()


class _Drawing:
    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._agents = ["ann", "bob", "cy"][: dice.choice([1, 2, 2, 3, 3])]
        self._count = 0
        self._runs_left = dice.randint(3, 7)  # how many jobs the first pass may have, roughly

    def _chance(self, probability: float) -> bool:
        return self._dice.random() < probability

    def flow(self) -> dict[str, Any]:
        dice, tasks = self._dice, list[Task]()
        density = dice.choice([0.25, 0.5, 0.8])
        while self._runs_left > 0:
            earlier = [it["id"] for it in tasks if self._chance(density)]
            tasks.append(self._task("", 1, 0) | {"dependsOn": earlier})
        agents = [{"name": name, "kind": "custom", "command": ["true"]} for name in self._agents]
        if len(agents) > 1 and self._chance(0.2):
            agents[-1]["merge"] = "never"
        if self._chance(0.3):
            agents[0]["leader"] = True
        flow = {
            "repo": {"merge": dice.choice(["manual", "manual", "auto"])},
            "parallelism": dice.choice([1, 2, 8]),
            "defaults": {"retryDelay": 0},
            "agents": agents,
            "tasks": tasks,
        }
        if self._chance(0.4):
            flow["feedback"] = {"window": "1d"}
        if self._chance(0.2):
            flow["check"] = _CHECK.replace("NAME", "flow")
        return flow

    def _task(self, parent: str, rounds: int, depth: int) -> Task:
        """`parent` is a template for the path that it is nested in, and `rounds` says how often it will run."""
        self._count += 1
        kinds = {"agent": 10, "script": 4, "commit": 4, "llm": 1, "approval": 1 + 2 * bool(depth)}
        if depth < 2 and self._runs_left > rounds:
            kinds |= {"loop": 3, "condition": 3}
        kind = self._dice.choices(list(kinds), list(kinds.values()))[0]
        name = f"{kind}{self._count}"
        if kind == "loop":
            task = self._loop(name, parent, rounds, depth)
        elif kind == "condition":
            body, truth = self._body(f"{parent}{name}.", rounds, depth), self._chance(0.7)
            task = {"type": "condition", "if": truth, "then" if truth else "else": body}
        elif kind == "approval":
            task = {"type": "approval"}
        else:
            self._runs_left -= rounds
            task = self._turn(kind, name) if kind in ("agent", "llm") else self._script(kind, parent + name)
            if self._chance(0.15):
                task["retries"] = 1
        on_error = self._dice.choices(["stop", "continue", "pause"], [6, 3, 1])[0]
        return {"id": name, "onError": on_error} | task

    def _body(self, parent: str, rounds: int, depth: int) -> list[Task]:
        return [self._task(parent, rounds, depth + 1) for _ in range(self._dice.choice([1, 2, 2, 3]))]

    def _loop(self, name: str, parent: str, rounds: int, depth: int) -> Task:
        times = self._dice.choice([2, 2, 3]) if rounds == 1 else 2
        return {
            "type": "loop",
            "times": times,
            "as": f"{name}_round",
            "parallelism": self._dice.choice([1, times]),
            "maxFailures": self._dice.choice([0, 1, times]),
            "do": self._body(f"{parent}{name}[{{{{{name}_round}}}}].", rounds * times, depth),
        }

    def _turn(self, kind: str, name: str) -> Task:
        agent = self._dice.choice(self._agents)
        task: Task = {"type": kind, "agent": agent, "prompt": "Work."}
        if kind == "agent":
            if self._chance(0.4):
                task["check"] = _CHECK.replace("NAME", name)
            if self._chance(0.15):
                task["approval"] = True
            if (others := [it for it in self._agents if it != agent]) and self._chance(0.1):
                task["review"] = {"agent": self._dice.choice(others), "maxRounds": 2}
        return task

    def _script(self, kind: str, path: str) -> Task:
        """One with `commit` writes a file of its own. One without also edits the tracked file `scratch`."""
        commits = kind == "commit"
        values = {
            "PATH": path,
            "KIND": "made" if commits else "left",
            "FILE": f'"{re.sub(r"[].[]+", "-", path)}"',
            "TRACKED": "" if commits else "scratch:$line",
            "EDIT": ":" if commits else "echo $line >> scratch",
            "FAILS": " ".join(str(int(self._chance(0.15))) for _ in range(4)) + " 0",
        }
        command = re.sub(rf"\b({'|'.join(values)})\b", lambda match: values[match[1]], _SCRIPT)
        return {"type": "script", "command": command} | ({"commit": "Generate"} if commits else {})
