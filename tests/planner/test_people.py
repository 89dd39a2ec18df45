import pytest

from clawflow.api.binding import Refusal, bind
from clawflow.api.run import DecisionSpec
from clawflow.planner import events
from tests.planner.simulation import Simulation, agents, loop, task, turn

GATE = {"id": "gate", "type": "approval", "message": "Ship {{inputs.what}}?"}
INPUTS = {"what": {"default": "it"}}


def gated(**fields):
    return Simulation(
        {"what": "v2"}, inputs=INPUTS, steps=[GATE | fields, task("ship")], defaults={"onError": "continue"}
    )


def worked(merge="manual", **spec):
    run = Simulation(
        agents=agents("x"), repo={"url": "/r", "merge": merge}, steps=[turn("a", "x", check="make")], **spec
    )
    run.finish("a", commit="A")
    return run


def test_an_approval_says_what_it_waits_for_and_records_who_answered():
    run = gated(approvers=["ana"])
    expected = "gate waits for approval by ana: Ship v2?; answer with a Decision: clawflow approve|reject r"
    assert (run.standing, run.status.message) == (("Waiting", "AwaitingApproval"), expected)
    run.decide("approve", comment="go")
    assert run.jobs["ship"].scope["gate"] == {"by": "ana", "comment": "go"}
    assert [(it.action, it.by, it.task) for it in run.status.decisions] == [("approve", "ana", "gate")]


def test_a_flow_wide_continue_does_not_get_past_a_rejection():
    run = gated()
    run.decide("reject", comment="not today")
    assert (run.standing, run.status.message) == (("Failed", "Rejected"), "gate: rejected by ana: not today")


def test_silence_means_what_on_timeout_says():
    for on_timeout, running in (("reject", []), ("approve", ["ship"])):
        run = gated(timeout="1h", onTimeout=on_timeout)
        run.sleep(3600)
        assert run.running == running


def test_a_decision_for_one_round_never_answers_the_next():
    run = Simulation(steps=[loop("l", {"id": "gate", "type": "approval"}, times=2)])
    first = run.status.waits[0].id
    run.decide("approve")
    run.decide("approve", wait=first)
    assert [wait.task for wait in run.status.waits] == ["l[1].gate"]


def test_a_rejections_comment_goes_back_to_the_agent_and_dependents_wait_for_the_approval():
    run = Simulation(agents=agents("x"), steps=[turn("a", "x", approval=True), task("b")])
    run.finish("a", {"text": "first"}, commit="A")
    assert run.status.waits[0].commit == "A"
    run.decide("reject", comment="add a test")
    assert (run.jobs["a"].feedback, run.jobs["a"].number) == ("add a test", 2)
    run.finish("a", {"text": "second"}, commit="B")
    assert run.running == []
    run.decide("approve")
    assert run.jobs["b"].upstream.commits() == ("B",)


def test_work_that_a_person_rejected_is_set_aside_and_is_not_in_the_result():
    steps = [turn("a", "x", approval=True, onError="continue")]
    run = Simulation(agents=agents("x"), repo={"url": "/r"}, steps=steps)
    run.finish("a", {"text": "first"}, commit="A")
    run.decide("reject")
    assert "setAside" in [action.job.task.type for action in run.actions if hasattr(action, "job")]
    assert run.standing == ("Succeeded", "NoChanges")


def test_by_default_the_result_waits_for_review_and_then_for_the_operator():
    run = worked()
    assert (run.standing, run.status.waits[0].commit) == (("Waiting", "AwaitingReview"), "A")
    run.decide("merge")
    assert (run.status.delivery.state, run.planner.resting) == ("Publishing", False)
    run.order("published", id=run.status.delivery.request.id, commit="M" * 40)
    assert (run.standing, run.status.message) == (("Succeeded", "Merged"), "merged into main as MMMMMMM")


