"""Converts OC-Flow's steps to tasks, with a function for each type."""

import json
from collections.abc import Callable
from typing import Any

from clawflow.api import templates
from clawflow.api.limits import MAX_INSTANCES
from clawflow.importers.fields import Fields, data, present, text
from clawflow.importers.ocflow.bindings import Bindings, may_give_nothing
from clawflow.importers.ocflow.outputs import added_keys, note_lost_keys
from clawflow.importers.ocflow.reading import Step
from clawflow.importers.ocflow.rewriting import Rewriter, in_python

Task = dict[str, Any]

_ON_ERROR = {"stop": "stop", "retry": "stop", "skip": "continue", "ask": "pause"}
_LEVELS = {"debug": "debug", "warn": "warning", "warning": "warning", "error": "error", "critical": "error"}
_TURN_SECONDS = {"llm": 120, "agent": 300, "skill": 300, "subagent": 300}
_TUNING = (
    *("poll_interval", "throttle_timeout", "throttle_headroom"),
    *("spawn_timeout", "spawn_retries", "spawn_batch_size", "spawn_batch_delay"),
)

_AS_LIST = """\
# Text is a JSON list, or is split on commas.
import json
given = {}
if isinstance(given, str):
    try:
        given = json.loads(given)
    except ValueError:
        given = given.split(",")
result = given if isinstance(given, list) else [given]
"""
_AS_VALUE = """\
# A script's output is text. Later steps compute with it as {what}.
import json
result = {output}
try:
    if isinstance(result, str){unless}:
        result = json.loads(result)
except ValueError:
    pass
"""
_WITH_KEYS = """\
# The output, with the keys that later steps expect.
result = None
if tasks[{task!r}].phase == "Succeeded":
    output = tasks[{task!r}].output or dict()
    result = dict(output, {keys})
"""
_AS_RECORDS = """\
# The records, with the statuses and field names that later steps expect.
result = []
for each in {} or []:
    state = "completed" if each.error is None else "failed"
    if each.status == "Running" or "maxWait" in (each.error or ""):
        state = "timeout"
    answer = each.result or ""
    result.append(dict(each, status=state, result=answer, classification=answer))
"""


def convert_steps(steps: list[Step], bindings: Bindings, defaults: Task) -> list[Task]:
    return [task for step in steps for task in _Converter(step, bindings, defaults).tasks()]


def failure_policy(fields: Fields, inherited_retries: int = 0) -> Task:
    """The same three fields serve a step and the script's `settings`."""
    retries, policy = fields.number("retry"), fields.choice("on_error", _ON_ERROR)
    if policy == "retry" and retries is None and not inherited_retries:
        fields.note("on_error", "`retry` with no count is one more attempt now; set `retries` for more")
        retries = 1
    return present(
        {"retries": retries, "retryDelay": fields.number("retry_delay"), "onError": _ON_ERROR.get(policy)}
    )


