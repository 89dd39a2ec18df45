"""The pod and the volume of a Run, as JSON. Nothing here is secret, and all of it passes `restricted`.

The runner's container is the agents' own. What must hold against them is in the other two: the publisher
has the Git credential and writes the diff, and `records` serves logs with no Secrets at all.
"""

import secrets
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

from clawflow.api import wire
from clawflow.api.env import Mount
from clawflow.api.flow import Resources
from clawflow.api.notice import VARIABLE as NOTICE_VARIABLE
from clawflow.api.notice import Notice
from clawflow.controller.kube import Json
from clawflow.controller.naming import child_name
from clawflow.controller.placement import Launch, RunId
from clawflow.controller.pods_pools import Pool
from clawflow.publisher.client import LOOPBACK_PORT
from clawflow.publisher.config import PublisherConfig, secret_names
from clawflow.runner import records
from clawflow.runner.folder import RunFolder

LABELS = {"app.kubernetes.io/name": "clawflow", "app.kubernetes.io/component": "runner"}
_USER = 1000  # the Dockerfile's
# The volume has two parts, so that no agent can write the diff that a reviewer is shown.
_RUNNERS_PART = {"name": "work", "subPath": "runner", "mountPath": "/work"}
_PUBLISHERS_PART = {"name": "work", "subPath": "review", "mountPath": "/review"}
_FOLDER = RunFolder(Path("/work/run"), Path("/review"))
_MOUNTS = Path("/mounts")
_CREDENTIALS = Path("/credentials")
_GRACE_SECONDS = 75  # for a last push, which is tried for 60
_RECORDS_IDLE_SECONDS = 600


def reader_name(run: RunId) -> str:
    return child_name(run.name, f"{run.uid[:8]}-records")


def notifier_name(run: RunId) -> str:
    return child_name(run.name, f"{run.uid[:8]}-notify")


def volume_claim(launch: Launch, pool: Pool) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": _metadata(launch.run, launch.run.child_name, launch.labels),
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": pool.storage.class_name,
            "resources": {"requests": {"storage": pool.storage.size}},
        },
    }


def runner_pod(launch: Launch, pool: Pool) -> Json:
    """Raises NotAllowed."""
    run, flow = launch.run, launch.brief.flow
    publishing = PublisherConfig.for_run(
        launch.brief, secrets=_CREDENTIALS / "secrets", mounts=_MOUNTS, diff=_FOLDER.diff
    )
    arguments = [
        f"--dir={_FOLDER.root}",
        f"--mounts={_MOUNTS}",
        f"--port={wire.RUNNER_PORT}",
        "--allow-agents",
    ]
    if flow.agents:
        arguments.append("--agents")
    if publishing:
        arguments.append(f"--publisher=http://127.0.0.1:{LOOPBACK_PORT}")
    runner = _container(
        "runner",
        pool.image_for(flow.runner),
        ["clawflow.runner", *arguments],
        wire.RUNNER_PORT,
        {"CLAWFLOW_TOKEN_SHA256": launch.runner_token_hash, "USER": "clawflow"},
        pool.resources_for(flow.runner),
    )
    runner["volumeMounts"].append(_RUNNERS_PART)
    pod = _pod(run, run.child_name, launch.labels, pool, [runner, _records(pool)])
    _attach(pod, runner, _projections(_MOUNTS, flow.mounts()))
    if publishing:
        environment = {
            "CLAWFLOW_PUBLISHER_CONFIG": publishing.model_dump_json(),
            "CLAWFLOW_PUBLISHER_DIR": "/tmp/publisher",
            "CLAWFLOW_TOKEN_SHA256": launch.publisher_token_hash,
        }
        # Never the Flow's own image: its author must not choose the code that holds the credential.
        publisher = _container(
            "publisher",
            pool.publisher_image,
            ["clawflow.publisher"],
            wire.PUBLISHER_PORT,
            environment,
            pool.publisher_resources,
        )
        # A sidecar is restarted by itself, and is stopped only after the runner's last push.
        publisher |= {"restartPolicy": "Always", "imagePullPolicy": pool.image_pull_policy}
        pod["spec"]["initContainers"] = [publisher]
        publisher["volumeMounts"].append(_PUBLISHERS_PART)
        credentials = (Mount("secrets", name, None, False) for name in secret_names(flow))
        masked = (mount for mount in flow.mounts() if mount.kind == "secrets")
        _attach(pod, publisher, _projections(_CREDENTIALS, credentials) | _projections(_MOUNTS, masked))
    return pod


