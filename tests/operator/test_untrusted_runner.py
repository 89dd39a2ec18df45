"""An agent can reach its runner, so the operator must hold whatever a runner says. Here a script plays one."""

import json
import time

import pytest

from clawflow.api.base import timestamp
from tests.support.control_plane import eventually
from tests.support.flows import manifest, script
from tests.support.scripted_runner import LONG_AGO

REVIEWED, OTHER = "a" * 40, "b" * 40


@pytest.mark.parametrize("merge", ["manual", "never"])
def test_nothing_is_merged_just_because_a_runner_asks(runner_of, merge):
    runner = runner_of(repo={"url": "/unused", "merge": merge})
    runner.ask_to_publish(OTHER, "a-made-up-decision")
    assert runner.received("published")["reason"] == "NotApproved"
    assert runner.published == []


def test_a_merge_decision_holds_only_for_the_commit_that_status_showed(operator, kubectl, runner_of):
    runner = runner_of(repo={"url": "/unused"})
    runner.offer(REVIEWED)
    assert operator.waiting(runner.name)["status"]["waits"][0]["since"] > LONG_AGO, "it cannot be backdated"
    decision = {"apiVersion": "clawflow.dev/v1alpha1", "kind": "Decision", "metadata": {"name": runner.name}}
    kubectl.apply(decision | {"spec": {"run": runner.name, "action": "merge"}})
    runner.ask_to_publish(OTHER, runner.received("decided")["uid"])
    assert "not the commit that was reviewed" in runner.received("published")["message"]
    assert runner.published == []


def test_a_finished_run_stays_finished(operator, runner_of):
    runner, now = runner_of(), timestamp(time.time())
    runner.process.terminate = lambda: runner.report(phase="Failed", finishedAt=now)  # and it lingers
    runner.report(phase="Succeeded", finishedAt=now)
    assert operator.released(runner.name)["status"]["phase"] == "Succeeded"
    assert runner.process.poll() is not None


def test_fields_that_a_report_may_not_set_or_that_only_a_newer_runner_knows_are_dropped(operator, runner_of):
    runner = runner_of()
    runner.report(message="heard", flowRevision="mine", fromALaterVersion=True)
    status = operator.wait(runner.name, message="heard")["status"]
    assert (status["phase"], "fromALaterVersion" in status) == ("Running", False)
    assert status["flowRevision"].startswith(runner.name)


@pytest.mark.parametrize(
    ("status", "reason", "expected"),
    [
        ({"result": "x" * 600_000}, "LimitExceeded", "limit of 512 KiB"),
        ({"result": "x" * 3_000_000}, "LimitExceeded", "limit of 512 KiB"),
        ({"tasks": "none"}, "InternalError", "status.tasks"),
    ],
    ids=["large", "huge", "wrong-shape"],
)
def test_a_report_of_the_wrong_size_or_shape_fails_that_run_and_says_why(
    operator, runner_of, status, reason, expected
):
    runner = runner_of()
    runner.report(**status)
    failed = operator.released(runner.name)["status"]
    assert (failed["phase"], failed["reason"]) == ("Failed", reason)
    assert expected in failed["message"]


def test_a_runner_that_never_stops_talking_costs_few_writes_and_delays_no_other_run(operator, runner_of):
    runner = runner_of()
    before = operator.metric("clawflow_status_writes_total", kind="Run")
    for number in range(200):
        runner.report(progress=f"{number}/199", result="x" * 400_000)
    assert operator.run({"steps": [script("a", "true")]})["status"]["phase"] == "Succeeded"
    operator.wait(runner.name, progress="199/199")
    assert operator.metric("clawflow_status_writes_total", kind="Run") - before < 50


def test_a_volume_with_unpushed_work_outlasts_retain_for(operator, runner_of):
    runner = runner_of(pool="brief", repo={"url": "/unused"})
    runner.goodbye = {"pushed": False, "message": "the remote is away"}
    runner.report(phase="Failed", finishedAt=LONG_AGO)
    eventually(lambda: any(it["reason"] == "WorkNotPushed" for it in operator.events(runner.name)))
    operator.decide(runner.name, "merge")  # a further pass
    assert operator.released(runner.name)["status"]["runner"]["unpushed"]


def test_the_operators_deadline_leaves_finally_its_own_timeout(operator, runner_of):
    rounds = {"type": "loop", "times": 100, "do": [script("poll", "true", timeout="10s", retries=5)]}
    runner = runner_of(timeout="1h", **{"finally": [rounds]})
    runner.report()
    runner.wait_until_heard()
    runner.last_ordered(seconds_ago=2 * 3600)
    runner.wait_until_heard()
    assert runner.wait_until_heard()["status"]["phase"] == "Running"
    runner.last_ordered(seconds_ago=3 * 3600)
    operator.wait(runner.name, phase="Failed", reason="Timeout")


def test_the_operators_deadline_leaves_each_check_and_repair_its_own_timeout(runner_of):
    runner = runner_of(timeout="1h", repo={"url": "/unused"}, check="true", checkAttempts=4)
    runner.report(delivery={"state": "Checking"})
    runner.wait_until_heard()
    runner.last_ordered(seconds_ago=(1 + 2 * 4 + 5) * 3600)
    runner.wait_until_heard()
    assert runner.wait_until_heard()["status"]["phase"] == "Running"


def test_feedback_reopens_a_failed_run(operator, runner_of):
    runner, wait = runner_of(), {"id": "failed", "actions": ["retry", "feedback"], "since": LONG_AGO}
    runner.on_orders = lambda orders: runner.report(applied=[it["uid"] for it in orders if "uid" in it])
    operator.kill()
    failed = {"phase": "Failed", "finishedAt": timestamp(time.time()), "waits": [wait]}
    patch = json.dumps({"status": failed})
    operator.kubectl("patch", "crun", runner.name, "--subresource=status", "--type=merge", "-p", patch)
    decision = {"run": runner.name, "action": "feedback", "comment": "Try the other way"}
    operator.kubectl.apply(manifest("Decision", runner.name, decision))
    operator.start()
    assert operator.verdict(runner.name)["status"] == "True"
    operator.wait(runner.name, phase="Running")
