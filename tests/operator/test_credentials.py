"""The operator finds its cluster as kubectl does, and goes on working when its credentials expire."""

import json
import shutil
from urllib.parse import urlsplit

import pytest

from clawflow.controller.kube import Kube
from tests.support.control_plane import Kubectl, eventually
from tests.support.flows import script, secret
from tests.support.operator import Operator


@pytest.fixture
def kubectl(control_plane):
    """A namespace that no operator serves yet."""
    return Kubectl(control_plane.kubeconfig).in_new_namespace()


def test_the_flags_choose_the_kubeconfig_and_its_context(kubectl, tmp_path):
    config = json.loads(kubectl.kubeconfig.read_text())
    (tmp_path / "config").write_text(json.dumps(config | {"current-context": "another"}))
    flags = ("--kubeconfig", tmp_path / "config", "--context", config["current-context"])
    with Operator(kubectl, tmp_path, *flags, env={"KUBECONFIG": str(tmp_path / "absent")}) as operator:
        assert operator.run({"steps": [script("a", "true")]})["status"]["phase"] == "Succeeded"


async def test_a_call_that_is_refused_is_made_again_with_a_fresh_token(kubectl, control_plane, tmp_path):
    config = json.loads(kubectl.kubeconfig.read_text())
    config["users"][0]["user"] = {"tokenFile": "token", "as": "ada", "as-groups": ["system:masters", "staff"]}
    (tmp_path / "config").write_text(json.dumps(config))
    (tmp_path / "token").write_text("expired")
    kube = await Kube.connect(kubeconfig=tmp_path / "config")
    (tmp_path / "token").write_text(control_plane.token)
    async with kube.session:
        made = {"metadata": {"name": "it", "namespace": kubectl.namespace}, "data": {"a": "b"}}
        assert (await kube.create("configmaps", made))["data"] == {"a": "b"}
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        url = f"{kube.server}/apis/{review['apiVersion']}/selfsubjectreviews"
        async with kube.session.post(url, json=review) as response:
            user = (await response.json())["status"]["userInfo"]
    assert (user["username"], user["groups"][:2]) == ("ada", ["system:masters", "staff"])


async def test_with_no_kubeconfig_it_is_the_pods_service_account(
    kubectl, control_plane, tmp_path, monkeypatch
):
    kubectl("create", "serviceaccount", "operator")
    kubectl.grant(f"system:serviceaccount:{kubectl.namespace}:operator", "get", "serviceaccounts")
    (tmp_path / "token").write_text(kubectl("create", "token", "operator"))
    (tmp_path / "namespace").write_text(kubectl.namespace)
    shutil.copy(control_plane.pki / "api-ca.crt", tmp_path / "ca.crt")
    monkeypatch.setattr("clawflow.client.kubeconfig._SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", urlsplit(control_plane.url).hostname)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(control_plane.url).port))
    kube = await Kube.connect()
    async with kube.session:
        assert await kube.get("serviceaccounts", kubectl.namespace, "operator")


def test_a_run_under_way_gets_a_rotated_git_token(kubectl, marks, repo, git_server, tmp_path):
    kubectl.apply(secret("git", username=git_server.username, password=git_server.password))
    remote = {"url": git_server.url_of(repo), "secretRef": {"name": "git"}, "merge": "auto"}
    steps = [marks.held("first"), script("write", "echo new >new", commit="Add")]
    with Operator(kubectl, tmp_path / "operator") as operator:
        name = operator.submit({"repo": remote, "steps": steps})
        marks.wait("first")
        operator.restart()  # the next operator follows the Secret too
        git_server.password = "rotated-t0ken"
        kubectl("delete", "secret", "git")
        kubectl.apply(secret("git", username=git_server.username, token=git_server.password))
        (mounted,) = operator.directory.glob("runners/*/mounts/secrets/git")
        eventually(lambda: {it.name for it in mounted.iterdir()} == {"username", "token"})
        marks.let_go("first")
        assert operator.finished(name)["status"]["reason"] == "Merged"
