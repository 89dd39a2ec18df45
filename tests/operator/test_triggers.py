"""Triggers, and what a GitOps tool needs of the objects that it tracks."""

import json
import time

import pytest

from tests.support.control_plane import eventually
from tests.support.flows import script
from tests.support.operator import condition, manifest

STEPS = [script("a", "true")]
TRACKING = {
    "labels": {"app.kubernetes.io/instance": "shop", "team": "payments"},
    "annotations": {"argocd.argoproj.io/tracking-id": "shop:clawflow.dev/Flow:x/y"},
}


def triggered(kubectl, flow):
    runs = kubectl.get("crun", None, f"--selector=clawflow.dev/flow={flow}")
    return {run["metadata"]["name"]: run for run in runs}


def fired(kubectl, flow, check):
    return kubectl.wait("cflow", flow, lambda it: check(it["status"]["triggers"][0]))["status"]["triggers"][0]


def test_on_change_starts_one_run_per_change_and_keeps_only_its_history(operator, kubectl):
    def change(number):
        trigger = {"name": "ship", "onChange": True, "historyLimit": 1, "inputs": {"n": number}}
        spec = {"inputs": {"n": {"type": "integer"}}, "triggers": [trigger], "steps": STEPS}
        kubectl.apply(manifest("Flow", "changing", spec))
        return operator.released(fired(kubectl, "changing", lambda it: it["generation"] == number)["lastRun"])

    first = change(1)
    marks = {key: first["metadata"][key] for key in ("labels", "annotations")}
    kubectl.apply(manifest("Run", "a-persons-copy", first["spec"], **marks))
    operator.released("a-persons-copy")
    kubectl("label", "cflow", "changing", "touched=yes")
    second = change(2)
    assert second["spec"]["inputs"] == {"n": 2}
    eventually(lambda: set(triggered(kubectl, "changing")) == {second["metadata"]["name"], "a-persons-copy"})

    kubectl("delete", "cflow", "changing", "--cascade=foreground")
    assert len(triggered(kubectl, "changing")) == 2, "deleting a Flow deletes no Run"


def test_a_schedule_fires_on_time(operator, kubectl):
    soon = time.gmtime(time.time() + 6)
    schedule = f"{soon.tm_sec} {soon.tm_min} {soon.tm_hour} * * *"
    kubectl.apply(
        manifest("Flow", "timed", {"triggers": [{"name": "t", "schedule": schedule}], "steps": STEPS})
    )
    state = fired(kubectl, "timed", lambda it: it["lastRun"])
    assert state["lastRun"] == time.strftime("timed.t-%y%m%d-%H%M%S", soon)
    assert state["nextTick"] > state["lastTick"]
    operator.wait(state["lastRun"], phase="Succeeded")


def test_of_the_ticks_missed_while_the_operator_was_down_the_last_fires_once(operator, kubectl):
    def rewind():
        """As if the operator had died years ago, or just before it noted the Run that it had made."""
        operator.kill()
        patch = [{"op": "add", "path": "/status/triggers/0/lastTick", "value": "2020-06-01T00:00:00Z"}]
        kubectl("patch", "cflow", "yearly", "--subresource=status", "--type=json", "-p", json.dumps(patch))
        operator.start()
        return fired(kubectl, "yearly", lambda it: it["lastTick"] > "2021")["lastRun"]

    kubectl.apply(
        manifest("Flow", "yearly", {"triggers": [{"name": "t", "schedule": "0 0 1 1 *"}], "steps": STEPS})
    )
    assert "lastRun" not in fired(kubectl, "yearly", lambda it: it["nextTick"])
    name = rewind()
    assert name == time.strftime("yearly.t-%y0101-000000", time.gmtime())
    run = operator.released(name)
    assert rewind() == name
    assert triggered(kubectl, "yearly") == {name: run}


def test_children_inherit_only_the_allowed_labels_so_that_no_tool_prunes_them(operator, kubectl):
    spec = {"triggers": [{"name": "ship", "onChange": True}], "steps": STEPS}
    kubectl.apply(manifest("Flow", "tracked", spec, **TRACKING))
    kubectl.apply(manifest("Run", "tracked", {"flowRef": {"name": "tracked"}}, **TRACKING))
    made = operator.finished(fired(kubectl, "tracked", lambda it: it["lastRun"])["lastRun"])
    revision = kubectl.get("controllerrevision", operator.finished("tracked")["status"]["flowRevision"])
    for child in (made, revision):
        marks = child["metadata"]["labels"] | child["metadata"].get("annotations", {})
        assert {key for key in marks if not key.startswith("clawflow.dev/")} == {"team"}


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client", "server"])
def test_applying_the_same_manifests_again_shows_no_diff_and_starts_nothing(operator, kubectl, marks, flags):
    name = f"synced{len(flags)}"
    spec = {"triggers": [{"name": "ship", "onChange": True}], "steps": [marks.step("work")]}
    manifests = [manifest("Flow", name, spec), manifest("Run", name, {"flowRef": {"name": name}})]
    kubectl.apply(*manifests, flags=flags)
    names = [name, fired(kubectl, name, lambda it: it["lastRun"])["lastRun"]]
    before = [kubectl.get("cflow", name), *map(operator.released, names)]
    assert [it["spec"] for it in before[:2]] == [it["spec"] for it in manifests], "no default was filled in"

    assert kubectl("diff", *flags, "-f", "-", stdin="\n".join(map(json.dumps, manifests))) == ""
    kubectl.apply(*manifests, flags=flags)
    operator.decide(name, "retry")  # a round trip through the operator
    assert [kubectl.get("cflow", name), *(kubectl.get("crun", it) for it in names)] == before
    assert marks.read() == ["work", "work"]


def test_an_object_that_the_operator_has_not_seen_is_in_progress_for_kstatus(operator, kubectl):
    operator.kill()
    kubectl.apply(manifest("Flow", "unseen", {"steps": STEPS}))
    assert kubectl.get("cflow", "unseen")["status"] == {"observedGeneration": -1}
    operator.start()
    seen = kubectl.wait("cflow", "unseen", lambda it: it["status"]["observedGeneration"] == 1)
    assert condition(seen, "Ready")["observedGeneration"] == 1


def test_a_schedule_holds_its_ticks_while_too_many_of_its_runs_wait(operator, kubectl):
    trigger = {"name": "t", "schedule": "* * * * * *", "maxUnfinished": 2}
    kubectl.apply(manifest("Flow", "eager", {"triggers": [trigger], "steps": [{"type": "approval"}]}))
    eventually(lambda: any(it["reason"] == "TriggerHeld" for it in operator.events("eager")))
    held_at = fired(kubectl, "eager", bool)["nextTick"]
    fired(kubectl, "eager", lambda it: it["nextTick"] > held_at)
    first, second = sorted(triggered(kubectl, "eager"))

    operator.waiting(first)
    operator.decide(first, "approve")
    third = fired(kubectl, "eager", lambda it: it["lastRun"] > second)["lastRun"]
    operator.waiting(third)
    assert set(triggered(kubectl, "eager")) == {first, second, third}
    kubectl("delete", "cflow", "eager")
