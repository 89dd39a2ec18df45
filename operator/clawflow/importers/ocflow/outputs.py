"""The keys of OC-Flow's outputs that a task's output lacks. Each that a script reads is added, or is named."""

from clawflow.importers.ocflow.reading import Step

_GONE = "has no equivalent, so a step that reads it fails or gets nothing"
_TURN = dict.fromkeys(("run_id", "session_id", "session_key"), _GONE)
_USAGE = {"usage": "has the keys `inputTokens`, `outputTokens` and `costUSD` now"}
_HANDLES = ("spawn_session_key", "child_session_key", "session_key", "run_id", "child_run_id")

# By step type: the keys that cannot carry over, and what to say of each. `added_keys` overrides this.
_LOST = {
    "llm": _TURN | _USAGE,
    "agent": _TURN | _USAGE | {"delivered": _GONE},
    "skill": _TURN,
    "subagent": dict.fromkeys(("elapsed", "item", "item_index"), _GONE)
    | {"wait_timeout": "is gone: a subagent that runs out of time fails its task now"},
    "wait": {"waited": _GONE},
    "message": dict.fromkeys(("text", "result", "session_key"), _GONE),
    "http": {"headers": "has its names in lower case now"},
    "condition": dict.fromkeys(
        ("branch", "steps"), "is gone: the output is that of the branch's last task now"
    ),
    "loop": dict.fromkeys(
        ("items", "var", "steps", "parallel", "max_parallel"),
        "is gone: the output lists the rounds' outputs now",
    ),
}


def added_keys(step: Step, read: set[str], seconds: str = "") -> dict[str, str]:
    """Python for each key in `read` that can carry over. In it, `output` is the task's own output.

    `seconds` is Python for how long a `wait` lasts.
    """
    fields, keys = step.fields, {}
    if step.type == "subagent":
        keys = dict.fromkeys(_HANDLES, 'output["id"]') | {
            "mode": repr(fields.word("mode").lower() or "run"),
            "waited": repr(fields.flag("wait")),
            "text": 'output["result"] or ""',
            "status": '"completed" if output["status"] == "Succeeded" else output["status"].lower()',
        }
    elif step.type == "agent" and fields.flag("deliver"):
        keys = {"delivered": repr(bool(fields.word("deliver_channel") and fields.word("deliver_target")))}
    elif step.type == "wait" and not fields.word("until"):
        keys = {"waited": seconds}
    elif step.type == "message":
        keys = {"method": '"direct"'}
    return {key: python for key, python in keys.items() if key in read}


def note_lost_keys(step: Step, read: set[str]) -> None:
    carried = added_keys(step, read)
    for key, why in _LOST.get(step.type, {}).items():
        if key in read and key not in carried:
            step.fields.note("", f"its output's `{key}` {why}")
