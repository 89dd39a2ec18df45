"""Whole Runs with a repository, through `clawflow run`, clawteam and tmux."""

from tests.support.control_plane import eventually
from tests.support.flows import script, secret, shell_agent
from tests.support.repos import Repo


def turn(id_, agent, prompt, *after, **fields):
    return {"id": id_, "type": "agent", "agent": agent, "prompt": prompt, "dependsOn": list(after), **fields}


def flow(repo, tasks, agents="", **fields):
    return {"repo": repo, "agents": [shell_agent(name) for name in agents], "tasks": tasks, **fields}


def test_agents_and_scripts_build_on_each_other_and_the_result_is_merged(flows, repo, git_server):
    tasks = [
        turn("left", "a", "test -f built && echo l > left"),
        turn("right", "b", "echo r > right"),
        turn("join", "c", "cat left right > both", "left", "right"),
        script("count", "wc -l < both > count", dependsOn=["join"], commit="Count the lines"),
        turn("advise", "lead", "test -f count && echo n > notes", "count"),
    ]
    remote = {"url": git_server.url_of(repo), "secretRef": {"name": "git"}, "merge": "auto"}
    spec = flow(remote, tasks, "abc", setup="touch built")
    spec["agents"].append(shell_agent("lead", merge="never"))
    credential = secret("git", username=git_server.username, password=git_server.password)
    run = flows.run(spec, extra=[credential]).succeeded()

    delivery = run.status["delivery"]
    assert (delivery["state"], delivery["mergedCommit"]) == ("Merged", repo.head())
    assert (repo.files(), repo.read("count")) == (["README.md", "both", "count", "left", "right"], "2")
    assert {work["name"]: sorted(work.get("needs", [])) for work in delivery["agents"]} == {
        "a": [],
        "b": [],
        "c": ["a", "b"],
    }
    assert repo.read("notes", repo.run_branch("agents/lead")) == "n"
    assert "+++ b/both" in (run.folder / "result.diff").read_text()


def test_by_default_nothing_lands_until_a_decision_even_if_the_target_moves(flows, repo):
    waiting = flows.run(flow({"url": repo.url}, [script("edit", "echo 1 > a", commit="Add a")]))
    assert (waiting.phase, waiting.reason, repo.files()) == ("Waiting", "AwaitingReview", ["README.md"])
    repo.commit({"colleague": "1"})
    repo.commit({"unreviewed": "1"}, branch=repo.run_branch())
    flows.resume(waiting.name, "--decide", "merge").succeeded()
    assert repo.files() == ["README.md", "a", "colleague"]


def test_a_failed_run_pushes_its_work_and_merges_none(flows, repo):
    tasks = [turn("good", "a", "echo 1 > good"), turn("bad", "a", "echo 1 > half; exit 1", "good")]
    run = flows.run(flow({"url": repo.url, "merge": "auto"}, tasks, "a"))
    assert (run.phase, repo.files()) == ("Failed", ["README.md"])
    assert repo.files(repo.run_branch()) == ["README.md", "good"]
    assert repo.files(repo.run_branch("failed/bad")) == ["README.md", "good", "half"]


def test_a_task_that_may_fail_leaves_nothing_in_the_result(flows, repo):
    tasks = [
        turn("try", "a", "echo 1 > half; exit 1", onError="continue"),
        turn("next", "a", "echo 1 > whole", "try"),
    ]
    flows.run(flow({"url": repo.url, "merge": "never"}, tasks, "a")).succeeded()
    assert (repo.files(repo.run_branch()), repo.files()) == (["README.md", "whole"], ["README.md"])


