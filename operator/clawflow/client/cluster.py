"""Clawflow's objects in one namespace: read them, watch them, and start and steer Runs.

Objects are plain JSON data, as kubectl shows them. Decisions are in decisions.py, and what a Run
leaves on its volume is in records.py.
"""

import asyncio
import shlex
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from clawflow.api.migration import flow_of_revision, migrate_flow
from clawflow.client.connection import Change, Connection, Json
from clawflow.client.errors import ClientError
from clawflow.client.kubeconfig import find_context

if TYPE_CHECKING:
    from clawflow.api.flow import FlowSpec

Kind = Literal["Flow", "Run", "Agent", "Decision"]

_API = "clawflow.dev/v1alpha1"  # importing it from the models would cost `clawflow list` 100 ms
_TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
# From the API server's cache, which lags by milliseconds and costs it a twentieth as much for 1,000 Runs.
_CACHED = {"resourceVersion": "0"}
_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_LONGEST_PREFIX = 57  # the API server adds 5 characters, and a name should fit in a label


@asynccontextmanager
async def connect(
    namespace: str | None = None, context: str | None = None, kubeconfig: Path | None = None
) -> AsyncIterator["Cluster"]:
    found = find_context(kubeconfig, context)
    connection = Connection(found)
    try:
        given = {"-n": namespace, "--context": context, "--kubeconfig": kubeconfig}
        flags = "".join(f" {flag} {shlex.quote(str(value))}" for flag, value in given.items() if value)
        yield Cluster(connection, namespace or found.namespace, flags)
    finally:
        await connection.close()


def is_finished(run: Json) -> bool:
    return run.get("status", {}).get("phase") in ("Succeeded", "Failed", "Cancelled")