def reader_pod(run: RunId, labels: Mapping[str, str], pool: Pool) -> Json:
    """Serves the records of a Run that has no runner, until nobody has read them for a while."""
    container = _records(pool, f"--idle={_RECORDS_IDLE_SECONDS}")
    pod = _pod(run, reader_name(run), labels, pool, [container])
    _attach(pod, container, {})
    return pod


def notifier_pod(run: RunId, labels: Mapping[str, str], pool: Pool, notice: Notice) -> Json:
    """Sends one notice. It needs neither the Run's volume nor its image, since either may be what failed."""
    container = _container(
        "notifier",
        pool.publisher_image,
        ["clawflow.runner.notifier", f"--mounts={_MOUNTS}", "--outcome=/dev/termination-log"],
        None,
        {NOTICE_VARIABLE: notice.encoded()},
        pool.publisher_resources,
    )
    pod = _pod(run, notifier_name(run), labels, pool, [container])
    pod["spec"]["volumes"] = []
    _attach(pod, container, _projections(_MOUNTS, notice.run.flow.mounts()))
    return pod


def _metadata(run: RunId, name: str, labels: Mapping[str, str]) -> Json:
    return {
        "name": name,
        "namespace": run.namespace,
        "labels": {**labels, **LABELS},
        "ownerReferences": [run.owner],
    }


def _pod(run: RunId, name: str, labels: Mapping[str, str], pool: Pool, containers: list[Json]) -> Json:
    annotations = pool.pod_annotations | {"kubectl.kubernetes.io/default-container": containers[0]["name"]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(run, name, {**labels, **pool.pod_labels}) | {"annotations": annotations},
        "spec": {
            "containers": [each | {"imagePullPolicy": pool.image_pull_policy} for each in containers],
            "volumes": [{"name": "work", "persistentVolumeClaim": {"claimName": run.child_name}}],
            "restartPolicy": "Never",  # the operator replaces a runner, and says why
            "terminationGracePeriodSeconds": _GRACE_SECONDS,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "runAsGroup": _USER,
                "fsGroup": _USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "nodeSelector": pool.node_selector,
            "tolerations": pool.tolerations,
            "affinity": pool.affinity,
            "imagePullSecrets": pool.image_pull_secrets,
            "runtimeClassName": pool.runtime_class_name or None,
            "priorityClassName": pool.priority_class_name,
        },
    }


def _container(
    name: str, image: str, module: list[str], port: int | None, env: Mapping[str, str], resources: Resources
) -> Json:
    return {
        "name": name,
        "image": image,
        "command": ["tini", "--", "/opt/clawflow/bin/python", "-m", *module],
        # The kubelet would expand $(NAME) in a Flow's text.
        "env": [{"name": key, "value": value.replace("$", "$$")} for key, value in env.items()],
        "ports": [{"name": name, "containerPort": port}] if port else [],
        "resources": resources.dump(),
        "volumeMounts": [],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _records(pool: Pool, *arguments: str) -> Json:
    container = _container(
        "records",
        pool.publisher_image,
        ["clawflow.runner.records_server", f"--dir={_FOLDER.root}", f"--review={_FOLDER.review}", *arguments],
        records.PORT,
        {records.TOKEN_VARIABLE: secrets.token_hex(16)},  # for whoever may read the pod, and no other pod
        Resources(requests={"cpu": "10m", "memory": "32Mi"}, limits={"memory": "512Mi"}),
    )
    container["volumeMounts"] += [part | {"readOnly": True} for part in (_RUNNERS_PART, _PUBLISHERS_PART)]
    return container


def _projections(root: Path, mounts: Iterable[Mount]) -> dict[str, Json]:
    """Volumes by their paths. Of each Secret or ConfigMap they hold only the keys that are needed."""
    volumes: dict[str, Json] = {}
    ordered = sorted(mounts, key=lambda mount: (mount.kind, mount.name, not mount.optional))
    for (kind, name), uses in groupby(ordered, key=lambda mount: (mount.kind, mount.name)):
        optional = {use.key: use.optional for use in uses}  # a required use comes last, and wins
        sources = [
            {
                "secret" if kind == "secrets" else "configMap": {"name": name, "optional": may_be_missing}
                | ({"items": [{"key": key, "path": key}]} if key else {})
            }
            for key, may_be_missing in optional.items()
        ]
        volumes[str(root / kind / name)] = {"projected": {"sources": sources, "defaultMode": 0o440}}
    return volumes


def _attach(pod: Json, container: Json, volumes: Mapping[str, Json]) -> None:
    """Give a container these, and a /tmp of its own."""
    for number, (path, source) in enumerate({"/tmp": {"emptyDir": {}}, **volumes}.items()):
        volume = f"{container['name']}-{number}"
        pod["spec"]["volumes"].append({"name": volume} | source)
        container["volumeMounts"].append({"name": volume, "mountPath": path})