def test_an_agent_is_asked_to_resolve_a_conflict_and_without_one_the_files_are_named(flows, repo):
    tasks = [turn("one", "a", "echo 1 > f"), turn("two", "b", "echo 2 > f")]
    remote = {"url": repo.url, "merge": "auto"}
    run = flows.run(flow(remote, tasks, "ab", checkAttempts=1))
    assert (run.phase, run.reason) == ("Failed", "MergeConflict") and "conflict in f" in run.message

    spec = flow(remote, [*tasks, turn("join", "c", "Go on.", "one", "two")], "ab")
    spec["agents"].append(shell_agent("c", "if grep -qi conflict; then echo both > f; fi"))
    flows.run(spec).succeeded()
    assert repo.read("f") == "both"


def test_parallel_rounds_join_as_one_agents_work(flows, tmp_path):
    repo = Repo(tmp_path / "shop", bare=False)
    write = {"id": "write", "type": "agent", "agent": "a", "prompt": "echo 1 > {{item}}"}
    loop = {"id": "each", "type": "loop", "foreach": ["x", "y", "z"], "parallelism": 3, "do": [write]}
    run = flows.run(flow({"url": repo.url, "merge": "auto"}, [loop], "a")).succeeded()
    assert [work["name"] for work in run.status["delivery"]["agents"]] == ["a"]
    assert sorted(path.name for path in repo.path.iterdir()) == [".git", "README.md", "x", "y", "z"]


def test_a_run_that_changes_nothing_does_not_wait(flows, repo):
    run = flows.run(flow({"url": repo.url}, [script("look", "cat README.md > copy")])).succeeded()
    assert (run.reason, repo.branches()) == ("NoChanges", ["main"])


def test_an_unreachable_repository_is_named(flows, tmp_path):
    run = flows.run(flow({"url": f"{tmp_path}/nope"}, [turn("one", "a", "true")], "a"))
    assert (run.phase, run.reason) == ("Failed", "RepoUnreachable")
    assert f"repo.url: cannot use {tmp_path}/nope" in run.message


def test_a_protected_target_leaves_the_work_pushed_and_says_why(flows, repo):
    repo.protect()
    run = flows.run(flow({"url": repo.url, "merge": "auto"}, [script("edit", "echo 1 > a", commit="Add a")]))
    assert run.phase != "Succeeded" and "Protected branch update failed" in run.message
    assert (repo.files(), repo.files(repo.run_branch())) == (["README.md"], ["README.md", "a"])


def test_a_run_that_is_killed_as_it_opens_its_pull_request_opens_no_second(flows, repo, forge):
    settings = {"forge": "github", "title": "Add {{inputs.file}}", "labels": ["bot"]}
    remote = {"url": forge.url_of(repo), "secretRef": {"name": "git"}, "merge": "pullRequest"}
    spec = flow(remote | {"pullRequest": settings}, [script("edit", "echo 1 > a", commit="Add a")])
    spec["inputs"] = {"file": {"type": "string", "default": "a"}}
    file = flows.write(spec, extra=[secret("git", token=forge.password)])
    started = flows.launch(file)
    forge.after_call = lambda number: number == 2 and started.process.kill()
    assert started.process.wait(120) == -9 and len(forge.pulls) == 1

    run = flows.resume(started.name, file).succeeded()
    (pull,) = forge.pulls
    assert run.status["delivery"]["pullRequest"]["url"] == pull["url"]
    assert (pull["title"], pull["labels"], repo.files()) == ("Add a", ["bot"], ["README.md"])


def test_an_agent_remembers_in_its_second_run(flows, repo, tmp_path):
    home = Repo(tmp_path / "home.git", {})
    task = turn("note", "a", 'echo run >> "$CLAWFLOW_AGENT_HOME/MEMORY.md"')
    spec = {"repo": {"url": repo.url}, "agents": [shell_agent("a", home={"url": home.url})], "tasks": [task]}
    for _ in range(2):
        assert flows.run(spec).succeeded().reason == "NoChanges"
    assert home.read("MEMORY.md").split() == ["run", "run"]


