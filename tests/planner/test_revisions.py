"""What tasks build on when the Flow is gone through again, after feedback or a repair."""

from clawflow.planner.jobs import Undo
from tests.planner.simulation import Simulation, agents, loop, task, turn

GATE = {"id": "gate", "type": "approval"}


def flow(*tasks, names="xy", **spec):
    spec.setdefault("agents", agents(*names))
    return Simulation(repo={"url": "/r"}, feedback={"window": "1d"}, tasks=list(tasks), **spec)


def generator(id_, *needs, **fields):
    return task(id_, *needs, commit="Generate", **fields)


def commit(run, path, name):
    run.finish(path, commit=name, changed=True, start=f"before {name}")


def fix(run, agent, name):
    run.decide("feedback", agents=[agent], comment="Again")
    commit(run, run.running[0], name)


def land(run, *chosen):
    run.decide("merge", agents=list(chosen))
    run.order("published", id=run.status.delivery.request.id, commit="merged")


def undone(run, path):
    return [undo.commit for undo in run.jobs[path].upstream.undo()]


def test_an_early_check_stays_out_of_the_result_after_its_work_was_merged_with_a_fix():
    run = flow(
        turn("plan", "y"),
        turn("red", "x", "plan", check="must-fail"),
        turn("green", "x", "red", check="must-pass"),
    )
    for path in ("plan", "red", "green"):
        commit(run, path, path)
    fix(run, "y", "fix")
    for path in ("red", "green"):
        run.finish(f"feedback[1].rerun.{path}", commit=f"{path} merged", changed=False)
    run.decide("feedback", agents=["x"], comment="Again")
    assert [check.command for check in run.jobs["feedback[2].fix-x"].checks] == ["must-pass"]


def test_a_replaced_commit_is_undone_if_a_script_that_may_be_skipped_was_built_on_it():
    run = flow(
        turn("a", "x"), generator("lock", "a"), GATE | {"dependsOn": ["lock"]}, generator("ship", "gate")
    )
    commit(run, "a", "A")
    commit(run, "lock", "L1")
    run.decide("approve")
    commit(run, "ship", "S1")
    fix(run, "x", "F")
    assert run.jobs["feedback[1].rerun.lock"].upstream.undo() == (Undo("L1", "before L1"),)


def test_the_commit_of_a_script_that_may_be_skipped_is_not_undone_with_an_earlier_one():
    run = flow(turn("a", "x"), generator("lock", "a"), generator("ship", "lock", rerun=False))
    for path, name in (("a", "A"), ("lock", "L1"), ("ship", "S1")):
        commit(run, path, name)
    fix(run, "y", "F")  # an agent with no task builds on the whole result
    assert undone(run, "feedback[1].rerun.lock") == ["L1"]


def test_a_script_does_not_see_an_old_commit_of_its_own_that_came_with_a_fix():
    run = flow(turn("a", "x"), generator("lock", "a"))
    commit(run, "a", "A")
    commit(run, "lock", "L1")
    fix(run, "y", "F1")
    commit(run, "feedback[1].rerun.lock", "L2")
    fix(run, "x", "F2")
    assert undone(run, "feedback[2].rerun.lock") == ["L1"]


def test_an_older_commit_that_landed_with_an_agents_work_is_replaced_when_its_script_runs_again():
    run = flow(turn("a", "x"), generator("lock", "a"), names="xyz")
    commit(run, "a", "A")
    commit(run, "lock", "L1")
    run.decide("feedback", agents=["y", "z"], comment="Again")
    commit(run, "feedback[1].fix-y", "FY")
    commit(run, "feedback[1].fix-z", "FZ")
    commit(run, "feedback[1].rerun.lock", "L2")
    land(run, "x", "y")
    fix(run, "x", "F2")
    assert undone(run, "feedback[2].rerun.lock") == ["L1"]


def test_a_merge_of_some_agents_is_not_offered_a_commit_that_was_undone():
    run = flow(turn("a", "x"), generator("lock", "a", onError="continue"), turn("b", "y", "lock"))
    for path, name in (("a", "A"), ("lock", "L1"), ("b", "B")):
        commit(run, path, name)
    fix(run, "x", "F")
    run.fail("feedback[1].rerun.lock")
    run.finish("feedback[1].rerun.b", commit="B2", changed=False)
    assert (run.standing, run.planner.course.result.scripts()) == (("Waiting", "AwaitingReview"), [])


def test_a_merge_of_some_agents_does_not_drop_what_landed_before():
    run = flow(turn("a", "x"), turn("b", "y"), task("test", "a", "b"))
    commit(run, "a", "A")
    commit(run, "b", "B")
    run.finish("test")
    land(run)
    fix(run, "x", "F1")
    run.finish("feedback[1].rerun.test")
    land(run, "x")
    fix(run, "x", "F2")
    assert sorted(run.jobs["feedback[2].rerun.test"].upstream.commits()) == ["B", "F2"]


