"""Has `notify` sent for a Run that the operator ended, which no runner will ever tell of.

The operator reads no user's Secret and renders no template, so a notifier does (runner/notifier.py): a
short-lived pod or process. The Run's `Notified` condition is Unknown from the write that ends the Run until
the notifier has ended, so a restart of the operator neither loses the message nor repeats it.
"""

import contextlib
import time

from clawflow.api.flow import FlowSpec
from clawflow.api.inputs import resolve_inputs
from clawflow.api.migration import flow_of_revision
from clawflow.api.mistakes import Invalid
from clawflow.api.notice import SENT, Notice
from clawflow.api.status import Phase
from clawflow.api.wire import RunBrief
from clawflow.controller.kube import ApiError, Json
from clawflow.controller.pinning import NotYet, pool_for
from clawflow.controller.placement import RunId
from clawflow.controller.worker import Worker, clipped

NOTIFIED = "Notified"
PATIENCE = 600.0  # for a notifier to be scheduled, and to send
AT_ONCE = 5  # in each namespace, since a Run that never started has no place in a pool
_LARGEST = 100_000  # a notice goes in an environment variable, which Linux limits to 128 KiB


async def notice_for(run: Worker, id_: RunId, phase: Phase) -> Notice | None:
    """What to send about `run`, whose body must be whole. None if its Flow tells nobody of this phase."""
    spec = await _flow_spec(run, id_)
    try:
        flow = _notifying_part(spec)
    except ValueError:
        return None
    if not any(phase in target.phases for target in flow.notify):
        return None
    inputs = {}
    with contextlib.suppress(Invalid):  # no template is given an input that its Flow would refuse
        inputs = resolve_inputs(flow, run.spec.get("inputs", {}))
    flow_name = run.spec.get("flowRef", {}).get("name", "")
    brief = RunBrief(
        name=run.name, namespace=run.namespace, uid=run.uid, flow_name=flow_name, flow=flow, inputs=inputs
    )
    notice = Notice(run=brief, about=_as_templates_see_it(brief, run.status))
    if len(notice.encoded()) > _LARGEST:
        brief.inputs, flow.inputs, flow.variables, notice.about["result"] = {}, {}, {}, None
    return notice


class Notification:
    """The sending of one notice."""

    def __init__(self, run: Worker, id_: RunId, labels: dict[str, str], notice: Notice | None) -> None:
        self._run, self._id, self._labels, self._notice = run, id_, labels, notice
        self._began: float | None = None

    async def outcome(self) -> str | None:
        """Why the notice was not sent, or "" if it was. None while it is under way, and a wake will follow."""
        run, now, why = self._run, time.time(), "the notifier did not end in time"
        if not self._notice:
            return "the Flow, or its `notify`, is gone"
        self._began = self._began or now
        try:
            pool_for(run, self._notice.run.flow.pool)
            if (said := await run.shared.placement.notify(self._id, self._labels, self._notice)) is not None:
                return "" if said == SENT else clipped(said)
        except NotYet as closed:
            return str(closed)
        except (ApiError, OSError) as error:
            why = clipped(f"cannot start a notifier: {error}")
        if now - self._began > PATIENCE:
            return why
        run.wake_at(now + min(0.2 + (now - self._began) / 4, 10))
        return None


async def _flow_spec(run: Worker, id_: RunId) -> Json:
    kube = run.shared.kube
    if revision := await kube.get("controllerrevisions", run.namespace, id_.child_name):
        return dict(flow_of_revision(revision))
    if name := run.spec.get("flowRef", {}).get("name"):
        flow = await kube.get("flows", run.namespace, name)
        return dict(flow["spec"]) if flow else {}
    return dict(run.spec.get("flow", {}))


def _notifying_part(spec: Json) -> FlowSpec:
    """Only what `notify` can read, so that a mistake elsewhere is told of too. Raises ValueError."""
    kept = ("notify", "env", "envFrom", "inputs", "variables", "pool")
    no_work = {"steps": [{"type": "log", "message": ""}]}
    flow = FlowSpec.model_validate({name: spec[name] for name in kept if name in spec} | no_work)
    # A missing Secret must not hold up a message that does not need it.
    sources = [it.secret_ref or it.config_map_ref for it in flow.env_from]
    sources += [it.secret_key_ref or it.config_map_key_ref for var in flow.env if (it := var.value_from)]
    for source in filter(None, sources):
        source.optional = True
    return flow


def _as_templates_see_it(brief: RunBrief, status: Json) -> Json:
    delivery = status.get("delivery", {})
    return {
        "name": brief.name,
        "namespace": brief.namespace,
        "uid": brief.uid,
        "flow": brief.flow_name,
        **{name: status.get(name) for name in ("phase", "reason", "message", "result", "usage")},
        **{name: delivery.get(name) for name in ("branch", "commit")},
        "pullRequest": delivery.get("pullRequest", {"url": None, "number": None}),
    }
