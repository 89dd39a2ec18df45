"""The scripted agent. It adds, edits and deletes files, settles conflicts, reviews, and sometimes gives up.

The rig calls `take_turn`. As `python -m tests.landing.agent SEED` it is the command of a `custom` agent.
"""

import json
import os
import random
import sys
from pathlib import Path

from tests.landing.diary import Diary, facts_in

NOTES = "notes"  # the file that every agent may edit, and so the one that conflicts


def take_turn(seed: int, diary: Diary, task: str, prompt: str, folder: Path) -> str:
    """What it does depends on the seed, the task, and how many turns that task has had."""
    number = sum(entry.name == task for entry in diary.read())
    dice = random.Random(f"turn {seed} {task} {number}")
    if "left conflicts in these files" in prompt:
        diary.write("conflict", task)
        _keep_both_sides(folder / NOTES)
        return "Settled."
    before = facts_in(folder)
    if prompt.startswith("Review another agent's work"):
        approves = dice.random() < 0.7
        diary.write("review" if approves else "objection", task, before)
        (folder / "reviewers-litter").write_text("litter\n")
        return "APPROVED" if approves else "CHANGES"
    name = "".join(it if it.isalnum() else "-" for it in f"{task}-{number}")
    if "The check of your work" in prompt:
        for flag in sorted(folder.glob("flag-*"))[1:] if dice.random() < 0.85 else ():
            flag.unlink()
    elif dice.random() < 0.92:
        _work(dice, folder, name)
    after = facts_in(folder)
    gives_up = dice.random() < 0.1
    diary.write("gave up" if gives_up else "turn", task, before, after - before, before - after)
    return "FAILED: it is too hard" if gives_up else "Done."


def _work(dice: random.Random, folder: Path, name: str) -> None:
    deletable = sorted([*folder.glob("old-*"), *folder.glob("work-*")])
    (folder / f"work-{name}").write_text(f"work-{name}\n")
    if dice.random() < 0.2:
        with (folder / NOTES).open("a") as notes:
            notes.write(f"{name}\n")
    if dice.random() < 0.25:
        (folder / f"flag-{name}").write_text(f"flag-{name}\n")
    if deletable and dice.random() < 0.2:
        dice.choice(deletable).unlink()


def _keep_both_sides(file: Path) -> None:
    lines = [line for line in file.read_text().splitlines() if line[0] not in "<=>|"]
    file.write_text("".join(f"{line}\n" for line in dict.fromkeys(lines)))


if __name__ == "__main__":
    diary = Diary(Path(os.environ["DIARY"]), Path(os.environ["JOURNAL"]))
    records = map(json.loads, diary.journal.read_text().splitlines())
    *_, task = (record["job"] for record in records if record["event"] == "Started")
    print(take_turn(int(sys.argv[1]), diary, task, sys.stdin.read(), Path.cwd()))
