"""The result is checked in the form in which it lands."""

import pytest

from tests.support.flows import script
from tests.support.landing import do

ALL_IMPORT = "for f in *.py; do python3 -B $f || exit 1; done"
LIBRARY = {"lib.py": "def old(): pass\n"}
MANUAL = {"merge": "manual"}


def test_a_chain_that_has_passed_is_not_checked_again_and_an_early_check_is_not_repeated(landing):
    steps = [
        do("test", "a", "touch test", check=landing.counting("must-fail", "! test -e fix")),
        do("fix", "b", "touch fix", check=landing.counting("check")),
        do("sum-up", "a", "true"),
    ]
    run = landing.run("ab", steps=steps).succeeded()
    assert (landing.count("must-fail"), landing.count("check"), run.status["delivery"]["check"]) == (
        1,
        1,
        "Passed",
    )


def test_a_scripts_commit_is_checked_and_a_flow_with_no_check_says_so(landing):
    steps = [
        do("work", "a", "touch good", check="! test -e bad", checkAttempts=1),
        script("spoil", "touch bad", commit="Spoil"),
    ]
    run = landing.run(steps=steps)
    assert (run.reason, run.status["delivery"]["check"], landing.landed()) == ("CheckFailed", "Failed", set())
    run = landing.run(steps=[do("work", "a", "touch good")]).succeeded()
    assert run.status["delivery"]["check"] == "None" and run.message.endswith("with no check")


def test_a_join_that_fails_is_repaired_by_an_agent(landing, repo):
    repo.commit(LIBRARY)
    tasks = [
        do("rename", "a", "sed -i s/old/new/ lib.py", check=ALL_IMPORT),
        do("use", "b", "echo 'from lib import old' > use.py", check=ALL_IMPORT),
    ]
    run = landing.run(
        [landing.agent("a", ImportError="sed -i s/old/new/ use.py"), "b"], tasks=tasks
    ).succeeded()
    assert (repo.read("use.py"), run.tasks["repair[1].fix-a"]["phase"]) == (
        "from lib import new",
        "Succeeded",
    )


def test_a_repair_has_only_the_attempts_that_are_left(landing):
    run = landing.run(check="! test -e bad", steps=[do("work", "a", "touch bad")])
    assert (run.reason, len(landing.prompts("a")), landing.landed()) == ("CheckFailed", 3, set())
    assert "feedback" in run.status["waits"][0]["actions"]


def test_a_clean_merge_with_a_moved_target_is_checked_once_and_needs_no_second_decision(landing, repo):
    landing.run(repo=MANUAL, steps=[do("work", "a", "touch work", check=landing.counting("check"))])
    repo.commit({"colleague": "1"})
    landing.decide("merge").succeeded()
    assert (landing.landed(), landing.count("check")) == ({"work", "colleague"}, 2)


def test_a_repaired_merge_faces_the_gates_and_a_second_decision(landing, repo):
    repo.commit(LIBRARY)
    steps = [
        do("use", "a", "echo 'from lib import old' > use.py", check=ALL_IMPORT),
        script("lint", landing.counting("lint")),
    ]
    landing.run([landing.agent("a", ImportError="sed -i s/old/new/ use.py")], repo=MANUAL, steps=steps)
    moved = repo.commit({"lib.py": "def new(): pass\n"})
    waiting = landing.decide("merge")
    assert (waiting.reason, repo.head(), landing.count("lint")) == ("AwaitingReview", moved, 2)
    assert waiting.status["delivery"]["diffStat"] == "1 file changed, 1 insertion(+)"
    landing.decide("merge").succeeded()
    assert repo.read("use.py") == "from lib import new"


def test_a_conflict_with_the_target_goes_to_an_agent_even_with_no_check(landing, repo):
    landing.run(
        [landing.agent("a", conflicts="echo both > f")], repo=MANUAL, steps=[do("work", "a", "echo run > f")]
    )
    repo.commit({"f": "colleague\n", ".github/workflows/ci.yml": "on: push\n"})
    assert landing.decide("merge").reason == "AwaitingReview"
    landing.decide("merge").succeeded()
    assert (repo.read("f"), landing.landed()) == ("both", {"f", ".github/workflows/ci.yml"})


def test_a_target_that_moves_during_every_check_is_given_up_after_five_and_costs_no_attempt(
    landing, repo, tmp_path
):
    clone = f"git clone -q {repo.url} {tmp_path}/$$ && cd {tmp_path}/$$"
    commit = "git -c user.name=t -c user.email=t@example.test commit -qm Move"
    push = f"({clone} && touch n$$ && git add -A && {commit} && git push -q)"
    check = landing.counting("check", f"test -e {tmp_path}/calm || {push}")
    run = landing.run(steps=[do("work", "a", "touch work", check=check, checkAttempts=1)])
    assert (run.reason, landing.count("check")) == ("TargetBusy", 1 + 5)
    (tmp_path / "calm").touch()
    landing.decide("retry").succeeded()
    assert "work" in landing.landed()


