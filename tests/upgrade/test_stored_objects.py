"""Flows, inline Runs and pinned Flows that version 8ab1427 stored in the API server still open."""

import json

import httpx
import pytest

from clawflow.api.migration import flow_of_revision, migrate_flow
from clawflow.api.validation import parse_flow
from clawflow.api.wire import Begin, Orders, Publish, RunBrief
from clawflow.client.cluster import connect
from clawflow.controller.link import encode
from clawflow.controller.naming import child_name
from tests.support.dashboard import running_dashboard
from tests.support.flows import manifest, script
from tests.support.operator import condition

MESSAGE = {"id": "tell", "type": "message", "url": "json://127.0.0.1/", "message": "Hello"}
COLLECT = {"id": "collect", "type": "waitSubagents"}
LOOKALIKE = {"id": "keep", "type": "set", "var": "data", "value": {"type": "message", "direct": True}}


def flow_with(*untaken):
    gate = {"id": "gate", "type": "condition", "if": False, "then": list(untaken)}
    return {"steps": [LOOKALIKE, {"id": "once", "type": "loop", "times": 1, "do": [gate]}]}


STORED = flow_with(MESSAGE | {"direct": False}, COLLECT | {"cleanup": "completed"})
MIGRATED = flow_with(MESSAGE, COLLECT | {"cleanup": "keep"})


def test_a_file_with_a_removed_setting_is_told_what_to_write(flows):
    said = flows.refusal(STORED)
    assert "then[0].direct: was removed, because a message is always sent as it is; delete this field" in said
    assert "then[1].cleanup: `completed` was removed; write `cleanup: keep`, which does the same" in said


@pytest.mark.parametrize("spec", [None, [], {"steps": 3}, {"tasks": [3, None, {"type": [], "do": "x"}]}])
def test_a_malformed_spec_is_left_for_validation(spec):
    assert migrate_flow(spec) == spec


async def test_a_stored_flow_and_an_inline_run_with_removed_settings_open_and_run(shared_operator):
    operator, kubectl = shared_operator, shared_operator.kubectl
    kubectl.apply(manifest("Flow", "stored", STORED))
    kubectl.wait("cflow", "stored", lambda flow: condition(flow, "Ready")["status"] == "True")
    runs = [operator.run("stored"), operator.run(STORED)]
    assert [run["status"]["phase"] for run in runs] == ["Succeeded"] * 2
    async with connect(kubeconfig=kubectl.kubeconfig) as cluster:
        assert (await cluster.flow("stored")).dump() == MIGRATED
        for run in (*runs, runs[1] | {"status": {}}):
            assert (await cluster.pinned_flow(run)).dump() == MIGRATED
    with running_dashboard(kubectl.kubeconfig) as dashboard:
        url = f"{dashboard.origin}/api/{kubectl.namespace}/flows/stored"
        response = httpx.get(url, headers={"Authorization": f"Bearer {dashboard.token}"}, trust_env=False)
        assert response.json()["spec"] == MIGRATED


async def test_a_flow_pinned_without_a_branch_keeps_main_only_if_it_is_from_format_1(operator, kubectl, repo):
    repo.git("branch", "trunk", "main")
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    steps = [*STORED["steps"], script("write", "touch new", commit="Write")]
    flow = {"repo": {"url": repo.url, "merge": "auto"}, "steps": steps}
    operator.stop()
    uid = kubectl.get("crun", operator.submit(flow, "old"))["metadata"]["uid"]
    revision = {"apiVersion": "apps/v1", "kind": "ControllerRevision", "revision": 1}
    metadata = {"name": child_name("old", uid[:8])}
    kubectl.apply(revision | {"metadata": metadata, "data": {"flow": json.dumps(flow)}})
    operator.start()

    old = operator.finished("old")
    assert (repo.files("main"), repo.files("trunk")) == (["README.md", "new"], ["README.md"])
    new = operator.run(flow, "new")
    async with connect(kubeconfig=kubectl.kubeconfig) as cluster:
        assert [(await cluster.pinned_flow(run)).repo.branch for run in (old, new)] == ["main", None]
    [journal] = operator.directory.glob("runs/*/new-*/journal.jsonl")
    begun = json.loads(journal.read_text().splitlines()[0])
    assert (begun["format"], begun["run"]["flow"]["repo"]) == (2, flow["repo"])


@pytest.mark.parametrize(("given", "sent"), [({}, "main"), ({"branch": "next"}, "next")])
def test_a_runner_from_before_the_upgrade_is_sent_only_fields_that_it_knows(given, sent):
    pinned = STORED | {"repo": {"url": "/shop.git", **given}, "setup": "make", "variables": {"v": None}}
    flow = parse_flow(flow_of_revision({"data": {"flow": json.dumps(pinned)}}))
    begin = Begin(run=RunBrief(name="old", namespace="default", uid="1", flow=flow))
    expected = MIGRATED | {
        "repo": {"url": "/shop.git", "branch": sent},
        "setup": "make",
        "variables": {"v": None},
    }
    assert json.loads(encode(Orders(begin=begin)))["begin"]["run"]["flow"] == expected


def test_a_publisher_from_before_the_upgrade_is_sent_only_fields_that_it_knows():
    order = json.loads(encode(Publish(id="1", mode="merge", commit="a" * 40, base="b" * 40)))
    assert order.keys() <= {"id", "mode", "commit", "base", "only", "title", "body"}
