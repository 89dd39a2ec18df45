"""Converts a ClawTeam template (TOML).

There, agents coordinate by running `clawteam` commands that their prompts spell out. Here the
runner does that, so who sends to whom becomes `dependsOn`, and the commands leave the prompts.
A template leaves the rest of the order to its leader, so that is told from roles and tasks' subjects.
"""

import re
import tomllib
from collections import defaultdict
from typing import Any

from clawflow.api import templates
from clawflow.importers import agents
from clawflow.importers.conversion import Conversion, ImportFailure
from clawflow.importers.fields import Fields, present, text
from clawflow.importers.naming import Names, manifest, object_name

_SEND = re.compile(r"""`?clawteam inbox send \S+ (?P<to>[^\s`]+) "(?P<message>[^"]*)"`?""")
_COMMAND = re.compile(r"\bclawteam (?:inbox|task|board|workspace|spawn|team|lifecycle|plan|cost|session)\b")
_PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{(?:goal|team_name|agent_name)\})")
_PLANNING = re.compile(
    r"\b(spec(ification)?s?|requirements|breakdown|break down|plan|design)\b", re.IGNORECASE
)
_CONCLUDING = re.compile(r"\b(final|synthesi|summar|review)", re.IGNORECASE)
_BUILDERS = {"dev", "developer", "coder", "programmer", "implementer"}
_TESTERS = {"qa", "test", "tester", "quality", "reviewer"}
_PLAN_ONLY = "The team has not started. Do only these tasks now; your answer is what the others work from."
_CLOSING = (
    "Coordination is done for you: the reports that you need come with this prompt, and your answer goes "
    "to whoever needs it. Don't wait for anyone, and run no clawteam commands."
)


def convert(source: str, name: str) -> Conversion:
    conversion = Conversion()
    try:
        file = Fields(tomllib.loads(source), "", conversion)
    except tomllib.TOMLDecodeError as error:
        raise ImportFailure(f"not valid TOML: {error}") from None
    template = file.object("template")
    team = template.word("name") or name
    leader = template.object("leader")
    members: dict[str, Fields] = {}
    for member in [*template.objects("agents"), leader]:
        if members.setdefault(member.required("name").strip(), member) is not member:
            raise member.failure("name", "another agent has this name")
    lead = leader.word("name")
    names = Names(members)
    ids = {called: names.task(called, "agent") for called in members}
    assigned = _assignments(template, members, lead)
    senders = _senders(members, lead)
    _test_after_building(members, lead, senders)
    plans = [line for line in assigned[lead] if _is_planning(line)] if len(members) > 1 else []
    assigned[lead] = [line for line in assigned[lead] if line not in plans]
    first = [names.task("plan", "agent", own=False)] if plans else []
    default_command = template.items("command") or ["claude"]

    team_agents = []
    tasks: list[dict[str, Any]] = []
    for called, member in members.items():
        command = [text(word) for word in member.items("command") or default_command]
        agent = {
            "name": ids[called],
            **agents.program(member, "", command),
            "description": member.word("type"),
        }
        team_agents.append(present(agent | {"leader": called == lead or None}))
        role = _role(member, {"{team_name}": team, "{agent_name}": called}, called == lead)
        if called == lead and plans:
            tasks.insert(0, _task(first[0], ids[called], [], _prompt(role, plans, _PLAN_ONLY)))
        after = [*first, *(ids[sender] for sender in senders[called])]
        tasks.append(_task(ids[called], ids[called], after, _prompt(role, assigned[called])))
        member.finish()

    if template.word("backend") not in ("", "tmux"):
        template.drop("agents always run in tmux", "backend")
    spec = {
        "description": template.text("description"),
        "inputs": {"goal": {"type": "string", "description": "What the team is to do"}},
        "agents": team_agents,
        "tasks": tasks,
    }
    template.finish()
    file.finish()
    if plans:
        leader.note("", f"its planning is the task `{first[0]}` now, which all the others wait for")
    conversion.note("", "the leader now works last, on the others' reports; it doesn't hand out tasks")
    conversion.note("", "add `repo` to have the team work on a repository")
    agents.note_credentials(team_agents, conversion)
    conversion.flows.append(manifest(object_name([team, name]), spec))
    return conversion