def test_ten_runs_that_merge_at_once_all_land_with_at_most_one_more_check_each(landing, flows, tmp_path):
    names = [f"run-{number}" for number in range(10)]
    ready = (
        f"touch {tmp_path}/NAME.ready; until [ $(ls {tmp_path}/*.ready | wc -l) = 10 ]; do sleep 0.2; done"
    )
    started = [
        flows.start(
            landing.spec(
                [],
                check=landing.counting(name),
                steps=[script("edit", f"touch {name}; {ready.replace('NAME', name)}", commit="Edit")],
            )
        )
        for name in names
    ]
    for run in started:
        run.wait().succeeded()
    assert landing.landed() == set(names)
    assert sorted(map(landing.count, names)) == [1] + [2] * 9


@pytest.mark.parametrize(
    ("source", "needed"),
    [
        ("mkdir lib; touch lib/util", "lib/util"),
        ("mkdir empty", "empty"),
        ("echo patched > deps/one", "deps/one"),
    ],
)
def test_a_pass_that_rests_on_what_is_not_committed_does_not_count(landing, repo, source, needed):
    repo.commit({".gitignore": "lib/\n"})
    check = f"test -e {needed} && {{ test {needed} != deps/one || test -s {needed}; }}"
    work = do("work", "a", f"touch work; {source}", check=check, checkAttempts=1)
    run = landing.run(setup="mkdir deps; touch deps/one", steps=[work])
    assert (run.reason, run.tasks["work"]["phase"], landing.landed()) == (
        "CheckFailed",
        "Succeeded",
        {".gitignore"},
    )


def test_caches_and_what_setup_or_the_check_made_cost_no_extra_check(landing, repo):
    repo.commit({".gitignore": "deps/\nout/\n.cache/\n"})
    check = landing.counting("check", "mkdir -p out; touch out/built")
    steps = [
        do(name, "a", f"touch {name}; mkdir -p .cache; touch .cache/x", check=check)
        for name in ("one", "two")
    ]
    landing.run(setup="mkdir deps; touch deps/one", steps=steps).succeeded()
    assert landing.count("check") == 2


def test_a_merge_of_some_agents_keeps_the_scripts_commits_that_need_no_other_agent(landing):
    tasks = [
        do("a", "a", "touch a"),
        do("b", "b", "touch b"),
        script("of-a", "touch of-a", dependsOn=["a"], commit="Of a"),
        script("of-both", "touch of-both", dependsOn=["a", "b"], commit="Of both"),
    ]
    landing.run("ab", repo=MANUAL, check="true", tasks=tasks)
    landing.decide("merge", "--agent", "a").succeeded()
    assert landing.landed() == {"a", "of-a"}


def test_a_merge_does_not_pass_on_what_the_last_check_built(landing, repo):
    repo.commit({".gitignore": "out\n", "source": "1"})
    check = "test ! -e source || cp source out; test -e out"
    landing.run([], repo=MANUAL, check=check, steps=[script("edit", "touch work", commit="Edit")])
    repo.commit({"source": None})
    assert (landing.decide("merge").reason, "work" in landing.landed()) == ("CheckFailed", False)


def test_a_check_that_mends_the_files_itself_says_nothing_of_the_commit(landing):
    work = do("work", "a", "touch work", check=landing.counting("check", "echo 1 > work"))
    landing.run(steps=[work]).succeeded()
    assert (landing.count("check"), landing.repo.read("work")) == (2, "")


def test_an_edit_does_not_follow_its_file_into_a_protected_path(landing, repo):
    lines = "".join(f"step {number}\n" for number in range(20))
    repo.commit({"ci.yml": lines})
    landing.run(repo=MANUAL, steps=[do("work", "a", "echo mine >> ci.yml")])
    moved = repo.commit({"ci.yml": None, ".github/workflows/ci.yml": lines})
    run = landing.decide("merge")
    assert (run.reason, repo.head(), ".github/workflows/ci.yml" in run.message) == (
        "PushRejected",
        moved,
        True,
    )


def test_a_retry_after_a_refused_merge_of_some_agents_leaves_the_others_out(landing, repo):
    landing.run("ab", repo=MANUAL, tasks=[do("a", "a", "touch a"), do("b", "b", "touch b")])
    repo.protect()
    assert landing.decide("merge", "--agent", "a").reason == "PushRejected"
    repo.hook("update", "true")
    landing.decide("retry")
    landing.decide("merge").succeeded()
    assert (landing.landed(), landing.landed(repo.run_branch("agents/b"))) == ({"a"}, {"b"})


def test_a_check_that_hangs_fails_the_result_and_names_the_field(landing, repo):
    run = landing.run(
        [], check="sleep 600", defaults={"timeout": 3}, steps=[script("edit", "touch a", commit="Edit")]
    )
    assert (run.reason, landing.landed(repo.run_branch())) == ("CheckFailed", {"a"})
    assert "did not end within 3s, which `defaults.timeout` can raise" in run.message
