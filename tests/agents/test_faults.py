"""Killing things under a turn loses nothing, pays for nothing twice, and leaves nothing behind."""

import subprocess

import psutil
import pytest

from tests.agents.scripted import board, host_of, on, survivors, task, tmux_of
from tests.support.control_plane import eventually
from tests.support.flows import script


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("victim", [lambda agent: agent, host_of, tmux_of], ids=["agent", "host", "tmux"])
def test_a_turn_resumes_in_its_worktree_when_this_is_killed(flows, cast, repo, victim):
    agent = cast.agent("ann", f"touch begun; {cast.hang('first')}", "mv begun finished")
    started = flows.start({"repo": on(repo), "agents": [agent], "tasks": [task("work", "ann", "Work.")]})
    first = cast.hanging("first")
    victim(first).kill()
    run = started.wait().succeeded()

    assert repo.files(repo.run_branch()) == ["README.md", "finished"]
    assert ["cut short" in prompt for prompt in cast.prompts("ann")] == [False, True]
    assert run.tasks["work"]["attempts"] == 1
    assert is_gone(first)
    assert survivors(run.uid) == []


def test_a_turn_resumes_three_times_at_most(flows, cast):
    agent = cast.agent("ann", cast.hang("1"), cast.hang("2"), cast.hang("3"), cast.hang("4"), "true")
    started = flows.start({"agents": [agent], "tasks": [task("work", "ann", "Work.")]})
    for label in "1234":
        host_of(cast.hanging(label)).kill()
    run = started.wait()

    assert run.condition("work")["reason"] == "AgentError"
    assert "resumed 3 times" in run.condition("work")["message"]
    assert survivors(run.uid) == []


def test_a_killed_runner_repeats_no_finished_turn_check_or_review(flows, cast, repo):
    ann = cast.agent("ann", "touch one", "touch two", f"touch begun; {cast.hang('third')}", "mv begun three")
    critic = cast.agent("critic", "echo CHANGES: more", "test -e three && echo APPROVED")
    check = f"echo >> {cast.folder}/checks; test -e two"
    work = task("work", "ann", "Work.", check=check, review={"agent": "critic"})
    started = flows.start({"repo": on(repo), "agents": [ann, critic], "tasks": [work]})
    third = cast.hanging("third")
    started.kill()
    run = flows.resume(started.name).succeeded()

    assert repo.files(repo.run_branch()) == ["README.md", "one", "three", "two"]
    assert (len(cast.prompts("ann")), len(cast.prompts("critic"))) == (4, 2)
    assert "CHANGES: more" in cast.prompts("ann")[3]
    assert (cast.folder / "checks").read_text() == "\n" * 3
    assert board(run)["taskSummary"]["total"] == board(run)["taskSummary"]["completed"] == 1
    assert is_gone(third)
    assert survivors(run.uid) == []


def test_a_timeout_ends_the_whole_turn_before_the_next_task(flows, cast):
    pid = cast.folder / "pid"
    steps = [
        task(
            "slow", "ann", f"setsid sleep 600 & echo $! > {pid}; sleep 600", timeout="2s", onError="continue"
        ),
        task("next", "ann", f"cat /proc/$(cat {pid})/cmdline 2>/dev/null; echo looked"),
    ]
    run = flows.run({"agents": [cast.agent("ann")], "steps": steps}).succeeded()

    assert run.condition("slow")["reason"] == "Timeout"
    assert run.output("next")["text"] == "looked"
    assert survivors(run.uid) == []


def test_agents_have_a_pane_only_while_needed_and_none_after_a_stop(flows, cast):
    steps = [task(name, name, cast.hang("second") if name == "b" else "true") for name in "abcd"]
    started = flows.start({"agents": [cast.agent(name) for name in "abcd"], "steps": steps})
    tmux = tmux_of(cast.hanging("second"))
    folder = flows.runs / started.name
    (sockets,) = (link.readlink() for link in folder.glob("scratch/clawflow-*"))

    def panes():
        return subprocess.run([folder / "clawteam/bin/attach", "?"], capture_output=True, text=True).stderr

    eventually(lambda: panes().endswith("now: b c\n"), describe=panes)
    started.process.terminate()
    run = started.wait()

    assert is_gone(tmux)
    assert not sockets.exists()
    assert survivors(run.uid) == []


def test_a_worktree_that_a_crash_left_half_made_is_made_again(flows, cast, repo):
    made = "$HOME/../clawteam/data/workspaces/run"
    leftovers = f"mkdir -p {made}/ann/.git && git clone -q . {made}/bob && touch {made}/bob/stray"
    steps = [
        script("crash", f"{leftovers} && rm {made}/bob/README.md"),
        {"type": "log", "message": "so that no agent is started ahead of the script"},
        task("a", "ann", "touch a"),
        task("b", "bob", "touch b"),
    ]
    flows.run(
        {"repo": on(repo), "agents": [cast.agent("ann"), cast.agent("bob")], "steps": steps}
    ).succeeded()

    assert repo.files(repo.run_branch()) == ["README.md", "a", "b"]