def test_work_that_a_person_rejects_does_not_ride_on_the_agents_other_task(flows, repo):
    tasks = [
        turn("risky", "a", "echo 1 > risky", approval=True, onError="continue"),
        script("pause", "true"),
        turn("safe", "a", "echo 1 > safe", "pause"),
    ]
    waiting = flows.run(flow({"url": repo.url, "merge": "auto"}, tasks, "a"))
    flows.resume(waiting.name, "--decide", "reject").succeeded()
    assert repo.files() == ["README.md", "safe"]
    assert "risky" in repo.files(repo.run_branch("held/risky"))


def test_a_turn_that_is_killed_goes_on_with_its_files(flows, repo, tmp_path):
    mark = tmp_path / "interrupted"
    agent = shell_agent(
        "a", f"if [ -e {mark} ]; then cp first second; else echo 1 > first; touch {mark}; sleep 600; fi"
    )
    started = flows.start(
        {"repo": {"url": repo.url, "merge": "auto"}, "agents": [agent], "tasks": [turn("work", "a", "Go.")]}
    )
    eventually(mark.exists)
    started.kill()
    flows.resume(started.name).succeeded()
    assert repo.files() == ["README.md", "first", "second"]


def test_a_run_that_is_stopped_in_mid_turn_pushes_the_unfinished_work(flows, repo, tmp_path):
    mark = tmp_path / "at-work"
    started = flows.start(
        flow({"url": repo.url}, [turn("work", "a", f"echo 1 > half; touch {mark}; sleep 600")], "a")
    )
    eventually(mark.exists)
    started.process.terminate()
    started.wait()
    assert repo.files(repo.run_branch("failed/work")) == ["README.md", "half"]


def test_feedback_that_undoes_merged_work_is_merged_too_and_one_that_changes_nothing_is_not(flows, repo):
    spec = flow({"url": repo.url, "merge": "auto"}, [turn("work", "a", "Go.")], feedback={"window": "1h"})
    spec["agents"] = [shell_agent("a", "case $(cat) in *Undo*) rm new;; *Fine*) ;; *) touch new;; esac")]
    name = flows.run(spec).name
    merged = repo.head()
    same = flows.resume(name, "--decide", "feedback", "--comment", "Fine.")
    assert (same.phase, same.status["delivery"]["state"], repo.head()) == ("Waiting", "Merged", merged)
    undone = flows.resume(name, "--decide", "feedback", "--comment", "Undo it.")
    assert (undone.status["delivery"]["state"], repo.files()) == ("Merged", ["README.md"])
    assert "deleted file" in (undone.folder / "result.diff").read_text()


def test_after_feedback_whose_commits_cancel_out_status_and_the_diff_name_one_commit(flows, repo):
    spec = flow({"url": repo.url, "merge": "auto"}, [turn("work", "a", "Go.")], feedback={"window": "1h"})
    spec["agents"] = [shell_agent("a", "test -e new && git commit -qm Nothing --allow-empty; touch new")]
    name = flows.run(spec).name
    merged = repo.head()
    run = flows.resume(name, "--decide", "feedback", "--comment", "Look again.")
    delivery = run.status["delivery"]
    assert (run.phase, delivery["state"], delivery["mergedCommit"]) == ("Waiting", "Merged", merged)
    assert (run.folder / "result.diff").read_text().split()[1] == delivery["commit"]


def test_feedback_updates_the_pull_request(flows, repo, forge):
    remote = {"url": forge.url_of(repo), "secretRef": {"name": "git"}, "merge": "pullRequest"}
    spec = flow(
        remote | {"pullRequest": {"forge": "gitlab"}}, [turn("work", "a", "Go.")], feedback={"window": "1h"}
    )
    spec["agents"] = [shell_agent("a", "echo round >> log")]
    file = flows.write(spec, extra=[secret("git", token=forge.password)])
    name = flows.launch(file).wait().name
    assert flows.resume(name, file, "--decide", "feedback", "--comment", "Again.").phase == "Waiting"
    (pull,) = forge.pulls
    assert repo.read("log", pull["head"]).split() == ["round", "round"]
