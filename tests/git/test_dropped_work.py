"""A task's files follow from the graph, so work that failed or was rejected reaches nothing."""

from tests.support.flows import script
from tests.support.landing import do, loop


def test_a_rejected_round_is_in_no_later_workspace_and_no_result_and_its_agent_is_told(landing, repo):
    rounds = loop(["bad", "good"], do("work", "a", "touch {{item}}"), {"type": "approval"}, maxFailures=1)
    landing.run(steps=[rounds])
    landing.decide("reject")
    run = landing.decide("approve").succeeded()
    assert landing.landed() == {"good"}
    assert ["taken out" in prompt for prompt in landing.prompts("a")] == [False, True]
    assert "each: 1 of 2 rounds failed" in run.message
    (kept,) = set(repo.branches()) - {"main"}
    assert landing.landed(kept) == {"bad"}


def test_a_failed_round_fails_no_other_round_and_rides_on_no_later_script(landing):
    rounds = loop(
        ["bad", "one", "two"],
        do("work", "a", "touch {{item}}"),
        script("test", "! test -e bad"),
        parallelism=2,
        maxFailures=3,
    )
    landing.run(steps=[rounds, script("notes", "touch notes", commit="Add notes")]).succeeded()
    assert landing.landed() == {"one", "two", "notes"}


def test_a_failed_rounds_scripts_leave_nothing_behind(landing):
    leave = script("leave", "touch {{item}}; echo {{item}} >> README.md")
    rounds = loop(["bad", "good"], leave, script("test", "! test -e bad"), maxFailures=1)
    run = landing.run([], steps=[rounds, script("look", "ls; cat README.md")]).succeeded()
    assert run.output("look").split() == ["README.md", "good", "#", "Shop", "good"]


def test_a_script_sees_the_commits_and_edits_of_its_upstream_alone(landing, tmp_path):
    tasks = [
        do("a", "a", "touch from-a"),
        script("first", f"echo edit >> README.md; touch {tmp_path}/go", dependsOn=["a"]),
        do("b", "b", f"until test -e {tmp_path}/go; do sleep 0.1; done; touch from-b"),
        script("look", "echo from-*; cat README.md", dependsOn=["b"]),
        script("last", "echo from-*; cat README.md", dependsOn=["first", "look"]),
    ]
    run = landing.run("ab", tasks=tasks).succeeded()
    assert (run.output("look"), run.output("last")) == ("from-b\n# Shop", "from-a from-b\n# Shop\nedit")


def test_parallel_rounds_that_add_to_one_tracked_file_all_reach_the_next_script(landing):
    rounds = loop(list("xyz"), script("add", "echo {{item}} >> README.md"), parallelism=2)
    run = landing.run([], steps=[rounds, script("look", "sort README.md")]).succeeded()
    assert run.output("look").split("\n") == ["# Shop", "x", "y", "z"]


def test_a_subagent_of_a_failed_round_is_dropped_with_it(landing):
    start = {"id": "start", "type": "subagent", "prompt": "DO touch {{item}}"}
    rounds = loop(["bad", "good"], start, script("test", "test {{item}} = good"), maxFailures=1)
    landing.run(steps=[rounds, {"type": "waitSubagents"}]).succeeded()
    assert landing.landed() == {"good"}


def test_an_agent_keeps_its_own_earlier_work_but_not_that_of_a_round_under_way(landing, tmp_path):
    gated = loop(
        ["risky"],
        do("work", "a", "touch risky"),
        script("mark", f"touch {tmp_path}/go"),
        {"type": "approval"},
        maxFailures=1,
    )
    tasks = [
        do("first", "a", "touch first"),
        gated | {"dependsOn": ["first"]},
        do("hold", "b", f"until test -e {tmp_path}/go; do sleep 0.1; done"),
        do("later", "a", "ls > seen", "hold"),
    ]
    landing.run("ab", tasks=tasks)
    landing.decide("reject").succeeded()
    assert (landing.landed(), landing.repo.read("seen").split()) == (
        {"first", "seen"},
        ["README.md", "first", "seen"],
    )


def test_agents_share_no_stash_branch_config_or_hook(landing):
    own = "git branch side; git config user.name Other; echo 'exit 1' > .git/hooks/pre-commit; touch x; git stash -qu"
    look = "{ git stash list; git branch --list side; git config user.name; ls .git/hooks; } > seen"
    tasks = [do("a", "a", own, onError="continue", checkAttempts=1), do("b", "b", look, "a")]
    run = landing.run("ab", tasks=tasks).succeeded()
    assert (landing.repo.read("seen"), run.condition("a")["reason"]) == ("Clawflow", "WorkRefused")


def test_a_scripts_data_that_looks_like_an_answer_reaches_the_agent_whole(landing):
    data = '{"text": "run", "usage": {}, "data": "move fast", "model": null, "commit": null}'
    landing.run(steps=[script("word", f"echo '{data}'"), do("ask", "a", "true")]).succeeded()
    assert "move fast" in landing.prompts("a")[0]
