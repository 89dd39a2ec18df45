"""Drawn Flows and histories agree with the model. For more seeds: `make landing ARGS="--examples 2000"`."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.landing import command_line
from tests.landing.__main__ import judge
from tests.landing.rig import Example

BATCH = 20


@pytest.mark.parametrize("first", range(0, 3 * BATCH, BATCH))
def test_tasks_see_and_the_target_gets_what_the_model_predicts(first, tmp_path):
    # In a process of its own, since the rig forks and pytest has threads.
    options = [f"--seed={first}", f"--examples={BATCH}", f"--dir={tmp_path}"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.landing", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("seed", [3, 7])
def test_the_command_line_with_real_agents_agrees_too(seed, tmp_path):
    example, drawn = Example(seed, tmp_path), Counter[str]()
    command_line.play(example)
    judge(example, drawn)
    assert drawn["a landing"]
