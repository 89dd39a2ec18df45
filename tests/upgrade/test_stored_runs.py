"""Runs that version 8ab1427 left unfinished are finished by this one. record.py has their Flows."""

import pytest

from tests.support.repos import commit_files, git
from tests.upgrade.stored import ARCHIVES, StoredRun, feedback

# What `setup` did and the script's uncommitted build.out are not among these.
LANDED = {
    "README.md": "# Shop",
    "settings.txt": "shared",
    "a.txt": "a",
    "b.txt": "b",
    "package.txt": "a\nb",
    "notes.txt": "a",
}
HALVES = {"half.txt": "half", "whole.txt": "half"}
LAST_TASKS = ["notes", "package"]
# For each state: the Decision that it needs, the tasks that are left to run, and the other files that land.
STATES = {
    "approval-task": ("approve", LAST_TASKS, {}),
    "agent-approval": ("approve", LAST_TASKS, {"draft.txt": "draft"}),
    "review": ("merge", [], {}),
    "review-after-feedback": ("merge", [], {"a.txt": "a\nold", "b.txt": "b\nold"}),
    "feedback-window": ("dismiss", [], {}),
    "failed": (None, ["halves", *LAST_TASKS], HALVES),
    "killed-mid-turn": (None, ["halves", *LAST_TASKS], HALVES),
    "killed-in-loop": (None, [*LAST_TASKS, "part-y", "part-z"], {"x.txt": "x", "y.txt": "y", "z.txt": "z"}),
    "removed-fields": ("approve", LAST_TASKS, {}),
}


@pytest.mark.parametrize("state", sorted(file.name.removesuffix(".tar.xz") for file in ARCHIVES.iterdir()))
def test_a_stored_run_lands_on_main_and_repeats_no_task(flows, state):
    action, left, files = STATES[state]
    stored = StoredRun(flows, state)
    assert stored.begun()["format"] == 1
    git(stored.remote, "branch", "trunk", "main")
    git(stored.remote, "symbolic-ref", "HEAD", "refs/heads/trunk")
    trunk = git(stored.remote, "rev-parse", "trunk")

    run = stored.resume(*(["--decide", action] if action else [])).succeeded()

    assert run.status["delivery"]["state"] == "Merged"
    assert stored.landed() == LANDED | files
    assert stored.ran() == left
    assert git(stored.remote, "rev-parse", "trunk") == trunk


@pytest.mark.parametrize(
    ("state", "earlier"), [("review", ""), ("review-after-feedback", "old\n"), ("feedback-window", "")]
)
def test_a_stored_run_takes_feedback(flows, state, earlier):
    stored = StoredRun(flows, state)

    assert stored.resume(*feedback("new")).status["delivery"]["state"] == "AwaitingReview"
    run = stored.resume("--decide", "merge")

    assert run.status["delivery"]["state"] == "Merged"
    landed = stored.landed()
    assert landed.keys() == LANDED.keys()
    assert (landed["a.txt"], landed["b.txt"]) == (f"a\n{earlier}new", f"b\n{earlier}new")
    assert landed["settings.txt"] == "shared"
    scripts = ("build", "package")  # Feedback may run the scripts downstream again, but no agent's task.
    assert [task for task in stored.ran() if task not in scripts] == ["new-a", "new-b"]


def test_a_rejection_goes_back_to_the_agent_of_a_stored_run(flows):
    stored = StoredRun(flows, "agent-approval")

    stored.resume("--decide", "reject", "--comment", "Please:\n$ echo better >> draft.txt")
    stored.resume("--decide", "approve").succeeded()

    assert stored.landed() == LANDED | {"draft.txt": "draft\nbetter"}
    assert [task for task in stored.ran() if task != "draft"] == LAST_TASKS


def test_a_stored_run_merges_into_a_target_that_has_moved(flows, tmp_path):
    stored = StoredRun(flows, "review")
    git(tmp_path, "clone", "-q", stored.remote, "clone")
    commit_files(tmp_path / "clone", {"colleague.txt": "theirs"})
    git(tmp_path / "clone", "push", "-q")

    stored.resume("--decide", "merge").succeeded()

    assert stored.landed() == LANDED | {"colleague.txt": "theirs"}
    assert stored.ran() == []
