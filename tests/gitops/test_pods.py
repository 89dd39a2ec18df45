"""Pod placement on a real API server with no node. What only a kubelet writes is patched into status here."""

import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils.quantity import parse_quantity

from clawflow.api.flow import FlowSpec, Runner
from clawflow.api.notice import SENT, Notice
from clawflow.api.wire import RunBrief
from clawflow.controller.kube import Kube
from clawflow.controller.placement import Blocked, Exited, Launch, Ready, Refused, RunId
from clawflow.controller.pods import PodPlacement
from clawflow.controller.pods_pools import NotAllowed, Pool
from tests.support.flows import manifest, script
from tests.support.repos import write_files

POOL = {
    "image": "runner:1",
    "publisherImage": "operator:1",
    "allowedImages": ["team/*"],
    "resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "4Gi"}},
    "maxResources": {"memory": "16Gi"},
}
RUNNING = {"running": {}}


@pytest.fixture
async def placement(kubectl, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(kubectl.kubeconfig))
    monkeypatch.setenv("CLAWFLOW_POOLS", json.dumps({"default": POOL}))
    kubectl("label", "namespace", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    kubectl.wait("serviceaccount", "default", bool)
    kube = await Kube.connect()
    async with kube.session:
        yield PodPlacement(kube)


def launch(kubectl, resume=False, **flow):
    kubectl.apply(manifest("Run", "it", {"flowRef": {"name": "any"}}))
    run = RunId(kubectl.namespace, "it", kubectl.get("run", "it")["metadata"]["uid"])
    spec = FlowSpec.model_validate({"steps": [script("a", "true")], **flow})
    brief = RunBrief(name="it", namespace=run.namespace, uid=run.uid, flow=spec)
    return Launch(run, brief, {}, "runner-hash", "publisher-hash", resume)


def key_of(secret, key, **more):
    return {"name": key.upper(), "valueFrom": {"secretKeyRef": {"name": secret, "key": key, **more}}}


async def test_only_the_publisher_mounts_the_git_secret_and_it_never_runs_the_flows_image(kubectl, placement):
    repo = {
        "url": "https://example.com/a.git",
        "secretRef": {"name": "git"},
        "pullRequest": {"title": "$(HOME)"},
    }
    env = [key_of("model", "a", optional=True), key_of("model", "a"), key_of("model", "b", optional=True)]
    await placement.ensure(launch(kubectl, repo=repo, env=env, runner={"image": "team/tools:1"}))
    spec = kubectl.get("pods")[0]["spec"]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    containers = {each["name"]: each for each in spec["containers"] + spec["initContainers"]}
    mounted = {name: {mount["name"] for mount in each["volumeMounts"]} for name, each in containers.items()}

    def secrets(name):
        sources = [
            it for volume in mounted[name] for it in volumes[volume].get("projected", {}).get("sources", [])
        ]
        found = (source["secret"] for source in sources)
        return {(it["name"], it.get("items", [{}])[0].get("key"), it["optional"]) for it in found}

    assert secrets("runner") == {("model", "a", False), ("model", "b", True)}
    assert (secrets("publisher"), secrets("records")) == ({("git", None, False), *secrets("runner")}, set())
    assert mounted["publisher"] & mounted["runner"] == {"work"}
    assert {
        name: [
            it["subPath"] for it in each["volumeMounts"] if it["name"] == "work" and not it.get("readOnly")
        ]
        for name, each in containers.items()
    } == {"runner": ["runner"], "publisher": ["review"], "records": []}
    assert (containers["runner"]["image"], containers["publisher"]["image"]) == ("team/tools:1", "operator:1")
    assert "$$(HOME)" in containers["publisher"]["env"][0]["value"]


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        ({"state": RUNNING, "podIP": "fd00::7"}, Ready, "http://[fd00::7]:8470"),
        ({"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}, Exited, "OOMKilled, limit 4Gi"),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, Blocked, "Cannot pull image runner:1"),
        (
            {"state": RUNNING, "phase": "Failed", "reason": "Evicted", "message": "low on disk"},
            Exited,
            "low on disk",
        ),
    ],
)
async def test_what_the_kubelet_reports_is_put_in_the_runs_terms(kubectl, placement, status, kind, words):
    order = launch(kubectl)
    await placement.ensure(order)
    status = dict(status)
    runner = {"name": "runner", "image": "runner:1", "state": status.pop("state")}
    patch = json.dumps({"status": status | {"containerStatuses": [runner]}})
    kubectl("patch", "pod", order.run.child_name, "--subresource=status", "--type=merge", "-p", patch)
    found = await placement.ensure(order)
    assert isinstance(found, kind)
    assert words in repr(found)


async def test_a_quota_holds_the_run_up_and_is_named(kubectl, placement):
    kubectl("create", "quota", "none", "--hard=pods=0")
    kubectl.wait("quota", "none", lambda quota: quota["status"]["used"])
    found = await placement.ensure(launch(kubectl))
    assert (found.reason, "exceeded quota: none" in found.message) == ("PodNotStarted", True)


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        ({"resume": True}, "VolumeLost", "Apply a new Run"),
        ({"runner": {"image": "stranger:1"}}, "Invalid", "runner.image"),
        ({"runner": {"resources": {"limits": {"memory": "17Gi"}}}}, "Invalid", "at most 16Gi"),
        ({"runner": {"resources": {"limits": {"memory": 0}}}}, "Invalid", "above 0"),
        ({"runner": {"resources": {"limits": {"memory": "lots"}}}}, "Invalid", "not a quantity"),
        ({"runner": {"resources": {"limits": {"nvidia.com/gpu": 1}}}}, "Invalid", "limits.nvidia.com/gpu"),
    ],
)
async def test_a_run_that_can_have_no_runner_gets_no_pod_and_no_volume(
    kubectl, placement, fields, reason, words
):
    found = await placement.ensure(launch(kubectl, **fields))
    assert (type(found), found.reason, words in found.message) == (Refused, reason, True)
    assert kubectl.get("pods,pvc") == []


