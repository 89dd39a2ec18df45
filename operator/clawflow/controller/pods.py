"""Places each Run's runner in a pod, on a volume that outlives it.

A pod has one name for the life of its Run, so the API server itself rules out a second runner until the
first is gone. No pod is ever force-deleted: its processes might still be writing to the volume.
"""

import asyncio
import json
import os
import time
from collections.abc import Mapping

from pydantic import TypeAdapter

from clawflow.api.base import seconds_of
from clawflow.api.notice import Notice
from clawflow.api.reasons import Reason
from clawflow.controller import pods_manifests
from clawflow.controller.kube import ApiError, Json, Kube
from clawflow.controller.placement import Blocked, Exited, Launch, Ready, Refused, RunId
from clawflow.controller.pods_diagnosis import diagnose, last_words, warned, whereabouts
from clawflow.controller.pods_network import confine
from clawflow.controller.pods_pools import NotAllowed, Pool

_CLAIMS = "persistentvolumeclaims"
_USUAL_START_SECONDS = 3.0


class PodPlacement:
    watched = ("pods", _CLAIMS)
    volume_goes_with_run = True

    def __init__(self, kube: Kube) -> None:
        if "CLAWFLOW_POOLS" not in os.environ:
            raise ValueError(
                "CLAWFLOW_POOLS is not set. In a cluster, install the chart, which sets it. "
                "To run on this machine, use `clawflow operator --local DIR`."
            )
        self._kube = kube
        self._pools = TypeAdapter(dict[str, Pool]).validate_json(os.environ["CLAWFLOW_POOLS"])
        self._network: Json | None = json.loads(os.environ.get("CLAWFLOW_NETWORK_POLICY", "null"))

    def pool(self, name: str) -> Pool | None:
        return self._pools.get(name)

    def locate(self, run: RunId) -> Mapping[str, str]:
        return {}  # every operator finds a pod and a volume by their name

    async def ensure(self, launch: Launch) -> Ready | Blocked | Exited | Refused:
        run = launch.run
        pod, claim = await asyncio.gather(self._get("pods", run), self._get(_CLAIMS, run))
        state = diagnose(pod) if pod else None
        if isinstance(state, Ready | Exited):
            return state
        # Its runner may still be pushing work, even from a volume that is on its way out.
        if pod and state and (state.reason == Reason.NODE_LOST or "deletionTimestamp" in pod["metadata"]):
            return state
        if launch.resume and not _usable(claim):
            message = (
                f"Volume {run.child_name} is gone, and with it the journal. Apply a new Run to start over"
            )
            return Refused(Reason.VOLUME_LOST, message)
        if not (pod and claim):
            return await self._create(launch, pod, claim)
        return state or await self._starting(pod, claim)

    async def find(self, run: RunId) -> Ready | None:
        pod = await self._get("pods", run)
        state = pod and diagnose(pod)
        return state if isinstance(state, Ready) else None

    async def release(self, run: RunId) -> bool:
        return not await self._kube.delete("pods", run.namespace, run.child_name)

    async def discard(self, run: RunId) -> None:
        await self._close_records(run)
        await self._kube.delete(_CLAIMS, run.namespace, run.child_name)

    async def serve_records(self, run: RunId, pool: str, labels: Mapping[str, str], wanted: bool) -> None:
        reader = await self._kube.get("pods", run.namespace, pods_manifests.reader_name(run))
        if reader and reader["status"].get("phase") in ("Succeeded", "Failed"):
            await self._close_records(run)  # a pod that has ended goes at once
        if wanted and (settings := self.pool(pool)) and _usable(await self._get(_CLAIMS, run)):
            await self._create_pod(pods_manifests.reader_pod(run, labels, settings))

    async def notify(self, run: RunId, labels: Mapping[str, str], notice: Notice) -> str | None:
        if pod := await self._kube.get("pods", run.namespace, pods_manifests.notifier_name(run)):
            return last_words(pod)
        pool = self._pools[notice.run.flow.pool]
        await self._create_pod(pods_manifests.notifier_pod(run, labels, pool, notice))
        return None

    async def remove_notifier(self, run: RunId) -> None:
        await self._kube.delete("pods", run.namespace, pods_manifests.notifier_name(run))

    async def _close_records(self, run: RunId) -> None:
        await self._kube.delete("pods", run.namespace, pods_manifests.reader_name(run))

    async def _get(self, plural: str, run: RunId) -> Json | None:
        return await self._kube.get(plural, run.namespace, run.child_name)

    async def _create(self, launch: Launch, pod: Json | None, claim: Json | None) -> Blocked | Refused:
        name = launch.brief.flow.pool
        if (pool := self.pool(name)) is None:
            return Blocked(Reason.POOL_UNAVAILABLE, f"The chart's values no longer have a pool named {name}")
        try:
            manifest = pods_manifests.runner_pod(launch, pool)
            if launch.resume:
                await self._close_records(launch.run)  # it could hold the volume on another node
            if not claim:
                await self._kube.create(_CLAIMS, pods_manifests.volume_claim(launch, pool))
            if not pod:
                await self._create_pod(manifest)
        except NotAllowed as error:
            return Refused(Reason.INVALID, str(error))
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            # A quota, a policy or a mistake in the pool: an admin can mend it while the Run waits.
            return Blocked(Reason.POD_NOT_STARTED, f"The cluster refused the runner: {error}", retry_after=10)
        return _starting(manifest, _USUAL_START_SECONDS)

    async def _create_pod(self, manifest: Json) -> None:
        if self._network:
            await confine(self._kube, manifest, self._network)
        await self._kube.create("pods", manifest)

    async def _starting(self, pod: Json, claim: Json) -> Blocked:
        """Mount and provisioning errors change no status, so a slow start is looked up in the Events."""
        age = time.time() - seconds_of(pod["metadata"]["creationTimestamp"])
        again = min(max(age / 2, _USUAL_START_SECONDS), 30)
        if age < _USUAL_START_SECONDS:
            return _starting(pod, again)
        subject = (pod if pod["spec"].get("nodeName") else claim)["metadata"]
        selector = f"involvedObject.uid={subject['uid']},type=Warning"
        warnings = [
            event
            async for page in self._kube.pages("events", subject["namespace"], fieldSelector=selector)
            for event in page["items"]
            if event.get("reason") != "FailedScheduling"  # over, since it has a node
        ]
        if not warnings:
            return _starting(pod, again)
        return warned(pod, max(warnings, key=lambda event: event.get("lastTimestamp") or ""), again)


def _starting(pod: Json, retry_after: float) -> Blocked:
    return Blocked(Reason.PENDING, f"Starting pod {pod['metadata']['name']}", whereabouts(pod), retry_after)


def _usable(claim: Json | None) -> bool:
    return bool(
        claim and "deletionTimestamp" not in claim["metadata"] and claim["status"].get("phase") != "Lost"
    )
