"""Delivery as a cluster's users see it: a real API server and operator, Runs and Decisions."""

import os
import signal

from tests.support.flows import manifest, script, secret, shell_agent


def adding(name, repo):
    return {"repo": repo, "steps": [script("edit", f"echo 1 > {name}", commit=f"Add {name}")]}


def test_two_reviewed_runs_that_are_merged_at_once_both_land(shared_operator, repo):
    operator = shared_operator
    names = [operator.submit(adding(name, {"url": repo.url})) for name in "ab"]
    reviewed = [operator.waiting(name)["status"]["delivery"] for name in names]
    assert repo.files() == ["README.md"]
    repo.commit({"colleague": "1"})
    repo.commit({"unreviewed": "1"}, branch=reviewed[0]["branch"])
    operator.kubectl.apply(*(manifest("Decision", name, {"run": name, "action": "merge"}) for name in names))
    assert [operator.finished(name)["status"]["reason"] for name in names] == ["Merged", "Merged"]
    assert repo.files() == ["README.md", "a", "b", "colleague"]
    assert all(repo.contains(delivery["commit"]) for delivery in reviewed)


def test_a_merge_that_is_refused_names_the_cause_and_can_be_tried_again(shared_operator, repo):
    operator = shared_operator
    repo.protect()
    name = operator.submit(adding("a", {"url": repo.url, "merge": "auto"}))
    status = operator.finished(name)["status"]
    assert status["reason"] == "PushRejected" and "Protected branch update failed" in status["message"]
    assert repo.files(status["delivery"]["branch"]) == ["README.md", "a"]
    repo.hook("update", "true")
    operator.decide(name, "retry")
    operator.wait(name, reason="Merged")
    assert repo.files() == ["README.md", "a"]


def test_a_decision_picks_agents_whose_work_stands_alone(shared_operator, repo):
    operator = shared_operator
    tasks = [
        {"id": name, "type": "agent", "agent": name, "prompt": f"echo 1 > {name}", "dependsOn": after}
        for name, after in {"a": [], "b": ["a"], "c": []}.items()
    ]
    name = operator.submit(
        {"repo": {"url": repo.url}, "agents": list(map(shell_agent, "abc")), "tasks": tasks}
    )
    operator.waiting(name)
    assert operator.decide(name, "merge", agents=["b"])["reason"] == "DependsOnUnmerged"
    operator.decide(name, "merge", agents=["a", "c"])
    assert operator.finished(name)["status"]["reason"] == "Merged"
    assert repo.files() == ["README.md", "a", "c"]


def test_a_runner_that_dies_as_it_opens_a_pull_request_opens_no_second(shared_operator, repo, forge):
    operator = shared_operator
    operator.kubectl.apply(secret("forge", token=forge.password))

    def kill_the_runner(call):
        if call == 2:
            os.kill(operator.runner_pid(operator.kubectl.get("crun", "proposing")), signal.SIGKILL)

    forge.after_call = kill_the_runner
    remote = {"url": forge.url_of(repo), "secretRef": {"name": "forge"}, "merge": "pullRequest"}
    run = operator.run(
        adding("a", remote | {"pullRequest": {"forge": "github", "labels": ["bot"]}}), "proposing"
    )
    (pull,) = forge.pulls
    assert (run["status"]["delivery"]["pullRequest"]["url"], pull["labels"]) == (pull["url"], ["bot"])
    assert [method for method, _ in forge.calls if method != "GET"] == ["POST", "PATCH", "POST"]