async def test_a_notifier_pod_has_the_flows_secret_and_no_volume_and_sends_the_message(
    kubectl, placement, web, tmp_path
):
    notify = [{"url": "{{env.URL}}", "message": "$(HOME): {{run.phase}}"}]
    order = launch(kubectl, env=[key_of("chat", "url")], notify=notify)
    notice = Notice(run=order.brief, about={"phase": "Failed"})
    for _ in range(2):
        assert await placement.notify(order.run, {}, notice) is None
    (pod,) = kubectl.get("pods,pvc")
    (container,), (_, mounted) = pod["spec"]["containers"], pod["spec"]["volumes"]
    assert (container["image"], mounted["projected"]["sources"][0]["secret"]["name"]) == (
        "operator:1",
        "chat",
    )

    write_files(tmp_path, {container["volumeMounts"][1]["mountPath"].lstrip("/") + "/url": web.chat_url})
    (tmp_path / "dev").mkdir()
    arguments = [it.replace("=/", f"={tmp_path}/") for it in container["command"][3:]]
    env = {it["name"]: it["value"].replace("$$", "$") for it in container["env"]}
    subprocess.run([sys.executable, *arguments], env=env, check=True)
    said = (tmp_path / container["terminationMessagePath"].lstrip("/")).read_text()
    ended = {"name": "notifier", "state": {"terminated": {"exitCode": 0, "message": said}}}
    patch = json.dumps({"status": {"phase": "Succeeded", "containerStatuses": [ended]}})
    kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--type=merge", "-p", patch)
    assert (await placement.notify(order.run, {}, notice), web.chat) == (SENT, ["$(HOME): Failed"])
    await placement.remove_notifier(order.run)
    assert kubectl.get("pods") == []


asked = st.fixed_dictionaries({}, optional={"memory": st.integers(0, 20).map("{}Gi".format)})


@given(asked, asked)
def test_a_flow_gets_what_it_asks_for_within_the_pools_maximum_or_is_refused(requests, limits):
    runner = Runner.model_validate({"resources": {"requests": requests, "limits": limits}})
    with contextlib.suppress(NotAllowed):
        given = Pool.model_validate(POOL).resources_for(runner)
        assert (given.requests | requests, given.limits | limits) == (given.requests, given.limits)
        assert (
            0
            < parse_quantity(given.requests["memory"])
            <= parse_quantity(given.limits["memory"])
            <= 16 * 2**30
        )