class _Converter:
    def __init__(self, step: Step, bindings: Bindings, defaults: Task) -> None:
        self.step = step
        self.fields = step.fields
        self.bindings = bindings
        self.defaults = defaults
        self.rewrite = Rewriter(bindings, step)
        self.before: list[Task] = []

    def tasks(self) -> list[Task]:
        """The step's task, between any that make it behave as it did."""
        step, fields = self.step, self.fields
        when = self.rewrite.expression("when")
        if when is False:
            fields.note("when", "OC-Flow ran a step whose `when` was false; it is skipped now")
        kind = "waitSubagents" if step.type == "wait_subagents" else step.type
        head = present(
            {"id": self.bindings.ids.get(step), "name": fields.word("name"), "type": kind, "when": when}
        )
        usual = None if "timeout" in self.defaults else _TURN_SECONDS.get(step.type)
        limits = present({"timeout": fields.number("timeout") or usual})
        limits |= failure_policy(fields, self.defaults.get("retries", 0))
        convert: Callable[[], Task] = getattr(self, f"convert_{step.type}")
        task = head | limits | convert()
        note_lost_keys(step, self.bindings.keys_read(step))
        fields.finish()
        guard = present({"when": when, "onError": limits.get("onError")})
        return [*(helper | guard for helper in self.before), task, *self.followers()]

    def followers(self) -> list[Task]:
        step, bindings = self.step, self.bindings
        if step not in bindings.ids:
            return []
        tasks: list[Task] = []
        if step in bindings.adapters:
            tasks.append({"id": bindings.adapters[step], "type": "code", "python": self.adapter()})
        guarded = may_give_nothing(step) or self.defaults.get("onError", "stop") != "stop"
        for variable in bindings.carriers(step):
            # A step that didn't run left the name as it was.
            when = {"when": f"tasks[{bindings.ids[step]!r}].phase == 'Succeeded'"} if guarded else {}
            tasks.append(
                {"type": "set", **when, "var": variable, "value": "{{" + bindings.holder(step) + "}}"}
            )
        return tasks

    def adapter(self) -> str:
        output = in_python((self.bindings.ids[self.step],))
        if self.step.type == "wait_subagents":
            return _AS_RECORDS.format(output)
        if self.step.type != "script":
            seconds = self.seconds("seconds") if self.step.type == "wait" else None
            length = f'float("{seconds}")' if isinstance(seconds, str) else repr(seconds or 0)
            added = added_keys(self.step, self.bindings.keys_read(self.step), length)
            keys = ", ".join(f"{key}={python}" for key, python in added.items())
            return _WITH_KEYS.format(task=self.bindings.ids[self.step], keys=keys)
        if self.bindings.numeric.intersection(self.step.names):
            return _AS_VALUE.format(what="a number", output=output, unless="")
        same_digits = " and json.dumps(json.loads(result)) == result"
        return _AS_VALUE.format(what="the JSON value that it spells", output=output, unless=same_digits)

    def body(self, name: str) -> list[Task]:
        return convert_steps(self.step.bodies[name], self.bindings, self.defaults)

    def thinking(self) -> str:
        level = self.fields.choice("thinking", ("off", "false", "none", "minimal", "low", "medium", "high"))
        return "none" if level in ("off", "false") else level

    def seconds(self, key: str) -> float | str | None:
        return self.rewrite.text(key) if "{{" in self.fields.text(key) else self.fields.number(key)

    def convert_script(self) -> Task:
        fields = self.fields
        if fields.word("inline"):
            program = {"python": self.rewrite.text("inline")}
        else:  # OC-Flow hands all three to a shell
            program = {"command": self.rewrite.required("command", "script", "file")}
            if program["command"].lstrip().startswith("{{"):
                fields.note("", "a value is one word to the shell now; to run it as a command, use `sh -c`")
        paths = [
            fields.word("cwd"),
            "" if fields.word("command", "inline") else fields.word("script", "file"),
        ]
        if any(path and not path.startswith("/") for path in paths):
            fields.note(
                "", "relative paths start at the Run's own folder now; use a full path, or add `repo`"
            )
        env = [
            {"name": name, "value": self.rewrite.nested(text(value), "env")}
            for name, value in fields.mapping("env").items()
        ]
        return program | present({"cwd": self.rewrite.text("cwd"), "env": env})

    def convert_llm(self) -> Task:
        session = self.fields.choice("session", ("shared", "isolated"))
        return present(
            {"thinking": self.thinking(), "session": session, "prompt": self.rewrite.required("prompt")}
        )

    def convert_agent(self) -> Task:
        task: Task = {
            "context": "none",
            "thinking": self.thinking(),
            "prompt": self.rewrite.required("message"),
        }
        if self.fields.flag("deliver"):
            route = {
                "channel": self.fields.word("deliver_channel"),
                "target": self.rewrite.text("deliver_target"),
            }
            if all(route.values()):
                task["deliver"] = route
                self.note_channel("deliver_channel", route["channel"])
            else:
                self.fields.drop("it needs both `deliver_channel` and `deliver_target`", "deliver")
        else:
            self.fields.drop("`deliver` is not true", "deliver_channel", "deliver_target")
        return present(task)

    def convert_skill(self) -> Task:
        self.fields.note(
            "action", "the agent has OpenClaw's own skills; add any others to its `skills` or `home`"
        )
        action, instruction = self.rewrite.required("action"), self.rewrite.text("instruction")
        return present({"action": action, "args": self.rewrite.data("args"), "instruction": instruction})

    def convert_subagent(self) -> Task:
        self.fields.drop("subagents start at once, and nothing polls them", *_TUNING)
        return present(
            {
                "label": self.rewrite.text("label"),
                "model": self.rewrite.text("model"),
                "thinking": self.thinking(),
                "wait": self.fields.flag("wait") or None,
                "mode": self.fields.choice("mode", ("run", "session")),
                "cleanup": self.fields.choice("cleanup", ("auto", "keep", "delete")).replace(
                    "delete", "auto"
                ),
                "prompt": self.rewrite.required("task"),
            }
        )

    def convert_wait_subagents(self) -> Task:
        self.fields.drop("nothing polls subagents", "poll_interval")
        cleanup = self.fields.choice("cleanup", ("auto", "completed", "keep", "all"))
        return present(
            {
                "tracker": self.rewrite.data("tracker"),
                "maxWait": self.fields.number("max_wait") or 600,
                "maxFailures": MAX_INSTANCES,  # OC-Flow reports a failure in its record, and goes on
                "extraFields": [text(name) for name in self.fields.items("extra_fields")],
                "cleanup": {"completed": "keep", "all": "auto"}.get(cleanup, cleanup),
            }
        )

    def convert_condition(self) -> Task:
        self.fields.required("if")
        return present(
            {"if": self.rewrite.expression("if"), "then": self.body("then"), "else": self.body("else")}
        )

    def convert_loop(self) -> Task:
        step, fields = self.step, self.fields
        task: Task = {"foreach": self.items()} if fields.raw("foreach") is not None else {}
        if not task:
            fields.required("foreach", "times")
            task["times"] = self.seconds("times")
        if (item := self.bindings.items[step.item]) != "item":
            task["as"] = item
        if not fields.flag("parallel"):
            fields.drop("`parallel` is not true", "max_parallel")
        elif shared := self.bindings.shared_by_rounds(step):
            fields.raw("max_parallel")
            fields.note(
                "parallel", f"the rounds take turns now, because each changes `{shared[0]}` for later steps"
            )
        elif "{{" in fields.text("max_parallel"):
            fields.note("max_parallel", "cannot be a template, so it is 4 now")
            task["parallelism"] = 4
        else:
            task["parallelism"] = fields.number("max_parallel") or 4
        if not step.bodies["do"]:
            raise fields.failure("", "needs `do` or `steps`")
        index = self.bindings.indexes.get(step)
        first = [{"id": index, "type": "code", "python": "result = loopIndex"}] if index else []
        return task | {"do": first + self.body("do")}

    def items(self) -> Any:
        written, value = self.fields.data("foreach"), self.rewrite.data("foreach")
        if not isinstance(value, str):
            return value if isinstance(value, list) else [value]
        match templates.parse(written):
            case [templates.Template(path)] if self.bindings.is_list(path):
                return value
            case [templates.Template()] if not value.startswith("\\"):
                given = value
            case _ if any(templates.references(value)):
                given = " + ".join(
                    templates.escape(repr(part)) if isinstance(part, str) else f'"{part.source}"'
                    for part in templates.parse(value)
                )
            case _:
                try:
                    parsed = json.loads(value)
                except ValueError:
                    return value.split(",")
                return parsed if isinstance(parsed, list) else [parsed]
        helper = self.bindings.helper(self.step, "items")
        self.before.append({"id": helper, "type": "code", "python": _AS_LIST.format(given)})
        return "{{" + helper + "}}"

    def convert_set(self) -> Task:
        return {"var": self.bindings.variables[self.fields.word("var")], "value": self.rewrite.data("value")}

    def convert_log(self) -> Task:
        level = _LEVELS.get(self.fields.word("level").lower())
        return present({"level": level}) | {"message": self.rewrite.text("message")}

    def convert_http(self) -> Task:
        task = {"method": self.fields.word("method").upper(), "url": self.rewrite.required("url")}
        written = {
            key: {
                name: value if isinstance(value, list) else text(value)
                for name, value in self.fields.mapping(key).items()
            }
            for key in ("headers", "params")
        }
        task |= {key: self.rewrite.nested(data(values), key) for key, values in written.items()}
        body = self.rewrite.data("body")
        return present(task) | ({} if body is None else {"body": body})

    def convert_code(self) -> Task:
        return {"python": self.rewrite.code()}

    def convert_wait(self) -> Task:
        if (until := self.rewrite.expression("until")) is None:
            return {"duration": self.seconds("seconds") or 0}
        every, longest = self.fields.number("poll_interval") or None, self.fields.number("max_wait") or None
        return present({"until": until, "pollInterval": every, "maxWait": longest})

    def convert_message(self) -> Task:
        channel = self.rewrite.text("channel") or "imessage"
        self.note_channel("channel", channel)
        self.fields.flag("direct")  # either way, the text is sent as it is
        optional = {key: self.rewrite.text(key) for key in ("account", "media", "message")}
        return present({"channel": channel, "target": self.rewrite.required("target"), **optional})

    def note_channel(self, key: str, channel: str) -> None:
        self.fields.note(key, f"a Run doesn't use your own OpenClaw: set up `{channel}` in the Flow's `env`")
