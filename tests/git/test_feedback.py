"""Feedback faces the gates that the first result faced."""

import pytest

from tests.support.flows import script, secret, shell_agent
from tests.support.landing import do, loop

WINDOW = {"window": "1h"}


def test_feedback_that_fails_a_script_lands_nothing_and_more_feedback_can_mend_it(landing):
    landing.run(feedback=WINDOW, steps=[do("work", "a", "touch good"), script("test", "! test -e bad")])
    failed = landing.feedback("touch bad wanted")
    assert (failed.phase, landing.landed()) == ("Failed", {"good"})
    assert failed.message.startswith("feedback[1].rerun.test: the script exited")
    landing.feedback("rm bad")
    assert landing.repo.subjects()[0] == "feedback[2].fix-a: DO rm bad"
    assert landing.landed() == {"good", "wanted"}


@pytest.mark.parametrize("around", ["condition", "loop"])
def test_feedback_faces_a_nested_tasks_check_with_its_own_names(landing, around):
    work = do("work", "a", "touch good", check="! test -e {{item}}" if around == "loop" else "! test -e bad")
    nested = (
        loop(["other", "bad"], work, parallelism=2)
        if around == "loop"
        else {"type": "condition", "if": "True", "then": [work]}
    )
    landing.run(feedback=WINDOW, steps=[nested])
    assert (landing.feedback("touch bad").reason, landing.landed()) == ("CheckFailed", {"good"})


def test_feedback_faces_the_review_and_the_approval_again(landing):
    critic = shell_agent("critic", landing.counting("review", "test -e bad && echo CHANGES || echo APPROVED"))
    work = do("work", "a", "touch good", review={"agent": "critic"}, approval=True)
    landing.run([landing.agent("a", reviewer="rm bad"), critic], feedback=WINDOW, steps=[work])
    landing.decide("approve")
    waiting = landing.feedback("touch bad more")
    assert (waiting.reason, landing.landed(), landing.count("review")) == ("AwaitingApproval", {"good"}, 3)
    landing.decide("approve")
    assert landing.landed() == {"good", "more"}


@pytest.mark.parametrize("merge", ["manual", "auto"])
def test_a_scripts_new_commit_replaces_its_earlier_one(landing, repo, merge):
    steps = [
        do("work", "a", "echo one > name"),
        script("generate", 'touch "made-$(cat name)"; echo entry >> log', commit="Generate"),
        script("stamp", "echo stamp >> log", commit="Stamp"),
    ]
    landing.run(repo={"merge": merge}, feedback=WINDOW, steps=steps)
    for name in ("two", "three"):
        landing.feedback(f"echo {name} > name")
    if merge == "manual":
        landing.decide("merge")
        assert repo.subjects().count("Generate") == 1
    assert (landing.landed(), repo.read("log")) == ({"name", "made-three", "log"}, "entry\nstamp")


def test_other_agents_do_not_work_again_and_keep_what_they_built_on_a_replaced_commit(landing, repo):
    steps = [
        do("work", "a", "echo one > name"),
        script("generate", 'touch "made-$(cat name)"', commit="Generate"),
        do("docs", "b", "touch docs"),
        script("look", "ls"),
    ]
    lead = landing.agent("lead", Which="""echo '{"agents": ["a"]}'; exit""") | {
        "leader": True,
        "merge": "never",
    }
    landing.run(["a", "b", lead], feedback=WINDOW, steps=steps)
    run = landing.feedback("echo two > name")
    assert landing.landed() == {"name", "made-two", "docs"}
    assert run.output("feedback[1].rerun.look").split() == ["README.md", "docs", "made-two", "name"]
    assert len(landing.prompts("b")) == 1


@pytest.mark.parametrize("why", ["secret", "approval"])
def test_feedback_never_repeats_a_deploy_unasked(landing, why):
    deploy = script(
        "deploy",
        landing.counting("deploy"),
        **({"envFrom": [{"secretRef": {"name": "key"}}]} if why == "secret" else {}),
    )
    steps = [*([{"type": "approval"}] * (why == "approval")), do("work", "a", "touch one"), deploy]
    landing.run(feedback=WINDOW, steps=steps, extra=[secret("key", KEY="made-up")])
    if why == "approval":
        landing.decide("approve")
    assert (landing.feedback("touch two").reason, landing.count("deploy")) == ("Paused", 1)
    landing.decide("skip")
    assert (landing.landed(), landing.count("deploy")) == ({"one", "two"}, 1)
    landing.feedback("touch three")
    landing.decide("retry")
    assert (landing.landed(), landing.count("deploy")) == ({"one", "two", "three"}, 2)


