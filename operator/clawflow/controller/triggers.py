"""Starts a Flow's Runs on a schedule or on a change, once each, and removes their old ones.

A Run's name comes from its cause, so a crash between making it and noting that makes no second one.
"""

import time

from clawflow.api.base import API_VERSION, GROUP, seconds_of, timestamp
from clawflow.api.flow import Trigger
from clawflow.api.reasons import Reason
from clawflow.api.status import TriggerStatus
from clawflow.controller import naming
from clawflow.controller.kube import ApiError, Json
from clawflow.controller.run_record import RunRecord
from clawflow.controller.schedules import latest_tick, next_tick
from clawflow.controller.store import Key
from clawflow.controller.worker import Worker

# Holds the Run's own name, so a person's renamed copy of a triggered Run is not taken for ours.
MADE_AS = f"{GROUP}/triggered-as"
RETRY_SECONDS = 30.0


async def fire(flow: Worker, trigger: Trigger) -> Json:
    """Start the trigger's Run if one is due. Returns the trigger's status."""
    stored = next((it for it in flow.status.get("triggers", []) if it["name"] == trigger.name), None)
    state = TriggerStatus.model_validate(stored or {"name": trigger.name})
    if trigger.schedule:
        await _on_schedule(flow, trigger, trigger.schedule, state)
    elif state.generation != (generation := flow.metadata["generation"]):
        cause = f"{flow.uid[:5]}-{generation}"  # a Flow that is made again counts its generations anew
        if name := await _start(flow, trigger, cause):
            state = TriggerStatus(name=trigger.name, generation=generation, last_run=name)
    return state.dump()


async def prune(flow: Worker, triggers: list[Trigger]) -> None:
    for trigger in triggers:
        history = [run for run in _runs_of(flow, trigger) if _is_history(run)]
        history.sort(key=lambda run: (run.metadata["creationTimestamp"], run.name))
        for run in history[: max(0, len(history) - trigger.history_limit)]:
            await flow.shared.kube.delete(*run.key, run.uid)


def _runs_of(flow: Worker, trigger: Trigger) -> list[RunRecord]:
    return [
        run
        for run in flow.shared.store.all()
        if isinstance(run, RunRecord)
        and run.metadata["annotations"].get(MADE_AS) == run.name
        and run.metadata.get("labels", {}).get(naming.TRIGGER) == trigger.name
        and (run.namespace, run.flow_name) == (flow.namespace, flow.name)
        and not run.deleting
    ]


def _is_history(run: RunRecord) -> bool:
    return run.finished and not (run.active or run.runner.get("unpushed") or run.notifying)


async def _has_room(flow: Worker, trigger: Trigger, last_run: str | None) -> bool:
    """Under `Forbid` and `Replace` nothing piles up, and the policy needs the new Run to act on."""
    if flow.spec.get("concurrency", {}).get("policy") in ("Forbid", "Replace"):
        return True
    unfinished = sum(not run.finished for run in _runs_of(flow, trigger))
    if last_run and not flow.shared.store.get(key := Key("runs", flow.namespace, last_run)):
        unfinished += bool(await flow.shared.kube.get(*key))  # its watch may be behind
    if unfinished < trigger.max_unfinished:
        return True
    message = f"{trigger.name} waits: {unfinished} of its Runs have not finished, which is its maxUnfinished"
    flow.shared.events.post(flow.reference, Reason.TRIGGER_HELD, message, warning=True)
    return False


async def _on_schedule(flow: Worker, trigger: Trigger, schedule: str, state: TriggerStatus) -> None:
    now, zone = time.time(), trigger.time_zone
    if state.schedule != f"{schedule} {zone}" or not state.last_tick:  # a new schedule has missed nothing
        state.schedule, state.last_tick = f"{schedule} {zone}", timestamp(now)
    tick = latest_tick(schedule, zone, seconds_of(state.last_tick), now)
    if (
        tick
        and await _has_room(flow, trigger, state.last_run)
        and (name := await _start(flow, trigger, time.strftime("%y%m%d-%H%M%S", time.gmtime(tick))))
    ):
        state.last_tick, state.last_run = timestamp(tick), name
    upcoming = next_tick(schedule, zone, now)
    state.next_tick = timestamp(upcoming) if upcoming else None
    if upcoming:
        flow.wake_at(upcoming)


async def _start(flow: Worker, trigger: Trigger, cause: str) -> str | None:
    """The Run's name, or None if it was refused."""
    shared = flow.shared
    # Flow `a-b` with trigger `c` must not get the name of Flow `a` with trigger `b-c`.
    name = naming.child_name(f"{flow.name}.{trigger.name}", cause)
    labels = naming.inherited(flow.metadata.get("labels", {}), shared.copied_labels)
    run = {
        "apiVersion": API_VERSION,
        "kind": "Run",
        "metadata": {
            "name": name,
            "namespace": flow.namespace,
            "labels": labels | {naming.FLOW: naming.shortened(flow.name), naming.TRIGGER: trigger.name},
            "annotations": {MADE_AS: name},
        },
        "spec": {"flowRef": {"name": flow.name}, "inputs": trigger.inputs},
    }
    try:
        if await shared.kube.create("runs", run):
            shared.events.post(flow.reference, Reason.TRIGGERED, f"{trigger.name} started Run {name}")
    except ApiError as error:
        shared.events.post(flow.reference, Reason.TRIGGER_FAILED, f"{trigger.name}: {error}", warning=True)
        flow.wake_at(time.time() + RETRY_SECONDS)
        return None
    return name
