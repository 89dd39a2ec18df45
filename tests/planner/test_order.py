from hypothesis import given
from hypothesis import strategies as st

from clawflow.planner.jobs import Prepare, Release, Seat
from tests.planner.simulation import Simulation, agents, task, turn


def test_a_task_starts_when_its_last_dependency_ends():
    run = Simulation(tasks=[task("a"), task("b"), task("c", "a", "b")])
    assert run.running == ["a", "b"]
    run.finish("a")
    assert run.running == ["b"]
    run.finish("b")
    assert (run.running, run.status.progress, run.status.message) == (["c"], "2/3", "running c")
    run.finish("c")
    assert run.standing == ("Succeeded", "Completed")


@given(st.data())
def test_any_graph_runs_each_task_once_in_order_within_its_parallelism_and_one_at_a_time_per_agent(data):
    count, parallelism = data.draw(st.integers(1, 12)), data.draw(st.integers(1, 4))
    needs = {f"t{i}": [f"t{j}" for j in range(i) if data.draw(st.booleans())] for i in range(count)}
    who = {id_: data.draw(st.sampled_from(["x", "y", None])) for id_ in needs}
    tasks = [turn(id_, who[id_], *deps) if who[id_] else task(id_, *deps) for id_, deps in needs.items()]
    run = Simulation(
        tasks=data.draw(st.permutations(tasks)), parallelism=parallelism, agents=agents("x", "y")
    )
    ended = set()
    while run.running:
        busy = [who[id_] for id_ in run.running if who[id_]]
        assert len(busy) == len(set(busy)) and len(run.running) <= parallelism
        assert all(ended.issuperset(needs[id_]) for id_ in run.running)
        could = [id_ for id_ in needs.keys() - ended - set(run.running) if ended.issuperset(needs[id_])]
        assert len(run.running) == parallelism or all(who[id_] in busy for id_ in could)
        ended.add(chosen := data.draw(st.sampled_from(run.running)))
        run.finish(chosen)
    assert (sorted(run.started), run.status.phase) == (sorted(needs), "Succeeded")


def test_a_false_when_skips_the_task_and_its_dependents_run_with_null():
    run = Simulation(tasks=[task("a", when="1 > 2"), task("b", "a", when="a is None")])
    assert (run.state("a"), run.running) == (("Skipped", "WhenFalse"), ["b"])


def test_an_error_in_when_fails_the_task_and_never_means_false():
    run = Simulation(steps=[task("a", when="1 / 0")])
    assert (run.state("a"), run.status.phase) == (("Failed", "ExpressionError"), "Failed")


def test_a_thousand_skipped_steps_do_not_overflow_the_stack():
    assert Simulation(steps=[task(f"t{i}", when=False) for i in range(1000)]).status.phase == "Succeeded"


def test_an_agent_is_started_one_task_ahead_and_stopped_after_its_last():
    run = Simulation(agents=agents("x", "y"), steps=[turn("a", "x"), turn("b", "y"), turn("c", "x")])
    assert Prepare(Seat("y")) in run.actions
    run.finish("a")
    run.finish("b")
    assert [it for it in run.actions if isinstance(it, Release)] == [Release(Seat("y"))]


def test_a_review_holds_the_reviewers_seat_too():
    tasks = [turn("a", "x", review={"agent": "y"}), turn("b", "y", review={"agent": "x"})]
    run = Simulation(agents=agents("x", "y"), tasks=tasks)
    assert run.running == ["a"]
    run.finish("a")
    assert run.running == ["b"]


def test_a_task_sees_upstream_commits_through_scripts_but_never_those_of_a_merge_never_agent():
    tasks = [turn("a", "x"), turn("b", "y"), task("s", "a"), turn("c", "x", "s", "b")]
    run = Simulation(agents=agents("x", "y", y={"merge": "never"}), tasks=tasks)
    run.finish("a", commit="A")
    run.finish("b", commit="B")
    run.finish("s")
    assert run.jobs["c"].upstream.commits() == ("A",)


def test_a_prompt_gets_the_reports_that_its_context_asks_for_and_the_leaders_last_gets_all():
    tasks = [
        turn("sum", "lead", "b"),
        turn("plan", "lead"),
        task("a", "plan"),
        task("b", "a"),
        turn("direct", "x", "a"),
        turn("all", "y", "a", context="all"),
        turn("none", "z", "a", context="none"),
    ]
    run = Simulation(agents=agents("lead", "x", "y", "z", lead={"leader": True}), tasks=tasks)

    def reports(path):
        return [report.task for report in run.jobs[path].upstream.reports()]

    run.finish("plan", "p")
    run.finish("a", "a")
    assert [reports(it) for it in ("direct", "all", "none")] == [["a"], ["plan", "a"], []]
    run.finish("direct", "d")
    run.finish("b", "b")
    assert reports("sum") == ["plan", "a", "b", "direct"]
    run.finish("sum", {"text": "ship it", "usage": None})
    assert run.status.result == "ship it"


def test_unordered_tasks_cannot_both_change_a_variable():
    run = Simulation(variables={"v": []}, tasks=[task("a"), task("b"), task("c", "a")])
    run.finish("a", appends={"v": [1]})
    run.finish("c", appends={"v": [2]})
    run.finish("b", appends={"v": [3]})
    assert run.state("b") == ("Failed", "VariableConflict")
    assert run.planner.names["v"] == [1, 2]
