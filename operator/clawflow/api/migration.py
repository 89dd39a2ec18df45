"""Rewrites the Flows that earlier versions stored, so that today's models read them with the same meaning.

Files are not migrated: their authors can edit them, and validation says how. The functions here take JSON
data that nothing has checked yet, and pass whatever they do not recognise on to validation.
"""

import json
from typing import Any

from clawflow.api.limits import MAX_DEPTH

# The format of a pinned Flow, as written in a ControllerRevision and in a journal's first line.
FORMAT = 2


def migrate_flow(spec: Any) -> Any:
    """A Flow's spec from the API server, without the settings that have been removed."""
    return _migrate_lists(spec, ("tasks", "steps", "finally"), 0)


def migrate_run(spec: dict[str, Any]) -> dict[str, Any]:
    """A Run's spec from the API server. It is immutable, so nobody could correct its inline Flow."""
    return spec | {"flow": migrate_flow(spec["flow"])} if "flow" in spec else spec


def migrate_pinned_flow(spec: dict[str, Any], stored_format: int) -> Any:
    """A pinned Flow leaves out its defaults, so a default that has changed since is written in."""
    if stored_format >= FORMAT:
        return spec
    if "repo" in spec:
        spec = spec | {"repo": {"branch": "main"} | spec["repo"]}
    return migrate_flow(spec)


def flow_of_revision(revision: dict[str, Any]) -> Any:
    """The Flow's spec that a ControllerRevision pins. Those of format 1 do not name their format."""
    data = revision["data"]
    return migrate_pinned_flow(json.loads(data["flow"]), data.get("format", 1))


def _migrate_lists(owner: Any, fields: tuple[str, ...], depth: int) -> Any:
    if not isinstance(owner, dict) or depth > MAX_DEPTH:
        return owner
    lists = [field for field in fields if isinstance(owner.get(field), list)]
    return owner | {field: [_migrate_task(task, depth + 1) for task in owner[field]] for field in lists}


def _migrate_task(task: Any, depth: int) -> Any:
    match task:
        case {"type": "message", "direct": _}:
            return {field: value for field, value in task.items() if field != "direct"}
        case {"type": "waitSubagents", "cleanup": "completed"}:
            return task | {"cleanup": "keep"}
    return _migrate_lists(task, ("then", "else", "do"), depth)
