"""Converts a ClawsomeFlow export (JSON): one flow, or a collection of them."""

import json
import re
import shlex
from typing import Any

from clawflow.api import templates
from clawflow.importers import agents
from clawflow.importers.conversion import Conversion, ImportFailure
from clawflow.importers.fields import Fields, present, text
from clawflow.importers.naming import Names, manifest, object_name

_PARAMETERS = "csflow.runtime.param_fields"
_ONE_PARAMETER = "csflow.runtime.requirement"

_SHORTEST_TIMEOUT = 4 * 3600


def convert(source: str, name: str) -> Conversion:
    conversion = Conversion()
    try:
        file = Fields(json.loads(source), "", conversion)
    except json.JSONDecodeError as error:
        raise ImportFailure(f"not valid JSON at line {error.lineno}: {error.msg}") from None
    if (version := file.word("clawsomeflow_template")) != "1":
        raise file.failure("clawsomeflow_template", f"only version 1 is known, not `{version}`")
    file.raw("kind")
    flows = [*file.objects("flows"), *([file.object("flow")] if file.has("flow") else [])]
    if not flows:
        raise file.failure("", "holds no `flow` or `flows`")
    for flow in flows:
        taken = [earlier["metadata"]["name"] for earlier in conversion.flows]
        spec = _Flow(flow).spec()
        conversion.flows.append(manifest(object_name([flow.word("name"), name], taken), spec))
        agents.note_credentials(spec["agents"], conversion)
    file.finish()
    return conversion


class _Flow:
    def __init__(self, flow: Fields) -> None:
        self.flow = flow
        self.body = flow.object("spec")
        self.agents = _by_id(self.body, "agents")
        self.tasks = _by_id(self.body, "tasks")
        agent_names, self.names = Names(self.agents), Names(self.tasks)
        self.agent_ids = {called: agent_names.task(called, "agent") for called in self.agents}
        self.task_ids = {called: self.names.task(called, "task") for called in self.tasks}
        self.variables = self.body.mapping("variables")
        self.parameters = self.take_parameters()
        for setting in [key for key in self.variables if key.startswith("csflow.")]:
            if text(self.variables.pop(setting)) != "false":
                self.body.note(
                    "variables", f"left out: the setting `{setting}`; `repo.merge` says how work is merged"
                )
        self.variable_names = {called: self.names.variable(called) for called in self.variables}

    def spec(self) -> dict[str, Any]:
        if not self.tasks:
            raise self.body.failure("tasks", "there are none")
        working = {called: agent for called, agent in self.agents.items() if not _is_external(agent)}
        spec = {
            "description": self.flow.text("description") or self.flow.text("name"),
            "inputs": {name: {"type": "string"} for name in self.parameters},
            "variables": {self.variable_names[called]: value for called, value in self.variables.items()},
            "repo": _repo(list(working.values())),
            "agents": [self.agent(called, agent) for called, agent in working.items()],
            "tasks": [self.task(called, task) for called, task in self.tasks.items()],
        }
        self.flow.raw("name")
        self.flow.raw("version")
        for fields in (self.flow, self.body, *working.values()):
            fields.finish()
        return spec

    def take_parameters(self) -> list[str]:
        """The values that a person is asked for at each run."""
        written = text(self.variables.pop(_PARAMETERS, "") or "")
        single = text(self.variables.pop(_ONE_PARAMETER, "") or "")
        try:
            listed = json.loads(written)
        except ValueError:
            listed = None
        names = map(text, listed) if isinstance(listed, list) else re.split(r"[,\n]", written)
        return list(dict.fromkeys(filter(None, map(str.strip, names)))) or ([single] if single else [])

    def agent(self, called: str, agent: Fields) -> dict[str, Any]:
        written = agent.raw("command") or []
        try:
            command = (
                shlex.split(written) if isinstance(written, str) else list(map(text, agent.items("command")))
            )
        except ValueError as error:
            raise agent.failure("command", str(error)) from None
        agent.drop("give the agent a `model`, `env` or `envFrom` instead", "profile")
        if agent.has("dispose_after_done") and not agent.flag("dispose_after_done"):
            agent.note("dispose_after_done", "left out: an agent stops after its last task")
        _failure_policy(agent)
        return present(
            {
                "name": self.agent_ids[called],
                **agents.program(agent, agent.word("kind").lower(), command),
                "leader": agent.flag("is_leader") or None,
                "merge": "never" if _merging(agent) == "skip" else None,
            }
        )

    def task(self, called: str, task: Fields) -> dict[str, Any]:
        owner = task.required("owner_agent_id").strip()
        if owner not in self.agents:
            raise task.failure("owner_agent_id", f"there is no agent `{owner}`")
        after = [text(other).strip() for other in task.items("depends_on")]
        if unknown := [other for other in after if other not in self.tasks]:
            raise task.failure("depends_on", f"there is no task `{unknown[0]}`")
        if task.flag("is_leader_summary") and not after:
            after = [other for other in self.tasks if other != called]
        converted = {
            "id": self.task_ids[called],
            "name": task.word("subject"),
            "type": "agent",
            "dependsOn": [self.task_ids[other] for other in dict.fromkeys(after)],
            "timeout": _timeout(task, _is_external(self.agents[owner])),
        }
        checkpoint = task.flag("requires_human_checkpoint")
        if _is_external(self.agents[owner]):
            task.note(
                "owner_agent_id",
                f"`{owner}` is external, so this is an `approval`: give its result as the comment",
            )
            converted |= {"type": "approval", "message": self.prompt(task)}
        else:
            converted |= {"agent": self.agent_ids[owner], **_failure_policy(self.agents[owner])}
            converted |= {"approval": checkpoint or None, "prompt": self.prompt(task)}
        task.finish()
        return present(converted)

    def prompt(self, task: Fields) -> str:
        goal, report = self.flow.word("description"), task.word("output_summary_requirement")
        paragraphs = [
            goal and f"The overall goal: {goal}",
            task.required("subject", "description").strip(),
            task.word("description") if task.word("subject") else "",
            report and f"Your answer must give: {report}",
        ]
        prompt = "".join(map(self.piece, templates.parse("\n\n".join(filter(None, paragraphs)))))
        given = (f"{templates.escape(name)}: {_template('inputs', name)}" for name in self.parameters)
        return "\n\n".join([prompt, *given])

    def piece(self, part: str | templates.Template) -> str:
        if isinstance(part, str):
            return templates.escape(part)
        name, *rest = part.path
        if name in self.variable_names:
            return _template(self.variable_names[str(name)], *rest)
        return (
            _template("inputs", name)
            if name in self.parameters and not rest
            else templates.escape(part.source)
        )