def test_the_target_that_a_failed_repair_took_in_stays_in_the_result():
    run = flow(turn("a", "x"))
    commit(run, "a", "A")
    run.decide("merge")
    run.order("published", id=run.status.delivery.request.id, reason="TargetMoved")
    run.finish("(run)", {"fault": {"reason": "MergeConflict", "message": "conflict", "target": "T"}})
    run.fail("repair[1].fix-x", "AgentReported")
    fix(run, "x", "F")
    assert sorted(run.delivered) == ["F", "T"]


def test_what_scripts_left_in_a_pass_that_failed_is_dropped_by_more_feedback():
    run = flow(turn("a", "x"), task("build", "a"), task("test", "build"))
    commit(run, "a", "A")
    run.finish_all()
    fix(run, "x", "F1")
    run.finish("feedback[1].rerun.build")
    run.fail("feedback[1].rerun.test")
    fix(run, "x", "F2")
    assert run.jobs["feedback[2].rerun.build"].upstream.is_dropped("feedback[1].rerun.build")


def test_a_round_that_fails_the_second_time_drops_what_its_scripts_left_the_first_time():
    rounds = loop("each", task("test"), task("pack"), times=1, maxFailures=1, dependsOn=["a"])
    run = flow(turn("a", "x"), rounds, task("publish", "each"))
    commit(run, "a", "A")
    run.finish_all()
    fix(run, "x", "F")
    run.fail("feedback[1].rerun.each[0].test")
    assert run.jobs["feedback[1].rerun.publish"].upstream.is_dropped("each[0].pack")


def test_a_task_that_runs_again_is_not_given_the_fix_to_its_agents_later_task():
    question = {"id": "ask", "type": "llm", "agent": "x", "prompt": "Well?", "dependsOn": ["a"]}
    run = flow(turn("a", "y"), question, turn("b", "x", "ask"), parallelism=1)
    commit(run, "a", "A")
    run.finish("ask")
    commit(run, "b", "B")
    run.decide("feedback", agents=["x", "y"], comment="Again")
    commit(run, "feedback[1].fix-x", "FX")
    commit(run, "feedback[1].fix-y", "FY")
    assert list(run.jobs["feedback[1].rerun.ask"].upstream.commits()) == ["FY"]


def test_feedback_to_an_agent_with_no_task_that_is_never_merged_runs_nothing_again():
    run = flow(turn("a", "x"), task("deploy", "a"), agents=agents("x", "y", y={"merge": "never"}))
    commit(run, "a", "A")
    run.finish("deploy")
    fix(run, "y", "F")
    assert (run.running, run.standing) == ([], ("Waiting", "AwaitingReview"))


def test_a_task_that_changed_nothing_hands_its_agent_nothing():
    run = flow(turn("a", "y"), turn("look", "x", "a"), GATE, turn("b", "x", "gate"))
    commit(run, "a", "A")
    run.finish("look", commit="A", changed=False)
    run.decide("approve")
    assert list(run.jobs["b"].upstream.commits()) == []


def test_the_fix_of_an_agent_that_is_never_merged_brings_no_files_from_its_other_lines():
    run = flow(
        turn("a", "x"),
        turn("look", "y", "a"),
        turn("advise", "y"),
        generator("notes", "advise"),
        agents=[*agents("x"), agents("y")[0] | {"merge": "never"}],
    )
    for path in ("advise", "a", "look", "notes"):
        commit(run, path, path)
    fix(run, "y", "F")
    while "feedback[1].rerun.notes" not in run.running:
        run.finish(run.running[0])
    assert not run.jobs["feedback[1].rerun.notes"].upstream.commits()


def test_a_script_commit_under_the_own_work_of_an_agent_that_is_never_merged_is_undone():
    never_merged = agents("y")[0] | {"merge": "never"}
    run = flow(turn("a", "x"), generator("lock", "a"), agents=[*agents("x"), never_merged])
    for path in ("a", "lock"):
        commit(run, path, path)
    fix(run, "y", "notes")
    fix(run, "x", "F")
    assert undone(run, "feedback[2].rerun.lock") == ["lock"]


def test_a_merge_that_leaves_an_agent_out_drops_its_rejected_draft_too():
    run = flow(turn("a", "x"), turn("b", "y", approval=True))
    commit(run, "a", "A")
    commit(run, "b", "draft")
    run.decide("reject", comment="Again")
    commit(run, "b", "B")
    run.decide("approve")
    land(run, "x")
    run.decide("feedback", agents=["y"], comment="Again")
    assert run.jobs["feedback[1].fix-y"].upstream.commits() == ("A",)


def test_a_script_commit_that_has_landed_is_undone_again_after_each_fix():
    run = flow(turn("a", "x"), turn("b", "y"), generator("lock", "a"))
    for path in ("a", "b", "lock"):
        commit(run, path, path)
    land(run)
    for number in (1, 2):
        fix(run, "x", f"F{number}")
        path = f"feedback[{number}].rerun.lock"
        assert undone(run, path) == ["lock"]
        commit(run, path, f"L{number}")
