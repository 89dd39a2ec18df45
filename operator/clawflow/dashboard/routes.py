"""What the pages can ask for. Each route is a call to the client, so the user's own RBAC decides."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from aiohttp import hdrs, web

from clawflow.api.base import Model
from clawflow.api.flow import FlowSpec
from clawflow.api.inputs import inputs_from_pairs
from clawflow.api.migration import migrate_flow
from clawflow.api.mistakes import Invalid
from clawflow.api.run import Action
from clawflow.api.validation import parse_flow
from clawflow.client.cluster import Cluster, Kind
from clawflow.client.connection import Change, Json
from clawflow.client.decisions import decide
from clawflow.client.errors import ClientError
from clawflow.client.graph import node_id
from clawflow.client.records import Records
from clawflow.dashboard.drafts import check
from clawflow.dashboard.sockets import relay

CLUSTER = web.AppKey("cluster", Cluster)
HISTORY = 4000  # entries; about two for each round
RUN = "/api/{namespace}/runs/{name}"

table = web.RouteTableDef()


class Draft(Model):
    text: str


class Start(Model):
    flow: str
    spec: dict[str, Any] | None = None
    name: str = ""
    inputs: list[str] = []


class Answer(Model):
    """`uid` and `wait` say which Run and which wait the page showed."""

    uid: str
    wait: str
    action: Action
    agents: list[str] = []
    comment: str = ""


def _cluster(request: web.Request) -> Cluster:
    return request.app[CLUSTER].within(request.match_info["namespace"])


async def _run(request: web.Request) -> Json:
    return await _cluster(request).get("Run", request.match_info["name"])


async def _records(request: web.Request) -> Records:
    return Records(_cluster(request), await _run(request))


@table.get("/api/session")
async def session(request: web.Request) -> web.Response:
    cluster = request.app[CLUSTER]
    return web.json_response({"namespace": cluster.namespace, "context": cluster.connection.context.name})


@table.get("/api/namespaces")
async def namespaces(request: web.Request) -> web.Response:
    cluster = request.app[CLUSTER]
    may_list = await cluster.within("").may("list", "namespaces", group="")
    items = (await cluster.connection.call("GET", "/api/v1/namespaces"))["items"] if may_list else []
    return web.json_response([item["metadata"]["name"] for item in items])


@table.get("/api/schema")
async def schema(_: web.Request) -> web.Response:
    return web.json_response(FlowSpec.model_json_schema())


@table.post("/api/check")
async def check_draft(request: web.Request) -> web.Response:
    draft = Draft.model_validate_json(await request.read())
    return web.json_response(await asyncio.to_thread(check, draft.text))


@table.get("/api/{namespace}/watch/{kind:Run|Flow|Agent}")
async def watch(request: web.Request) -> web.WebSocketResponse:
    changes = _cluster(request).watch(cast(Kind, request.match_info["kind"]), request.query.get("name", ""))
    return await relay(request, changes, Change._asdict)


@table.get("/api/{namespace}/flows/{name}")
async def flow(request: web.Request) -> web.Response:
    stored = await _cluster(request).get("Flow", request.match_info["name"])
    return web.json_response(stored | {"spec": migrate_flow(stored["spec"])})


@table.get("/api/{namespace}/runs")
async def watch_runs(request: web.Request) -> web.WebSocketResponse:
    return await relay(request, _cluster(request).watch_rows("Run"), Change._asdict)


@table.post("/api/{namespace}/runs")
async def start(request: web.Request) -> web.Response:
    cluster, asked = _cluster(request), Start.model_validate_json(await request.read())
    spec = await cluster.flow(asked.flow) if asked.spec is None else parse_flow(asked.spec)
    try:
        inputs = inputs_from_pairs(spec, asked.inputs)
    except Invalid as error:
        place, message = error.mistakes[0]
        raise ClientError(f"No Run was started: input {place[-1]}: {message}.", 422) from None
    run = await cluster.submit(asked.flow if asked.spec is None else spec, inputs, asked.name, asked.flow)
    return web.json_response({"name": run["metadata"]["name"]})


@table.get(f"{RUN}/flow")
async def pinned_flow(request: web.Request) -> web.Response:
    return web.json_response((await _cluster(request).pinned_flow(await _run(request))).dump())


async def _log(request: web.Request, follow: bool) -> AsyncGenerator[str, None]:
    """A task's log, with a heading before the text of each task inside it."""
    task = writer = request.query.get("task", "")
    async with aclosing((await _records(request)).logs(task, follow)) as pieces:
        async for piece in pieces:
            yield piece.text if piece.task == writer else f"=== {piece.task}\n{piece.text}"
            writer = piece.task


@table.get(f"{RUN}/log")
async def log(request: web.Request) -> web.StreamResponse:
    if hdrs.UPGRADE in request.headers:
        return await relay(request, _log(request, follow=True), lambda text: {"text": text})
    return web.Response(text="".join([text async for text in _log(request, follow=False)]))


@table.get(f"{RUN}/history")
async def history(request: web.Request) -> web.Response:
    """The audit trail of a task in the graph, over all its rounds."""
    trail, task = await (await _records(request)).audit(), request.query.get("task")
    return web.json_response([it for it in trail if node_id(it.get("task", "")) == task][-HISTORY:])


@table.get(f"{RUN}/output")
async def output(request: web.Request) -> web.Response:
    return web.json_response(
        {"output": await (await _records(request)).output(request.query.get("task", ""))}
    )


@table.get(f"{RUN}/diff")
async def diff(request: web.Request) -> web.Response:
    return web.json_response({"diff": (await (await _records(request)).diff()).decode(errors="replace")})


@table.post(f"{RUN}/decisions")
async def answer(request: web.Request) -> web.Response:
    said, run = Answer.model_validate_json(await request.read()), await _run(request)
    waits = [wait for wait in run.get("status", {}).get("waits", []) if wait["id"] == said.wait]
    if run["metadata"]["uid"] != said.uid or not waits:
        raise ClientError("The Run no longer waits for that. Look at where it is now.", 409)
    seen = run | {"status": run["status"] | {"waits": waits}}
    decision = await decide(_cluster(request), seen, said.action, agents=said.agents, comment=said.comment)
    return web.json_response({"name": decision["metadata"]["name"]})


@table.post(RUN + "/{verb:cancel|suspend|resume}")
async def steer(request: web.Request) -> web.Response:
    cluster = _cluster(request)
    verbs = {"cancel": cluster.cancel, "suspend": cluster.suspend, "resume": cluster.resume}
    await verbs[request.match_info["verb"]](request.match_info["name"])
    return web.json_response({})
