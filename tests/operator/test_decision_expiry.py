"""Decisions go with their Runs."""

import json

from tests.support.control_plane import eventually
from tests.support.flows import manifest

GATED = {"steps": [{"type": "approval"}]}


def age(kubectl, name):
    patch = [
        {"op": "add", "path": "/status/conditions/0/lastTransitionTime", "value": "2020-01-01T00:00:00Z"}
    ]
    kubectl("patch", "cdecision", name, "--subresource=status", "--type=json", "-p", json.dumps(patch))


def existing(kubectl, *names):
    return {it["metadata"]["name"] for it in kubectl.get("cdecision")} & set(names)


def test_decisions_last_as_long_as_their_run_and_those_from_git_longer(operator, kubectl):
    name = operator.submit(GATED)
    operator.waiting(name)
    tracking = {"argocd.argoproj.io/tracking-id": "shop:clawflow.dev/Decision:x/from-git"}
    kubectl.apply(manifest("Decision", "from-git", {"run": name, "action": "merge"}, annotations=tracking))
    operator.verdict("from-git")
    assert operator.decide(name, "merge", "refused")["status"] == "False"
    assert operator.decide(name, "approve", "accepted")["status"] == "True"
    names = {"from-git", "refused", "accepted"}
    for each in names:
        age(kubectl, each)
    operator.restart()
    operator.released(name)
    assert existing(kubectl, *names) == names

    kubectl("delete", "crun", name)
    eventually(lambda: existing(kubectl, *names) == {"from-git"})


def test_a_later_run_of_the_same_name_does_not_keep_an_earlier_ones_decisions(operator, kubectl):
    name = operator.submit(GATED)
    operator.waiting(name)
    operator.decide(name, "approve", "earlier")
    operator.released(name)
    operator.kill()
    kubectl("patch", "crun", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    kubectl("delete", "crun", name)
    operator.submit(GATED, name)
    operator.start()
    eventually(lambda: not existing(kubectl, "earlier"))


def test_a_decision_for_a_run_that_never_existed_is_deleted_in_time(operator, kubectl):
    for name in ("old-stray", "new-stray"):
        assert operator.decide("never-was", "approve", name)["reason"] == "RunNotFound"
    age(kubectl, "old-stray")
    eventually(lambda: existing(kubectl, "old-stray", "new-stray") == {"new-stray"})
