"""Reads a pod's status, and says in a Run's terms whether its runner is there or what holds it up."""

from clawflow.api import wire
from clawflow.api.reasons import Reason
from clawflow.controller.kube import Json
from clawflow.controller.placement import Blocked, Exited, Ready

_UNDER_WAY = ("ContainerCreating", "PodInitializing")


def whereabouts(pod: Json) -> dict[str, str]:
    node = pod["spec"].get("nodeName")
    return {"pod": pod["metadata"]["name"]} | ({"node": node} if node else {})


def diagnose(pod: Json) -> Ready | Blocked | Exited | None:
    """None: it is starting, and its status shows nothing wrong."""
    name, status, where = pod["metadata"]["name"], pod["status"], whereabouts(pod)
    conditions = {each["type"]: each for each in status.get("conditions", [])}
    holds = {kind: each["status"] == "True" for kind, each in conditions.items()}
    containers = {
        each["name"]: each
        for each in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
    }

    # Only the node controller sets one of these without the other, so nodes need not be readable.
    if holds.get("ContainersReady") and holds.get("Ready") is False and not pod["spec"].get("readinessGates"):
        message = (
            f"Node {where.get('node')} does not answer. The Run goes on once it does, or pod {name} is gone"
        )
        return Blocked(Reason.NODE_LOST, message, where)
    if "deletionTimestamp" in pod["metadata"]:
        return Blocked(Reason.PENDING, f"Pod {name} is being deleted. A new one follows", where)
    runner = containers.get("runner", {}).get("state", {})
    if status.get("phase") == "Failed" and status.get("message"):
        return Exited(f"Pod {name} was stopped ({status.get('reason', 'Failed')}): {status['message']}")
    if "terminated" in runner:
        return Exited(_death(pod, "runner", runner["terminated"]))
    if status.get("phase") in ("Failed", "Succeeded"):
        return Exited(f"Pod {name} has ended")
    if "running" in runner and (address := status.get("podIP")):
        host = f"[{address}]" if ":" in address else address
        return Ready(f"http://{host}:{wire.RUNNER_PORT}", f"http://{host}:{wire.PUBLISHER_PORT}", where)
    if holds.get("PodScheduled") is False:
        why = conditions["PodScheduled"].get("message", "").partition(" preemption:")[0]
        selector = ",".join(f"{key}={value}" for key, value in pod["spec"].get("nodeSelector", {}).items())
        return Blocked(
            Reason.UNSCHEDULABLE, f"No node{selector and f' with {selector}'} can take it: {why}", where
        )
    for container in containers.values():
        waiting = container["state"].get("waiting")
        if waiting and waiting.get("reason") not in _UNDER_WAY:
            return _stuck(pod, container, waiting)
    return None


def warned(pod: Json, event: Json, retry_after: float) -> Blocked:
    """What a Warning about a starting pod or its volume means. A missing Secret shows nowhere else."""
    message = event.get("message", "")
    missing = event.get("reason") == "FailedMount" and any(it in message for it in ("secret", "config"))
    if missing:
        message = f"{message.partition(' : ')[2] or message}. The Run starts once it is there"
    return Blocked(
        Reason.MISSING_SECRET if missing else Reason.POD_NOT_STARTED, message, whereabouts(pod), retry_after
    )


def last_words(pod: Json) -> str | None:
    """The termination message of a pod with one container, or else how it ended. None until it has."""
    status = pod["status"]
    if status.get("phase") not in ("Succeeded", "Failed"):
        return None
    ends = [each["state"].get("terminated", {}) for each in status.get("containerStatuses", [])]
    said = next((end["message"] for end in ends if end.get("message")), None)
    return said or f"Pod {pod['metadata']['name']} failed: {status.get('message', 'it gave no reason')}"


def _stuck(pod: Json, container: Json, waiting: Json) -> Blocked:
    cause, where = waiting.get("reason", ""), whereabouts(pod)
    if "Image" in cause:
        message = f"Cannot pull image {container['image']}: {waiting.get('message', cause)}"
        return Blocked(Reason.IMAGE_PULL_FAILED, message, where)
    if last := container.get("lastState", {}).get("terminated"):
        return Blocked(Reason.POD_NOT_STARTED, _death(pod, container["name"], last), where)
    message = f"Container {container['name']} cannot start: {waiting.get('message', cause)}"
    return Blocked(Reason.POD_NOT_STARTED, message, where)


def _death(pod: Json, name: str, end: Json) -> str:
    if end.get("reason") == "OOMKilled":
        spec = next(
            it
            for it in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", []))
            if it["name"] == name
        )
        limit = spec.get("resources", {}).get("limits", {}).get("memory")
        setting = "runner.resources" if name == "runner" else "the pool's publisherResources"
        return (
            f"The {name} ran out of memory (OOMKilled{f', limit {limit}' if limit else ''}). Raise {setting}"
        )
    detail = f": {end['message']}" if end.get("message") else ""
    return f"The {name} exited with code {end.get('exitCode')}{detail}"
