"""No Decision, `onError` or `maxFailures` gets a Run past a gate or its budget."""

import pytest

from clawflow.api.binding import Refusal, bind
from clawflow.api.run import DecisionSpec
from clawflow.planner import events
from tests.planner.simulation import Simulation, agents, loop, task, turn

GATE = {"id": "gate", "type": "approval", "approvers": ["ana"], "timeout": 60}


def bound(run, action, by, **fields):
    return bind(DecisionSpec(run="r", action=action, by=by, **fields), run.now + 1, "uid", run.status)


@pytest.mark.parametrize("ending", ["rejected", "timed out"])
@pytest.mark.parametrize(
    "step",
    [GATE, GATE | {"onError": "pause"}, loop("l", GATE, times=1), loop("l", GATE, times=1, onError="pause")],
)
def test_only_an_approver_can_skip_a_gate(step, ending):
    run = Simulation(steps=[step, task("deploy")])
    run.decide("reject") if ending == "rejected" else run.sleep(60)
    with pytest.raises(Refusal, match="passes its gate, and bob is not among the approvers: ana"):
        bound(run, "skip", "bob")
    assert bound(run, "retry", "bob").wait == bound(run, "skip", "ana").wait


def test_anyone_can_skip_the_task_that_failed_beside_a_gate():
    run = Simulation(tasks=[GATE, task("other")])
    run.decide("reject")
    run.fail("other")
    assert bound(run, "skip", "bob", task="other").wait == run.status.waits[0].id
    with pytest.raises(Refusal, match="skipping gate"):
        bound(run, "skip", "bob")


def test_every_open_gate_can_be_answered():
    run = Simulation(steps=[loop("each", {"id": "gate", "type": "approval"}, times=1000, parallelism=1000)])
    assert bound(run, "approve", "ana", task="each[999].gate").wait == "each[999].gate#1"


@pytest.mark.parametrize(
    "step",
    [
        loop("l", turn("t", "x"), times=5),
        loop("l", turn("t", "x", onError="stop"), times=5, maxFailures=5),
        {"id": "t", "type": "subagent", "prompt": "work"},
    ],
)
def test_a_spent_budget_fails_the_run_and_finally_still_runs_to_its_end(step):
    last = {"finally": [turn("sum-up", "x"), task("clean")]}
    run = Simulation(agents=agents("x"), defaults={"onError": "continue"}, steps=[step], **last)
    for _ in range(2):
        path = run.running[0]
        del run.jobs[path]
        run.send(events.Failed(run.now, path, "BudgetExceeded", "spent", fatal=True))
    run.finish("clean")
    assert run.standing == ("Failed", "BudgetExceeded")


def test_failed_rounds_show_in_the_runs_message():
    run = Simulation(steps=[loop("l", task("t", onError="continue"), times=3)])
    run.fail("l[0].t")
    run.finish_all()
    assert (run.status.phase, run.status.message) == ("Succeeded", "all tasks ended; l: 1 of 3 rounds failed")
    assert (run.task("l").iterations.succeeded, run.task("l").iterations.failed) == (2, 1)
