"""`notify` for Runs that the operator ends, and that no runner can tell of."""

import shutil

import pytest

from tests.support.control_plane import eventually
from tests.support.flows import manifest, script, secret
from tests.support.operator import condition

STEPS = [script("a", "true")]


@pytest.fixture
def telling(kubectl, web):
    kubectl.apply(secret("chat", CHAT=web.chat_url))
    return {
        "envFrom": [{"secretRef": {"name": "chat"}}],
        "notify": [{"phases": ["Failed", "Cancelled"], "url": "{{env.CHAT}}"}],
    }


def notified(kubectl, name):
    run = kubectl.wait("crun", name, lambda it: condition(it, "Notified")["status"] != "Unknown")
    return condition(run, "Notified")


def test_a_run_with_a_bad_input_tells_once_even_if_the_operator_dies_meanwhile(
    operator, kubectl, web, telling
):
    flow = telling | {
        "inputs": {"n": {"type": "integer"}},
        "env": [{"name": "N", "value": "{{inputs.n}}"}],
        "envFrom": [*telling["envFrom"], {"secretRef": {"name": "absent"}}],
        "steps": STEPS,
    }
    kubectl.apply(manifest("Flow", "telling", flow))
    name = operator.submit("telling", inputs={"n": "one"})
    eventually(lambda: kubectl.get("crun", name)["status"].get("phase") == "Failed")
    operator.restart()
    assert notified(kubectl, name)["status"] == "True"
    assert web.chat == [f"Run {name}: Failed. {operator.wait(name)['status']['message']}"]
    eventually(lambda: not any(operator.directory.glob("notifiers/*")))


def test_a_mistake_in_an_inline_flow_is_told_of_in_the_flows_own_words(operator, kubectl, web, telling):
    telling["notify"][0]["message"] = "{{run.reason}} for {{inputs.who}} at {{env.CHAT}}"
    flow = telling | {"inputs": {"who": {}}, "tasks": [script("a", "true", dependsOn=["a"])]}
    assert notified(kubectl, operator.submit(flow, inputs={"who": "Ada"}))["status"] == "True"
    assert web.chat == ["Invalid for Ada at ***"]


def test_a_lost_volume_is_told_of_even_if_the_message_names_a_task(operator, kubectl, web, telling):
    telling["notify"][0]["message"] = "{{a.stdout}}"
    name = operator.submit(telling | {"steps": [*STEPS, {"type": "approval"}]})
    shutil.rmtree(operator.released(name)["status"]["runner"]["directory"])
    operator.decide(name, "approve")
    assert notified(kubectl, name)["status"] == "True"
    assert web.chat == [
        f"Run {name}: Failed. {operator.wait(name, reason='VolumeLost')['status']['message']}"
    ]


def test_a_message_that_cannot_be_sent_shows_in_status(operator, kubectl, web, telling):
    web.answer("/chat", status=500)
    name = operator.submit(telling | {"steps": STEPS}, cancel=True)
    verdict = notified(kubectl, name)
    assert (verdict["status"], verdict["reason"]) == ("False", "MessageFailed")
    assert "spec.notify[0]" in verdict["message"]


def test_no_notifier_repeats_a_runner_or_tells_of_a_phase_that_nobody_asked_for(operator, web, telling):
    failed = operator.released(operator.submit(telling | {"steps": [script("a", "false")]}))
    telling["notify"][0]["phases"] = ["Failed"]
    cancelled = operator.run(telling | {"steps": STEPS}, cancel=True)
    assert (condition(failed, "Notified"), condition(cancelled, "Notified"), len(web.chat)) == ({}, {}, 1)