class Cluster:
    def __init__(self, connection: Connection, namespace: str, flags: str = "") -> None:
        self.connection = connection
        self.namespace = namespace
        self.flags = flags  # to end a suggested command with, so that it reaches the same place

    def within(self, namespace: str) -> "Cluster":
        """The same connection in another namespace. With "", lists and watches cover all of them."""
        return Cluster(self.connection, namespace)

    def path(self, root: str, plural: str, name: str = "") -> str:
        if {name, self.namespace} & {".", ".."}:
            raise ClientError("`.` and `..` are not names. `clawflow list` shows what is there.")
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        return f"{root}{scope}/{plural}" + (f"/{quote(name, safe=':')}" if name else "")

    def _path(self, kind: Kind, name: str = "") -> str:
        return self.path(f"/apis/{_API}", f"{kind.lower()}s", name)

    async def whoami(self) -> str:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        return str((await self.connection.call("POST", path, body=review))["status"]["userInfo"]["username"])

    async def may(self, verb: str, resource: str, group: str = "clawflow.dev") -> bool:
        """Whether RBAC lets the user do this here. `resource` may be `pods/proxy`."""
        resource, _, subresource = resource.partition("/")
        asked = {"namespace": self.namespace, "verb": verb, "group": group, "resource": resource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": asked | {"subresource": subresource}},
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool((await self.connection.call("POST", path, body=review))["status"]["allowed"])

    async def get(self, kind: Kind, name: str) -> Json:
        if not name:
            raise ClientError(f"The {kind}'s name is empty. `clawflow list {kind.lower()}s` shows them.")
        try:
            return await self.connection.call("GET", self._path(kind, name))
        except ClientError as error:
            if error.status != 404:
                raise
        raise await self._missing(kind, name)

    async def run(self, name: str) -> Json:
        """A Run by its name, or the newest for `@latest`."""
        if name == "@latest":
            if not (rows := await self.rows("Run", exact=True)):
                raise ClientError(
                    f"There are no Runs in namespace {self.namespace!r}. Start one with `clawflow submit`.",
                    404,
                )
            name = rows[0]["name"]
        return await self.get("Run", name)

    async def _missing(self, kind: Kind, name: str) -> ClientError:
        close: list[str] = []
        with suppress(ClientError):
            names = [row["name"] for row in await self.rows(kind)]
            close = get_close_matches(name, names, n=1) or [it for it in names if it.startswith(name)]
        hint = f" Did you mean {close[0]!r}?" if close else ""
        return ClientError(
            f"There is no {kind} {name!r} in namespace {self.namespace!r}.{hint} "
            f"`clawflow list {kind.lower()}s` shows what is there, and -n chooses another namespace.",
            404,
        )

    async def objects(self, kind: Kind, selector: str = "") -> list[Json]:
        """Whole objects, newest first. `rows` is far cheaper for a list of Runs."""
        listing = await self.connection.call("GET", self._path(kind), {"labelSelector": selector})
        return _newest_first(listing["items"])

    async def rows(self, kind: Kind, selector: str = "", *, exact: bool = False) -> list[Json]:
        """kubectl's columns by their lower-case names, and `metadata`; newest first."""
        table = await self.connection.call(
            "GET", self._path(kind), {"labelSelector": selector} | ({} if exact else _CACHED), headers=_TABLE
        )
        return _newest_first(_rows(table, table["columnDefinitions"]))

    async def watch(self, kind: Kind, name: str = "") -> AsyncGenerator[Change, None]:
        params = {"fieldSelector": f"metadata.name={name}"} if name else {}
        async with aclosing(self.connection.watch(self._path(kind), params)) as changes:
            async for change in changes:
                whole = change.type == "SYNC"
                yield Change("SYNC", _newest_first(change.objects[0]["items"])) if whole else change

    async def watch_rows(self, kind: Kind) -> AsyncGenerator[Change, None]:
        columns: list[Json] = []
        async with aclosing(self.connection.watch(self._path(kind), _CACHED, _TABLE)) as changes:
            async for change in changes:
                columns = change.objects[0].get("columnDefinitions") or columns
                yield Change(change.type, _newest_first(_rows(change.objects[0], columns)))

    async def follow(self, kind: Kind, name: str) -> AsyncGenerator[Json, None]:
        """One object now, and after each change. Raises once it is deleted."""
        seen = await self.get(kind, name)
        yield seen
        async with aclosing(self.watch(kind, name)) as changes:
            async for change in changes:
                found = change.objects[0] if change.objects and change.type != "DELETED" else None
                if found is None or found["metadata"]["uid"] != seen["metadata"]["uid"]:
                    raise ClientError(f"{kind} {name!r} was deleted. `clawflow list` shows the rest.", 404)
                if found["metadata"]["resourceVersion"] != seen["metadata"]["resourceVersion"]:
                    yield (seen := found)

    async def until(self, kind: Kind, name: str, holds: Callable[[Json], object], seconds: float) -> Json:
        """The object once `holds` is true of it, or as it is after `seconds`."""
        async with aclosing(self.follow(kind, name)) as states:
            state = await anext(states)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not holds(state):
                        state = await anext(states)
        return state

    async def create(self, kind: Kind, metadata: Json, spec: Json) -> Json:
        manifest = {"apiVersion": _API, "kind": kind, "metadata": metadata, "spec": spec}
        try:
            return await self.connection.call("POST", self._path(kind), body=manifest)
        except ClientError as error:
            if error.status == 409:
                raise ClientError(f"{error} Choose another name, or leave it out.", 409) from None
            raise

    async def submit(
        self,
        flow: "str | FlowSpec",
        inputs: Mapping[str, Any],
        name: str | None = None,
        prefix: str = "run",
        labels: Mapping[str, str] | None = None,
    ) -> Json:
        """Start a Run of the Flow of that name, or of an inline one. Bad inputs make no Run."""
        from clawflow.api.inputs import resolve_inputs
        from clawflow.api.mistakes import Invalid

        spec: Json = {"inputs": dict(inputs)} if inputs else {}
        if isinstance(flow, str):
            prefix, spec["flowRef"] = flow, {"name": flow}
            known = await self.readable_flow(flow)
        else:
            known, spec["flow"] = flow, flow.dump()
        try:
            if known:
                resolve_inputs(known, inputs)
        except Invalid as error:
            mistakes = "; ".join(f"input {it.place[-1]}: {it.message}" for it in error.mistakes)
            raise ClientError(f"No Run was started: {mistakes}.", 422) from None
        metadata: Json = {"name": name} if name else {"generateName": name_prefix(prefix)}
        return await self.create("Run", metadata | {"labels": dict(labels or {})}, spec)

    async def flow(self, name: str) -> "FlowSpec":
        return _parsed((await self.get("Flow", name))["spec"], f"Flow {name!r}")

    async def readable_flow(self, name: str) -> "FlowSpec | None":
        """None for a user who may start Runs and not read Flows. The operator then checks the inputs."""
        try:
            return await self.flow(name)
        except ClientError as error:
            if error.status != 403:
                raise
            return None

    async def pinned_flow(self, run: Json) -> "FlowSpec":
        """The Flow as this Run runs it; before the Run has started, as it would."""
        if revision := run.get("status", {}).get("flowRevision"):
            path = self.path("/apis/apps/v1", "controllerrevisions", revision)
            data = flow_of_revision(await self.connection.call("GET", path))
            return _parsed(data, f"The Flow of Run {run['metadata']['name']!r}")
        if "flow" in run["spec"]:
            return _parsed(run["spec"]["flow"], f"Run {run['metadata']['name']!r}")
        return await self.flow(run["spec"]["flowRef"]["name"])

    async def cancel(self, name: str) -> Json:
        return await self._steer(name, {"cancel": True})

    async def suspend(self, name: str) -> Json:
        return await self._steer(name, {"suspend": True})

    async def resume(self, name: str) -> Json:
        return await self._steer(name, {"suspend": None})

    async def _steer(self, name: str, spec: Json) -> Json:
        run = await self.run(name)
        name, status = run["metadata"]["name"], run.get("status", {})
        if is_finished(run):
            hint = f"clawflow retry {name}" if status["phase"] == "Failed" else "clawflow submit"
            raise ClientError(f"Run {name!r} has ended as {status['phase']}. To go on, use `{hint}`.", 409)
        if spec == {"suspend": None} and not run["spec"].get("suspend"):
            raise ClientError(
                f"Run {name!r} is not suspended. `clawflow get {name}` shows what it does or waits for.", 409
            )
        patch = {"metadata": {"uid": run["metadata"]["uid"]}, "spec": spec}
        return await self.connection.call("PATCH", self._path("Run", name), body=patch, headers=_MERGE_PATCH)


def name_prefix(name: str) -> str:
    return name[:_LONGEST_PREFIX].rstrip("-.") + "-"


def _parsed(spec: Json, what: str) -> "FlowSpec":
    from clawflow.api.mistakes import Invalid
    from clawflow.api.validation import parse_flow

    try:
        return parse_flow(migrate_flow(spec))
    except Invalid as error:
        raise ClientError(
            f"{what} has mistakes: {error}. Check its file with `clawflow validate`, and apply it again.", 422
        ) from None


def _rows(table: Json, columns: list[Json]) -> list[Json]:
    names = [column["name"].lower() for column in columns]
    rows = []
    for row in table.get("rows") or []:
        whole = row["object"]["metadata"]
        metadata = {key: whole.get(key) for key in ("name", "namespace", "uid", "creationTimestamp")}
        rows.append(dict(zip(names, row["cells"], strict=False), metadata=metadata))
    return rows


def _newest_first(objects: list[Json]) -> list[Json]:
    return sorted(objects, key=lambda it: it["metadata"]["creationTimestamp"], reverse=True)
