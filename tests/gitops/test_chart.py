"""The chart and the Kustomize base, installed on a real API server that has no node."""

import json
import subprocess

import pytest
import yaml
from pydantic import TypeAdapter

from clawflow import toolchain
from clawflow.controller.pods_pools import Pool
from clawflow.local.control_plane import ControlPlane
from deploy import generate
from tests.support.control_plane import Kubectl, eventually

IMAGES = {
    "image": {"repository": "example.com/operator"},
    "runnerImage": {"repository": "example.com/runner"},
}
OPERATOR = "system:serviceaccount:clawflow-system:clawflow"


def helm(*arguments, values=None, env=None):
    argv = [toolchain.program("helm"), *arguments, "--values=-"]
    return subprocess.run(
        argv, input=json.dumps(IMAGES | (values or {})), env=env, capture_output=True, text=True
    )


def rendered(**values):
    done = helm("template", "clawflow", generate.CHART, values=values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)))


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("chart")) as plane:
        admin = Kubectl(plane.kubeconfig).in_new_namespace("clawflow-system")
        admin("label", "namespace", admin.namespace, "pod-security.kubernetes.io/warn=restricted")
        done = helm("install", "clawflow", generate.CHART, env=admin.env)
        assert (done.returncode, done.stderr) == (0, "")
        yield admin


def may(kubectl, *requests):
    return {it for it in requests if kubectl.run("auth", "can-i", *it.split()).stdout.strip() == "yes"}


def test_the_generated_files_are_current():
    stale = [path.name for path, text in generate.files() if path.read_text() != text]
    assert stale == [], "Run `make generate`"


def test_the_operator_can_read_no_secret_but_its_own_key(admin):
    team = admin.in_new_namespace().as_user(OPERATOR)
    asked = ("get secrets", "list secrets", "get configmaps", "create pods --subresource=exec", "patch flows")
    needed = {"create pods", "delete decisions"}
    assert may(team, *needed, "create decisions", *asked) == needed
    own = ("get secrets/clawflow-operator-key", "get secrets/other", "list secrets")
    assert may(admin.as_user(OPERATOR), *own) == {own[0]}


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("clawflow-viewer", set()),
        ("clawflow-runner", {"create runs"}),
        ("clawflow-approver", {"create decisions"}),
        ("clawflow-author", {"create runs", "create flows", "create pods"}),
        ("view", set()),
        ("edit", {"create runs", "create flows", "create pods"}),
    ],
)
def test_each_role_grants_its_own_part_and_no_other(admin, role, allowed):
    team = admin.in_new_namespace()
    team("create", "rolebinding", "ada", f"--clusterrole={role}", "--user=ada")
    eventually(lambda: may(team.as_user("ada"), "list runs"))
    asked = (
        "create runs",
        "create flows",
        "create pods",
        "create decisions",
        "patch runs --subresource=status",
    )
    assert may(team.as_user("ada"), *asked) == allowed


def test_a_one_namespace_release_has_no_rights_elsewhere_and_leaves_the_crds(admin):
    home, team = admin.in_new_namespace(), admin.in_new_namespace()
    values = {"watchNamespace": team.namespace, "crds": {"install": False}}
    done = helm("install", "clawflow", generate.CHART, values=values, env=home.env)
    assert done.returncode == 0, done.stderr
    operator = f"system:serviceaccount:{home.namespace}:clawflow"
    assert may(team.as_user(operator), "create pods", "list runs -A") == {"create pods"}
    assert may(admin.as_user(operator), "create pods", "list runs", "create networkpolicies") == set()
    assert may(team.as_user(operator), "create networkpolicies") == {"create networkpolicies"}
    binding = admin.get("validatingadmissionpolicybinding", f"clawflow-authors-{team.namespace}")["spec"]
    assert admin.get("validatingadmissionpolicy", binding["policyName"])
    assert team.namespace in json.dumps(binding["matchResources"])


def test_crds_are_upgraded_with_the_chart_and_kept_when_it_goes(admin):
    for crd in admin.get("crds"):
        annotations = crd["metadata"]["annotations"]
        assert annotations["meta.helm.sh/release-name"] == "clawflow"
        assert annotations["helm.sh/resource-policy"] == "keep"
    assert len(admin.get("crds")) == 4


def test_the_kustomize_base_is_accepted_and_takes_an_overlay(control_plane, tmp_path):
    admin = Kubectl(control_plane.kubeconfig).in_new_namespace("clawflow-system")
    (tmp_path / "base").symlink_to(generate.ROOT / "deploy" / "kustomize")
    overlay = {"resources": ["base"], "images": [{"name": "clawflow", "newName": "example.com/operator"}]}
    mine = {"name": "clawflow-pools", "namespace": "clawflow-system", "behavior": "replace"}
    overlay["configMapGenerator"] = [mine | {"files": ["pools.json"]}]
    edited = (tmp_path / "base" / "pools.json").read_text().replace("clawflow-runner", "example.com/runner")
    (tmp_path / "pools.json").write_text(edited)
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    applied = json.loads(admin("apply", "-k", tmp_path, "--dry-run=server", "-o", "json"))["items"]
    [container] = of_kind(applied, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    [pools] = of_kind(applied, "ConfigMap")
    assert container["image"] == "example.com/operator:0.1.0"
    assert container["env"][-1]["valueFrom"]["configMapKeyRef"]["name"] == pools["metadata"]["name"]
    assert (
        Pool.model_validate(json.loads(pools["data"]["pools.json"])["default"]).image
        == "example.com/runner:0.1.0"
    )
    assert len(of_kind(applied, "CustomResourceDefinition")) == 4


def test_a_pool_takes_the_defaults_that_it_does_not_set():
    gpu = {"nodeSelector": {"gpu": "yes"}, "maxRuns": 2, "retainFor": 0, "namespaces": ["ml"]}
    objects = rendered(pools={"gpu": gpu}, serviceMonitor={"enabled": True, "labels": {"release": "prom"}})
    [container] = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"]
    pools = TypeAdapter(dict[str, Pool]).validate_json(container["env"][-1]["value"])
    assert (pools["gpu"].max_runs, pools["gpu"].retain_for, pools["default"].max_runs) == (2, 0, 20)
    assert (pools["gpu"].image, pools["gpu"].storage.size) == ("example.com/runner:0.1.0", "10Gi")
    assert of_kind(objects, "ServiceMonitor")[0]["metadata"]["labels"]["release"] == "prom"


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"pools": {"gpu": {"maxRun": 2}}}, "maxRun"),
        ({"poolDefaults": {"retainFor": "a week"}}, "retainFor"),
        ({"runnerImage": {}}, "runnerImage.repository"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    done = helm("template", "clawflow", generate.CHART, values=values)
    assert done.returncode != 0
    assert named in done.stderr