def _task(id_: str, agent: str, after: list[str], prompt: str) -> dict[str, Any]:
    return present({"id": id_, "type": "agent", "agent": agent, "dependsOn": after, "prompt": prompt})


def _is_planning(assignment: str) -> bool:
    subject = assignment.partition(": ")[0]
    return bool(_PLANNING.search(subject)) and not _CONCLUDING.search(subject)


def _test_after_building(members: dict[str, Fields], lead: str, senders: dict[str, list[str]]) -> None:
    """Make those who test or review wait for those who write the code."""
    roles = {
        called: set(re.findall(r"[a-z]+", f"{called} {member.word('type')}".lower()))
        for called, member in members.items()
        if called != lead
    }
    builders = [called for called, role in roles.items() if role & _BUILDERS and not role & _TESTERS]
    for tester in (called for called, role in roles.items() if role & _TESTERS):
        if added := [
            it for it in builders if it not in senders[tester] and not _waits_for(it, tester, senders)
        ]:
            senders[tester] += added
            members[tester].note("", f"by its role, it waits for the work of {', '.join(added)} now")


def _assignments(template: Fields, members: dict[str, Fields], lead: str) -> dict[str, list[str]]:
    assigned: dict[str, list[str]] = defaultdict(list)
    for task in template.objects("tasks"):
        owner = task.word("owner")
        if owner not in members:
            task.note("owner", "names no agent of the team, so the leader does the task")
        line = ": ".join(filter(None, (task.required("subject").strip(), task.word("description"))))
        assigned[owner if owner in members else lead].append(line)
        task.finish()
    return assigned


def _senders(members: dict[str, Fields], lead: str) -> dict[str, list[str]]:
    """For each agent, those whose reports it waits for."""
    senders: dict[str, list[str]] = {called: [] for called in members}
    senders[lead] = [called for called in members if called != lead]
    for called in senders[lead]:
        for receiver in dict.fromkeys(send["to"] for send in _SEND.finditer(members[called].text("task"))):
            if receiver in (lead, called) or receiver not in members:
                continue
            if _waits_for(called, receiver, senders):
                members[called].note(
                    "task", f"`{receiver}` works first, so it won't get this agent's message"
                )
            else:
                senders[receiver].append(called)
    return senders


def _waits_for(agent: str, other: str, senders: dict[str, list[str]]) -> bool:
    earlier = list(senders[agent])
    for sender in earlier:
        earlier += [name for name in senders[sender] if name not in earlier]
    return other in earlier


def _role(member: Fields, known: dict[str, str], is_leader: bool) -> str:
    lines, dropped = [], 0
    for line in member.text("task").strip().splitlines():
        if not is_leader:  # a worker's message is its report, and often sets the report's form
            line = _SEND.sub(r'answer in the form "\g<message>"', line)
        if _COMMAND.search(line):
            dropped += 1
        else:
            lines.append(line)
    if dropped:
        member.note("task", f"left out: {dropped} line(s) of clawteam commands, whose work the runner does")
    role = "\n".join(lines).strip()
    if "{goal}" not in role:
        role += "\n\nThe team's goal: {goal}"
    known = known | {"{{": "{", "}}": "}"}
    pieces = role.strip().split("{goal}")
    filled = (_PLACEHOLDER.sub(lambda match: known[match[0]], piece) for piece in pieces)
    return "{{inputs.goal}}".join(map(templates.escape, filled))


def _prompt(role: str, assigned: list[str], *instructions: str) -> str:
    parts = [role]
    if assigned:
        parts.append(templates.escape("Your tasks:\n" + "\n".join(f"- {line}" for line in assigned)))
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join([*parts, *instructions, _CLOSING]))