def test_rerun_settles_it_either_way_and_feedback_that_changes_nothing_runs_nothing(landing):
    keyed = {"envFrom": [{"secretRef": {"name": "key"}}]}
    steps = [
        do("work", "a", "touch one"),
        script("never", landing.counting("never"), rerun=False),
        script("always", landing.counting("always"), rerun=True, **keyed),
    ]
    landing.run(feedback=WINDOW, steps=steps, extra=[secret("key", KEY="made-up")])
    landing.feedback("true")
    assert landing.count("always") == 1
    assert landing.feedback("touch two").reason == "AwaitingFeedback"
    assert (landing.count("never"), landing.count("always")) == (1, 2)


def test_a_fix_that_fails_its_gates_does_not_reach_the_pull_request(landing, repo, forge):
    remote = {
        "url": forge.url_of(repo),
        "secretRef": {"name": "git"},
        "merge": "pullRequest",
        "pullRequest": {"forge": "github"},
    }
    steps = [do("work", "a", "touch good"), script("test", "! test -e bad")]
    landing.run(repo=remote, feedback=WINDOW, steps=steps, extra=[secret("git", token=forge.password)])
    assert landing.feedback("touch bad").phase == "Failed"
    (pull,) = forge.pulls
    assert landing.landed(pull["head"]) == {"good"}
    assert "No check was run" in pull["body"]


def test_after_a_merge_of_one_agents_work_its_fix_lands_without_the_refused_rest(landing, repo):
    tasks = [do("a", "a", "touch a"), do("b", "b", "touch b"), script("look", "ls", dependsOn=["a", "b"])]
    landing.run("ab", repo={"merge": "manual"}, feedback=WINDOW, check=landing.counting("check"), tasks=tasks)
    landing.decide("merge", "--agent", "a")
    assert (landing.landed(), landing.count("check")) == ({"a"}, 2)
    run = landing.decide("feedback", "--agent", "a", "--comment", "DO touch fix")
    assert run.output("feedback[1].rerun.look").split() == ["README.md", "a", "fix"]
    landing.decide("merge")
    landing.decide("dismiss").succeeded()
    assert (landing.landed(), landing.landed(repo.run_branch("agents/b"))) == ({"a", "fix"}, {"b"})


def test_feedback_after_a_squashed_pull_request_can_undo_what_it_did(landing, repo, forge, tmp_path):
    remote = {
        "url": forge.url_of(repo),
        "secretRef": {"name": "git"},
        "merge": "pullRequest",
        "pullRequest": {"forge": "github"},
    }
    landing.run(
        repo=remote,
        feedback=WINDOW,
        steps=[do("work", "a", "echo 1 > x; touch y")],
        extra=[secret("git", token=forge.password)],
    )
    repo.commit({"x": "1\n", "y": ""}, "The squash")
    repo.commit({"x": "2\n"}, "A later change to the same line")
    run = landing.feedback("rm y; touch z")
    merged = repo.git("merge-tree", "--write-tree", "main", repo.run_branch())
    assert (landing.landed(merged), repo.read("x", merged), run.reason) == (
        {"x", "z"},
        "2",
        "AwaitingFeedback",
    )


def test_a_rerun_task_is_given_the_commit_of_the_revised_work(landing):
    steps = [do("work", "a", "echo old > x"), script("show", "git show {{work.commit}}:x")]
    landing.run(feedback=WINDOW, steps=steps, outputs={"shown": "{{show}}"})
    assert landing.feedback("echo new > x").outputs == {"shown": "new"}


def test_feedback_that_does_a_failed_tasks_work_again_faces_that_tasks_gates(landing):
    work = do(
        "work", "a", "touch bad", check="! test -e bad", checkAttempts=1, approval=True, onError="continue"
    )
    landing.run(feedback=WINDOW, steps=[work, script("other", "touch other", commit="Other")])
    assert landing.feedback("touch bad").reason == "CheckFailed"
    assert (landing.feedback("rm -f bad; touch good").reason, landing.landed()) == (
        "AwaitingApproval",
        {"other"},
    )


@pytest.mark.parametrize("summary", [[], [do("sum-up", "b", "true")]], ids=["no task", "only looked"])
def test_an_agent_with_no_work_of_its_own_faces_the_gates_of_the_work_that_it_changes(landing, summary):
    work = do("work", "a", "touch good", check="! test -e bad", approval=True)
    landing.run("ab", feedback=WINDOW, steps=[work, *summary])
    landing.decide("approve")
    assert landing.decide("feedback", "--agent", "b", "--comment", "DO touch bad").reason == "CheckFailed"
    assert (
        landing.decide("feedback", "--agent", "b", "--comment", "DO touch more").reason == "AwaitingApproval"
    )
    run = landing.decide("approve")
    assert (landing.landed(), run.status["delivery"]["check"]) == ({"good", "more"}, "Passed")
