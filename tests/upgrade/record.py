"""Records the archives in runs/: Run folders that version 8ab1427 left, each with its remote repository.

    python -m tests.upgrade.record CHECKOUT_OF_8ab1427/.venv/bin/clawflow [STATE…]

Every task appends its name to the file `tally`, so a test can tell whether one was repeated. A task that
should fail or hang does so until the file `mended` exists.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

from clawflow import processes
from clawflow.runner.folder import RunFolder
from tests.support.flows import manifest, script, shell_agent
from tests.support.repos import Repo
from tests.upgrade.stored import ARCHIVES, RECORDED_AT, feedback, replace_in_files

ROOT = Path(RECORDED_AT)
HANG = 'test -e "$ROOT/mended" || { touch "$ROOT/hanging-$$"; sleep 600; }'


def tallied(name, command):
    return f'echo {name} >> "$ROOT/tally"; {command}'


def turn(id_, agent, command, tally_as=None, **fields):
    prompt = f"$ {tallied(tally_as or id_, command)}"
    return {"id": id_, "type": "agent", "agent": agent, "prompt": prompt, **fields}


def flow(middle=None, merge="auto", **fields):
    """Two agents write, a script builds, `middle` runs, a script commits the build, and an agent reads it."""
    set_up = "test -f installed && grep -q local settings.txt"
    tasks = [
        turn("write-a", "a", "echo a > a.txt", check=f"test -f a.txt && {set_up}"),
        turn("write-b", "b", "echo b > b.txt"),
        script("build", tallied("build", "cat a.txt b.txt > build.out"), dependsOn=["write-a", "write-b"]),
        *([middle | {"dependsOn": ["build"]}] if middle else []),
        script(
            "package",
            tallied("package", f"{set_up} && cp build.out package.txt"),
            commit="Package the build",
            dependsOn=[middle["id"] if middle else "build"],
        ),
        turn("notes", "a", "head -1 package.txt > notes.txt", check=f"test -s notes.txt && {set_up}")
        | {"dependsOn": ["package"]},
    ]
    obey = r"sed -n 's/^\$ //p' | sh -e"  # An agent runs the lines of its prompt that start with "$ ".
    return {
        "repo": {"url": f"{ROOT}/remote.git", "merge": merge},
        "setup": "echo yes > installed; echo local >> settings.txt",
        "env": [{"name": "ROOT", "value": str(ROOT)}],
        "agents": [shell_agent(name, obey, env=[{"name": "AGENT", "value": name}]) for name in "ab"],
        "tasks": tasks,
        **fields,
    }


def in_two_halves(interruption):
    """The first half is done only before `mended`, so it lands only if a later attempt finds its file."""
    first = 'test -e "$ROOT/mended" || echo half > half.txt'
    return turn("halves", "b", f"{first}; {interruption}; cp half.txt whole.txt")


LOOP = {
    "id": "each",
    "type": "loop",
    "foreach": ["x", "y", "z"],
    "parallelism": 3,
    "do": [
        turn("part", "b", "test {{item}} = x || " + HANG + "; echo {{item}} > {{item}}.txt", "part-{{item}}")
    ],
}
REMOVED_FIELDS = {
    "id": "gate",
    "type": "condition",
    "if": False,
    "then": [
        {"type": "message", "url": "json://127.0.0.1/", "message": "Hello", "direct": False},
        {"type": "waitSubagents", "cleanup": "completed"},
    ],
    "else": [{"type": "approval"}],
}
# Each state's Flow, and the Decisions that lead to it.
STATES = {
    "approval-task": (flow({"id": "gate", "type": "approval"}), []),
    "agent-approval": (flow(turn("draft", "b", "echo draft > draft.txt", approval=True)), []),
    "review": (flow(merge="manual"), []),
    "review-after-feedback": (flow(merge="manual"), [feedback("old")]),
    "feedback-window": (flow(merge="manual", feedback={"window": "3650d"}), [["--decide", "merge"]]),
    "failed": (flow(in_two_halves('test -e "$ROOT/mended"')), []),
    "killed-mid-turn": (flow(in_two_halves(HANG)), []),
    "killed-in-loop": (flow(LOOP), []),
    "removed-fields": (flow(REMOVED_FIELDS), []),
}


def record(clawflow, state):
    spec, decisions = STATES[state]
    ROOT.mkdir()
    Repo(ROOT / "remote.git", {"README.md": "# Shop\n", "settings.txt": "shared\n"})
    (file := ROOT / "flow.json").write_text(json.dumps(manifest("Flow", "stored", spec)))
    env = {"PATH": os.defpath, "HOME": str(ROOT), "USER": "tester", "CLAWFLOW_RUNS": f"{ROOT}/runs"}
    options = {"env": env, "cwd": ROOT, "stdin": subprocess.DEVNULL}
    with subprocess.Popen([clawflow, "run", file], **options) as process:
        if state.startswith("killed"):
            _wait_until_stuck(2 if state == "killed-in-loop" else 1)
            process.kill()
    [folder] = (ROOT / "runs").iterdir()
    for decision in decisions:
        subprocess.run([clawflow, "run", "--resume", folder.name, *decision], **options)
    processes.sweep(json.loads((folder / "journal.jsonl").read_text().splitlines()[0])["run"]["uid"])
    RunFolder(folder).reserve.unlink(missing_ok=True)  # It is 1 MiB of noise, and any runner makes it again.
    for link in folder.glob("scratch/clawflow-*"):
        shutil.rmtree(link.readlink(), ignore_errors=True)
    replace_in_files(ROOT, {str(Path(clawflow).parent): "/opt/clawflow/bin"})
    with tarfile.open(ARCHIVES / f"{state}.tar.xz", "w:xz") as archive:
        for name in ("remote.git", "runs", "tally"):
            archive.add(ROOT / name, name, filter=_anonymous)
    shutil.rmtree(ROOT)


def _wait_until_stuck(tasks):
    while len(list(ROOT.glob("hanging-*"))) < tasks:
        time.sleep(0.1)
    time.sleep(5)  # The tasks that do not hang end meanwhile.


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    for name in sys.argv[2:] or STATES:
        record(sys.argv[1], name)