def test_a_refused_merge_fails_the_run_and_a_retry_repeats_no_task():
    run = worked("auto")
    run.order("published", id=run.status.delivery.request.id, reason="PushRejected", message="protected")
    assert (run.standing, run.status.delivery.branch) == (("Failed", "PushRejected"), "clawflow/r/result")
    run.decide("retry")
    assert (run.status.delivery.state, run.started) == ("Publishing", ["a"])


def test_a_merge_that_got_in_before_a_cancel_is_reported():
    run = worked("auto")
    request = run.status.delivery.request.id
    run.order("control", cancel=True)
    run.order("published", id=request, commit="M")
    assert (run.status.phase, run.status.delivery.state) == ("Cancelled", "Merged")


def test_feedback_is_held_to_the_tasks_check_and_is_reviewed_again():
    run = worked()
    run.decide("feedback", comment="rename {{it}}")
    job = run.jobs["feedback[1].fix-x"]
    assert (job.checks[0].command, job.upstream.commits(), job.scope["feedback-comment"]) == (
        "make",
        ("A",),
        "rename {{it}}",
    )
    run.finish("feedback[1].fix-x", commit="B")
    assert run.status.waits[0].commit == "B"


def test_the_leader_routes_feedback_that_names_nobody():
    team = agents("x", "y", "lead", lead={"leader": True, "merge": "never"})
    run = Simulation(agents=team, feedback={"window": "1h"}, tasks=[turn("a", "x"), turn("b", "y")])
    run.finish_all()
    run.decide("feedback", comment="fix b")
    run.finish("feedback[1].route", {"data": {"agents": ["y"]}})
    assert run.running == ["feedback[1].fix-y"]
    run.finish_all()
    run.sleep(3599)
    assert run.standing == ("Waiting", "AwaitingFeedback")
    run.sleep(1)
    assert run.status.phase == "Succeeded"


def test_finally_and_outputs_can_read_the_pull_request():
    run = worked("pullRequest", outputs={"url": "{{run.pullRequest.url}}"}, **{"finally": [task("tell")]})
    opened = {"url": "https://git.example.com/pull/7", "number": 7}
    run.order("published", id=run.status.delivery.request.id, pullRequest=opened)
    assert run.jobs["tell"].scope["run"]["pullRequest"] == opened
    assert run.status.outputs == {"url": opened["url"]}


def test_notify_hears_of_each_question_and_of_the_end_until_it_has_been_sent():
    notify = [{"url": "json://localhost", "phases": ["Waiting", "Failed"]}]
    run = Simulation(notify=notify, tasks=[task("busy"), {"id": "gate", "type": "approval"}])
    run.decide("reject")
    run.finish("busy")
    run.send(events.Notified(run.now, 1))
    run.restart()
    assert [(number, it.run["phase"]) for number, it in run.planner.notices.items()] == [(2, "Failed")]


def test_a_retry_after_a_timeout_asks_for_the_approval_again_and_does_not_repeat_the_turn():
    run = Simulation(agents=agents("x"), timeout="1h", steps=[turn("a", "x", approval=True), task("b")])
    run.finish("a", "done", commit="A")
    run.sleep(3600)
    run.decide("retry")
    assert (run.started, run.status.waits[0].commit) == (["a"], "A")
    run.decide("approve")
    assert (run.jobs["b"].scope["a"], run.jobs["b"].upstream.commits()) == ("done", ("A",))


def test_work_that_nobody_could_be_asked_about_is_set_aside():
    steps = [turn("a", "x", approval={"message": "{{v.missing}}"}, onError="continue")]
    run = Simulation(agents=agents("x"), variables={"v": {}}, steps=steps)
    run.finish("a", "done", commit="A")
    assert "setAside" in [action.job.task.type for action in run.actions if hasattr(action, "job")]


def test_feedback_for_an_unknown_agent_is_refused():
    def bound(name):
        decision = DecisionSpec(run="r", action="feedback", comment="again", agents=[name])
        return bind(decision, run.now, "uid", run.status)

    for run in (worked(), worked("never", feedback={"window": "1h"})):
        assert bound("x").wait == run.status.waits[0].id
        with pytest.raises(Refusal, match="unknown agent 'z'; the Flow has x"):
            bound("z")
