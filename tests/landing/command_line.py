"""Plays a seed through `clawflow run`, with real clawteam, tmux and hosts, to show that the rig hides nothing."""

import json
import subprocess
import sys
import time
from pathlib import Path

from clawflow.planner import events
from clawflow.runner.journal import Journal
from tests.landing import agent
from tests.landing.rig import Example


def play(example: Example) -> None:
    """The command line names no agents in a Decision, so feedback goes to all authors, and merges are whole."""
    flow, folder = example.flow, example.site.folder
    flow["parallelism"] = 1  # so that the journal tells the agent which task its turn is for
    flow["env"].append({"name": "PYTHONPATH", "value": str(Path(__file__).parents[2])})
    for each in flow["agents"]:
        each |= {"command": [sys.executable, "-m", agent.__name__, str(example.seed)], "leader": False}
    example.remote.create()
    # A new Run's folder gets a random name, but the diary must know the journal's path. So this one is resumed.
    folder.create()
    folder.journal.write_bytes(Journal.encode(events.Begun(time.time(), example.brief().dump()))[0])
    command = [sys.executable, "-m", "clawflow", "run", "--resume", folder.root.name, "--dir", example.root]
    answer: list[str] = []
    while True:
        done = subprocess.run(
            [*command, "-o", "json", *answer], stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.stdout, done.stderr.decode()
        if not (decision := example.next_decision(json.loads(done.stdout)["status"])):
            return
        answer = ["--decide", decision["action"], "--comment", decision["comment"]]
        answer += ["--task", decision["task"]] if decision["task"] else []
