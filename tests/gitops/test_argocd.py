"""Argo CD's health and buttons, on objects that a real operator wrote a moment ago."""

import pytest
from lupa import lua51

from clawflow.local.stack import Stack
from tests.gitops.argocd import FOLDER, buttons, health, press, run_lua
from tests.support.control_plane import Kubectl
from tests.support.flows import manifest, script

APPROVAL = {"id": "gate", "type": "approval", "message": "Ship it?"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("argocd")) as stack:
        stack.wait_for_decisions()
        yield stack


@pytest.fixture
def kubectl(stack):
    return Kubectl(stack.kubeconfig).in_new_namespace()


@pytest.fixture
def argo(kubectl):
    account = "system:serviceaccount:argocd:argocd-server"
    return kubectl.grant(account, "get,create,patch", "runs.clawflow.dev,decisions.clawflow.dev")


def start(kubectl, *steps, **flow):
    kubectl.apply(manifest("Run", "it", {"flow": {"steps": list(steps), **flow}}))


def run_in(kubectl, phase, name="it"):
    return kubectl.wait("run", name, lambda run: run["status"]["phase"] == phase)


@pytest.mark.parametrize(
    "expression",
    [
        "string.len('a')",
        "('a'):len()",
        "require('string')",
        "os.date()",
        "require('os').clock()",
        "math.abs(1)",
    ],
)
def test_the_scripts_are_tested_without_what_argo_cd_lacks(expression):
    with pytest.raises(lua51.LuaError):
        run_lua(f"return {expression}", {})


def test_an_object_that_the_operator_has_not_seen_is_progressing():
    for kind in ("Run", "Flow", "Agent", "Decision"):
        unseen = {"kind": kind, "metadata": {"generation": 1}, "spec": {}}
        assert health(unseen)["status"] == "Progressing"
        assert health(unseen | {"status": {"observedGeneration": -1}})["status"] == "Progressing"


@pytest.mark.parametrize(
    ("button", "phase", "shown"), [("approve", "Succeeded", "Healthy"), ("reject", "Failed", "Degraded")]
)
def test_a_waiting_run_is_suspended_until_a_button_decides(kubectl, argo, button, phase, shown):
    start(kubectl, APPROVAL)
    run = run_in(kubectl, "Waiting")
    assert health(run) == {"status": "Suspended", "message": run["status"]["message"]}
    assert buttons(run) == {"approve", "reject", "suspend", "cancel"}
    decision = press(argo, run, button)
    run = run_in(kubectl, phase)
    assert (health(run)["status"], buttons(run)) == (shown, set())
    assert run["status"]["decisions"][0]["by"] == "system:serviceaccount:argocd:argocd-server"
    kubectl.wait("decision", decision["metadata"]["name"], lambda it: health(it)["status"] == "Healthy")


def test_no_button_stands_in_for_a_named_approver(kubectl):
    start(kubectl, APPROVAL | {"approvers": ["ada"]})
    assert buttons(run_in(kubectl, "Waiting")) == {"suspend", "cancel"}


@pytest.mark.parametrize("button", ["merge", "dismiss"])
def test_a_result_under_review_is_merged_or_dismissed(kubectl, argo, repo, button):
    start(kubectl, script("a", "echo new > file", commit="Add a file"), repo={"url": repo.url})
    run = run_in(kubectl, "Waiting")
    assert press(argo, run, button)["spec"]["commit"] == run["status"]["delivery"]["commit"]
    run_in(kubectl, "Succeeded")
    assert ("file" in repo.files()) == (button == "merge")


def test_a_run_is_suspended_resumed_and_cancelled(kubectl, argo):
    start(kubectl, {"type": "wait", "until": "False", "pollInterval": "1s", "maxWait": "1h"})
    for phase, shown, button in [
        ("Running", "Progressing", "suspend"),
        ("Suspended", "Suspended", "resume"),
        ("Running", "Progressing", "cancel"),
    ]:
        run = run_in(kubectl, phase)
        assert health(run)["status"] == shown
        press(argo, run, button)
    assert health(run_in(kubectl, "Cancelled"))["status"] == "Degraded"


@pytest.mark.parametrize("name", ["greet", "a-long-name-" * 5 + "end"])
def test_run_this_flow_makes_a_run_that_nothing_will_prune(kubectl, argo, name):
    flow = manifest(
        "Flow",
        name,
        {"inputs": {"loud": {"type": "boolean", "default": False}}, "steps": [script("a", "true")]},
    )
    flow["metadata"]["labels"] = {"app.kubernetes.io/instance": "flows"}
    kubectl.apply(flow)
    flow = kubectl.wait("flow", name, lambda it: health(it)["status"] == "Healthy")
    run = run_in(kubectl, "Succeeded", press(argo, flow, "run")["metadata"]["name"])
    assert run["metadata"].keys().isdisjoint({"labels", "ownerReferences"})


def test_an_invalid_flow_is_degraded_and_one_that_needs_input_has_no_button(kubectl):
    spec = {"inputs": {"report": {}}, "tasks": [script("a", "true", dependsOn=["a"])]}
    kubectl.apply(manifest("Flow", "broken", spec))
    flow = kubectl.wait("flow", "broken", lambda it: health(it)["status"] == "Degraded")
    assert "dependsOn" in health(flow)["message"]
    assert buttons(flow) == set()


def test_the_example_repository_is_healthy_and_its_run_waits_for_its_secrets(kubectl):
    kubectl("apply", "-f", FOLDER / "example" / "flows")
    for kind, name in (("agent", "maintainer"), ("flow", "tidy-docs")):
        kubectl.wait(kind, name, lambda it: health(it)["status"] == "Healthy")
    run = kubectl.wait("run", "tidy-docs-install-guide", lambda it: it["status"]["reason"] == "MissingSecret")
    assert health(run)["status"] == "Progressing"