def _template(*path: str | int) -> str:
    return "{{" + templates.format_path(path) + "}}"


def _by_id(body: Fields, key: str) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    for item in body.objects(key):
        if found.setdefault(item.required("id").strip(), item) is not item:
            raise item.failure("id", "another has this id")
    return found


def _is_external(agent: Fields) -> bool:
    return agent.word("kind").lower() == "external" or bool(agent.raw("external"))


def _timeout(task: Fields, is_external: bool) -> float | None:
    """ClawsomeFlow's default is also its minimum, except for an external agent, whose 0 means no limit."""
    seconds = task.number("timeout_seconds")
    if seconds is None:
        return _SHORTEST_TIMEOUT
    if is_external or seconds >= _SHORTEST_TIMEOUT:
        return seconds or None
    task.note(
        "timeout_seconds", "is 4h, the minimum that ClawsomeFlow raised it to; a lower `timeout` holds now"
    )
    return _SHORTEST_TIMEOUT


def _merging(agent: Fields) -> str:
    return agent.choice("merge_strategy", ("manual", "auto", "skip", "agent_self"), "manual")


def _failure_policy(agent: Fields) -> dict[str, Any]:
    policy, retries = (
        agent.choice("on_failure", ("retry", "skip", "abort"), "retry"),
        agent.number("max_retries"),
    )
    if policy == "retry":
        return {"retries": (2 if retries is None else int(retries)) or None}
    return {"onError": "continue"} if policy == "skip" else {}


def _repo(team: list[Fields]) -> dict[str, Any] | None:
    """A Flow has one repository and one result, where each of these agents had its own."""
    places = {agent: (agent.word("repo"), agent.word("target_branch") or "main") for agent in team}
    members = [agent for agent in team if places[agent][0]]
    if not members:
        return None
    url, branch = chosen = places[members[0]]
    for agent in members:
        if places[agent] != chosen:
            agent.note("repo", f"left out: a Flow has one repository, so it works on {url} ({branch})")
        if _merging(agent) == "skip":
            agent.note(
                "merge_strategy", "is `merge: never` now, so later tasks get its report but not its files"
            )
    if "://" not in url and "@" not in url:
        members[0].note(
            "repo", "a path works with `clawflow run` and `up`; in a cluster, use the remote's address"
        )
    strategies = {_merging(agent) for agent in members} - {"skip"}
    if "manual" in strategies and len(strategies) > 1:
        members[0].note(
            "merge_strategy", "a Run has one result, so all agents' work waits for a `merge` Decision"
        )
    merge = "manual" if "manual" in strategies else "auto" if strategies else "never"
    return {"url": url, "branch": branch, "merge": merge}
