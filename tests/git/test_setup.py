"""`setup` follows the code under test, and what it makes is no task's work unless a task changes it."""

import subprocess

from tests.support.control_plane import eventually
from tests.support.flows import CLAWFLOW, script, secret
from tests.support.landing import do

INSTALL = "mkdir deps && cp package.json deps/"
IN_STEP = "cmp package.json deps/package.json"


def test_setup_runs_again_only_when_its_inputs_change_and_before_a_check(landing, repo):
    repo.commit({"package.json": "left\n"})
    steps = [
        do("code", "a", "touch code", check=IN_STEP),
        do("add", "a", "echo right >> package.json", check=IN_STEP),
        do("more", "a", "touch more", check=IN_STEP),
        script("test", IN_STEP),
    ]
    landing.run(setup=landing.counting("setup", INSTALL), steps=steps).succeeded()
    assert (landing.landed(), landing.count("setup")) == ({"package.json", "code", "more"}, 3)


def test_what_a_dropped_task_installed_is_set_up_afresh(landing, repo):
    repo.commit({"package.json": "left\n", ".gitignore": "deps\n"})
    steps = [
        do(
            "bad",
            "a",
            "echo bad >> package.json; cp package.json deps/",
            check="false",
            checkAttempts=1,
            onError="continue",
        ),
        do("next", "a", "cp deps/package.json seen"),
    ]
    landing.run(setup="mkdir -p deps; cp package.json deps/", steps=steps).succeeded()
    assert repo.read("seen") == "left"


def test_a_file_from_setup_is_committed_if_a_task_changes_it_unless_it_is_in_its_folder(landing, repo):
    setup = (
        "test -e deps.lock || echo base > deps.lock; echo base > untouched; mkdir deps; echo base > deps/lib"
    )
    landing.run(
        setup=setup,
        steps=[do("add", "a", "echo new >> deps.lock; echo new >> deps/lib", check="grep new deps.lock")],
    ).succeeded()
    assert (landing.landed(), repo.read("deps.lock")) == ({"deps.lock"}, "base\nnew")


def test_an_edit_survives_a_failed_check_though_setup_has_since_written_the_same_file(landing, repo):
    repo.commit({"package.json": "1\n", "package-lock.json": "1\n"})
    work = do("add", "a", "echo 2 | tee -a package.json >> package-lock.json", check="test -e mended")
    agent = landing.agent("a", exited="touch mended")
    setup = "grep -q 2 package.json && echo noise >> package-lock.json; true"
    landing.run([agent], setup=setup, steps=[work]).succeeded()
    assert repo.read("package-lock.json") == "1\n2"


def test_a_manifest_that_breaks_setup_goes_back_to_the_agent(landing, repo):
    repo.commit({"package.json": "good\n"})
    agent = landing.agent("a", could="echo better > package.json")
    landing.run(
        [agent],
        setup="! grep broken package.json",
        steps=[do("add", "a", "echo broken > package.json", check="true")],
    ).succeeded()
    assert (
        repo.read("package.json") == "better" and "spec.setup exited with code 1" in landing.prompts("a")[1]
    )


def test_setup_has_its_own_env_timeout_log_and_place_in_status(landing):
    setup = {
        "run": 'echo "with $KEY"; sleep $NAP',
        "envFrom": [{"secretRef": {"name": "index"}}],
        "env": [{"name": "NAP", "value": "0"}],
        "timeout": 2,
    }
    extra = [secret("index", KEY="made-up-key")]
    run = landing.run([], setup=setup, steps=[script("look", 'echo "${KEY:-none}"')], extra=extra).succeeded()
    shown = subprocess.run([*CLAWFLOW, "logs", run.folder, "(setup)"], capture_output=True, text=True)
    assert (run.output("look"), shown.stdout) == ("none", "Setting up for look\nwith ***\n")
    assert [it["task"] for it in run.audit() if it["reason"] == "SettingUp"] == ["look"]
    setup["env"][0]["value"] = "600"
    run = landing.run([], setup=setup, steps=[script("look", "true")], extra=extra)
    assert (run.reason, "set setup.timeout" in run.message) == ("SetupFailed", True)


def test_what_a_check_leaves_is_undone_even_if_the_runner_dies_in_it(landing, flows, tmp_path):
    once = f"test -e {tmp_path}/checking || {{ touch {tmp_path}/checking; sleep 600; }}"
    work = do("work", "a", "touch work", check=f"touch report; echo checked >> README.md; {once}")
    started = flows.start(landing.spec(steps=[work]))
    eventually((tmp_path / "checking").exists)
    started.kill()
    flows.resume(started.name).succeeded()
    assert (landing.landed(), landing.repo.read("README.md")) == ({"work"}, "# Shop")
