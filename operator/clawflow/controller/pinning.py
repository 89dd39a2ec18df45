"""Fixes what a Run will do: its Flow with the Agents written out, kept in a ControllerRevision.

Specs are checked in a thread, so that a huge one holds up neither other Runs nor the Lease.
"""

import asyncio
import json
from collections.abc import Mapping
from functools import lru_cache

from clawflow.api.agent import AgentSpec
from clawflow.api.flow import FlowSpec
from clawflow.api.inputs import resolve_inputs
from clawflow.api.migration import FORMAT, flow_of_revision, migrate_flow, migrate_run
from clawflow.api.mistakes import Invalid
from clawflow.api.reasons import Reason
from clawflow.api.run import RunSpec
from clawflow.api.validation import parse_agent, parse_flow, parse_run, pin
from clawflow.api.wire import RunBrief
from clawflow.controller.kube import ApiError, Json
from clawflow.controller.placement import PoolRules, RunId
from clawflow.controller.store import Key
from clawflow.controller.worker import Worker

INLINE = "(inline)"


class Hindrance(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class NotYet(Hindrance):
    """Objects are applied in any order, so what another apply can mend is waited for."""


class Never(Hindrance):
    """A Run's spec is immutable, so a mistake in it is final."""


def agent_keys(namespace: str, flow: FlowSpec) -> list[Key]:
    names = dict.fromkeys(agent.agent_ref.name for agent in flow.agents if agent.agent_ref)
    return [Key("agents", namespace, name) for name in names]


async def valid_flow(spec: Json) -> FlowSpec:
    """Raises Invalid. Many Runs of one Flow share the work, and the result."""
    return await asyncio.to_thread(_valid_flow, json.dumps(spec))


@lru_cache(maxsize=16)
def _valid_flow(text: str) -> FlowSpec:
    return parse_flow(migrate_flow(json.loads(text)))


async def with_agents(flow: FlowSpec, found: Mapping[Key, Json | None]) -> FlowSpec:
    """Raises NotYet."""
    agents: dict[str, AgentSpec] = {}
    for key, body in found.items():
        if body is None:
            raise NotYet(Reason.AGENT_NOT_FOUND, f"waiting for Agent {key.name!r}, which is not there")
        try:
            agents[key.name] = parse_agent(body["spec"])
        except Invalid as invalid:
            raise NotYet(Reason.INVALID, f"Agent {key.name!r} has mistakes: {invalid}") from None
    try:
        return await asyncio.to_thread(pin, flow, agents) if agents else flow
    except Invalid as invalid:
        raise NotYet(Reason.INVALID, str(invalid)) from None


def pool_for(worker: Worker, name: str) -> PoolRules:
    """Raises NotYet."""
    pool = worker.shared.placement.pool(name)
    if pool is None:
        raise NotYet(
            Reason.POOL_UNAVAILABLE, f"spec.pool: there is no pool {name!r}; ask the cluster's admin"
        )
    if pool.namespaces and worker.namespace not in pool.namespaces:
        raise NotYet(
            Reason.POOL_UNAVAILABLE, f"spec.pool: {name!r} is not open to namespace {worker.namespace}"
        )
    return pool


async def pin_run(worker: Worker, run: RunId, labels: Mapping[str, str]) -> RunBrief:
    """Raises NotYet, and then `worker` follows what it waits for; or Never."""
    try:
        spec = await asyncio.to_thread(parse_run, migrate_run(worker.spec))
    except Invalid as invalid:
        raise Never(Reason.INVALID, str(invalid)) from None
    flow = await _current_flow(worker, spec)
    brief = _brief(worker, flow)
    pool_for(worker, flow.pool)
    revision = {
        "metadata": {
            "name": run.child_name,
            "namespace": run.namespace,
            "labels": dict(labels),
            "ownerReferences": [run.owner],
        },
        "revision": 1,
        "data": {"flow": _as_text(flow), "format": FORMAT},  # The keys must be sorted; see _as_text.
    }
    try:
        made = await worker.shared.kube.create("controllerrevisions", revision)
    except ApiError as error:
        if error.status != 413 and "too large" not in str(error):
            raise
        raise Never(
            Reason.LIMIT_EXCEEDED, "with its Agents, the Flow is over etcd's limit for an object (1.5 MiB)"
        ) from None
    return brief if made else await pinned_brief(worker, run)


async def pinned_brief(worker: Worker, run: RunId) -> RunBrief:
    """Raises Never."""
    revision = await worker.shared.kube.get("controllerrevisions", run.namespace, run.child_name)
    if revision is None:
        raise Never(
            Reason.FLOW_NOT_FOUND, f"the pinned Flow, ControllerRevision {run.child_name}, was deleted"
        )
    return _brief(worker, FlowSpec.model_validate(flow_of_revision(revision)))


def _as_text(flow: FlowSpec) -> str:
    """JSON, in characters that Go and Python quote alike.

    The API server encodes `data` anew for any patch, and refuses the patch if a byte of it differs. That
    would include the garbage collector's, which a deletion with `--cascade=orphan` waits for.
    """
    text = json.dumps(flow.dump(), separators=(",", ":"))
    return text.translate({ord(character): f"\\u{ord(character):04x}" for character in "<>&"})


async def _current_flow(worker: Worker, spec: RunSpec) -> FlowSpec:
    # Read from the API server, not from the watches: a Flow and its Run are often applied in one breath,
    # and the Run must not overtake the edit.
    kube, store, keys = worker.shared.kube, worker.shared.store, []
    flow = spec.flow
    if spec.flow_ref:
        name, revision = spec.flow_ref.name, spec.flow_ref.revision
        keys = [Key("flows", worker.namespace, name)]
        store.follow(worker, keys)
        if not (body := await kube.get(*keys[0])):
            raise NotYet(Reason.FLOW_NOT_FOUND, f"waiting for Flow {name!r}, which is not there")
        if revision not in (None, present := body["spec"].get("revision")):
            has = repr(present) if present else "none"
            raise NotYet(
                Reason.FLOW_NOT_FOUND, f"waiting for revision {revision!r} of Flow {name!r}; it has {has}"
            )
        try:
            flow = await valid_flow(body["spec"])
        except Invalid as invalid:
            raise NotYet(Reason.INVALID, f"waiting for Flow {name!r} to be mended: {invalid}") from None
    assert flow
    agents = agent_keys(worker.namespace, flow)
    store.follow(worker, keys + agents)
    return await with_agents(flow, {key: await kube.get(*key) for key in agents})


def _brief(worker: Worker, flow: FlowSpec) -> RunBrief:
    try:
        inputs = resolve_inputs(flow, worker.spec.get("inputs", {}))
    except Invalid as invalid:
        raise Never(Reason.INVALID_INPUT, str(invalid)) from None
    return RunBrief(
        name=worker.name,
        namespace=worker.namespace,
        uid=worker.uid,
        flow_name=worker.spec.get("flowRef", {}).get("name", ""),
        flow=flow,
        inputs=inputs,
    )
