"""The tasks in which agents act on feedback, or repair a result that failed its check or has a conflict."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from clawflow.api.flow import FlowSpec
from clawflow.api.status import Delivery
from clawflow.api.tasks import AgentTask, BaseTask, LlmTask
from clawflow.planner.jobs import Check, Fault, Job
from clawflow.planner.lineage import Gate, Work, Works, contained, final_gates, in_order, last_on_each_line
from clawflow.planner.revision import Fix
from clawflow.planner.scope import Scope
from clawflow.planner.work import WorkNode

if TYPE_CHECKING:
    from clawflow.planner.block import Block

COMMENT = "feedback-comment"  # no variable can have this name
_QUOTE = "{{" + COMMENT + "}}"
_INHERITED = ("env", "env_from", "thinking", "timeout")


class Assignment(NamedTuple):
    base: Works  # what the agent starts from
    revises: tuple[Gate, ...]  # the tasks whose work it changes
    judges: tuple[Gate, ...]  # the tasks whose `review` and `approval` it must pass
    checks: tuple[Check, ...]
    whole: str | None = None  # the commit of the whole result, if `base` may be only a part of it
    fault: Fault | None = None  # of a repair


class FixTask(AgentTask):
    assignment: Any  # an Assignment, which pydantic need not look into


class FixNode(WorkNode):
    """An agent task that is held to the gates of the tasks that it revises."""

    def __init__(self, block: "Block", task: FixTask) -> None:
        self.assignment: Assignment = task.assignment
        super().__init__(block, task)

    @property
    def fix(self) -> Fix | None:
        """What it contributed, unless it left the result as it was."""
        if self.phase != "Succeeded" or (self.changed is False and not self.assignment.fault):
            return None
        if self._is_private and not self.gates():  # it has no task of its own whose report could change
            return None
        return Fix(self.after[0], self.assignment.revises)

    def gates(self) -> Sequence[Gate]:
        return self.assignment.judges

    def approvals(self) -> list[Gate]:
        return super().approvals() if self.changed else []

    def note_tried(self) -> None:
        """It is none of the Flow's own tasks."""

    def given(self) -> Works:
        return self.assignment.base

    def prepare(self, job: Job) -> None:
        assignment, gates = self.assignment, [gate for gate in self.gates() if gate.agent == self.agent]
        job.checks, job.whole, job.fault, job.revises = (
            assignment.checks,
            assignment.whole,
            assignment.fault,
            True,
        )
        if gates:  # its `env` may name a loop's item
            job.scope = Scope(gates[-1].scope, {COMMENT: self.block.scope[COMMENT]})

    def contribution(self, commit: str | None, also: Works, **fields: Any) -> Work:
        # It joins the graph only where the tasks that it revises are gone through again.
        # A `merge: never` agent hands on none of its files, so not those that it started from either.
        built_on = () if self._is_private else (*self.before, *also)
        return self.ledger.lineage.add(
            commit=commit, also=built_on, agent=self.agent, authored=fields["authored"]
        )


def feedback_tasks(
    flow: FlowSpec,
    named: Sequence[str],
    delivery: Delivery | None,
    result: Works,
    tried: Collection[Gate],
    pending: Sequence[Fix],
    comment: str,
) -> list[BaseTask]:
    """The named agents; else those whose work it is, and the leader picks if there are several.

    `tried` has each agent task that has run. `pending` are the fixes of an earlier round that have not passed
    the gates, and that their agents go on from.
    """
    able = [agent.name for agent in flow.agents if agent.merge != "never"] or [a.name for a in flow.agents]
    authors = [name for name in able if delivery and any(name == work.name for work in delivery.agents)]
    agents = [agent.name for agent in flow.agents if agent.name in named] or authors or able
    tasks: list[BaseTask] = []
    if not named and len(agents) > 1 and flow.leader:
        choice = {"type": "array", "items": {"enum": agents}, "minItems": 1}
        tasks.append(
            LlmTask(
                type="llm",
                id="route",
                agent=flow.leader.name,
                prompt=f"Which of {', '.join(agents)} should act on this feedback on the result?\n\n{_QUOTE}",
                output_schema={"type": "object", "properties": {"agents": choice}, "required": ["agents"]},
                on_error="stop",
            )
        )
    routed = bool(tasks)
    everything = in_order(contained(result))
    for name in agents:
        base, revises = _line_of(flow, name, result, everything)
        # Feedback may have the agent do again what was dropped, so that task's judges have their say too.
        done = {id(work.gate.task) for work in everything if work.gate}
        dropped = [gate for gate in tried if gate.agent == name and id(gate.task) not in done]
        checked = revises if any(gate.agent == name for gate in revises) else (*revises, *dropped)
        checks = tuple(check for gate in checked for check in gate.checks())
        others = any(work.authored for work in set(everything) - contained(base))
        whole = delivery.commit if delivery and others else None
        base = (*base, *(fix.work for fix in pending if fix.work.agent == name))
        tasks.append(
            _fix_task(
                name,
                f"A person reviewed the result and gave this feedback. Act on it.\n\n{_QUOTE}",
                Assignment(base, revises, _judges(flow, name, (*dropped, *revises)), checks, whole),
                name=comment.strip()[:200],  # for its commit's subject
                depends_on=["route"] if routed else [],
                when=f"{name!r} in route['data']['agents']" if routed else None,
            )
        )
    return tasks


def repair_task(flow: FlowSpec, result: Works, checks: Sequence[Check], fault: Fault, tries: int) -> FixTask:
    """It goes to the owner of the failed check, else to the last author, else to any agent that is able."""
    able = flow.able_agents
    everything = in_order(contained(result))
    suspects = [checks[fault.check].agent] if fault.check is not None else []
    suspects += [work.agent for work in reversed(everything) if work.authored]
    name = next(it for it in (*suspects, *able) if it and it in able)
    _, revises = _line_of(flow, name, result, everything)
    held_to = tuple(check._replace(attempts=tries) for check in checks)
    assignment = Assignment(result, revises, _judges(flow, name, revises), held_to, fault=fault)
    return _fix_task(
        name,
        "The work in this folder is about to be delivered.",
        assignment,
        check_attempts=tries,
        name="Pass the check" if fault.prompt else "Resolve conflicts",
    )


def _line_of(
    flow: FlowSpec, agent: str, result: Works, everything: Sequence[Work]
) -> tuple[Works, tuple[Gate, ...]]:
    """The work that the agent's fix starts from, and the tasks that it revises.

    Those are the agent's last tasks on each line of work. An agent that has only looked, or done nothing, has no
    line. It starts from the whole result, and so revises the last task on every line.
    """
    own = [work for work in everything if work.gate and work.gate.agent == agent]
    decisive = [work for work in own if work.decisive]
    last = last_on_each_line(decisive or own)
    gates = tuple(dict.fromkeys(work.gate for work in last if work.gate))
    if decisive or (own and flow.agent(agent).merge == "never"):
        return (*last, *(work for work in everything if work.authored and work.agent == agent)), gates
    return result, (*final_gates(result), *gates)


def _judges(flow: FlowSpec, agent: str, gates: Iterable[Gate]) -> tuple[Gate, ...]:
    """The rounds of a loop are one task, whose reviewer and approvers judge the fix once."""
    lands = flow.agent(agent).merge != "never"
    return tuple({id(gate.task): gate for gate in gates if lands or gate.agent == agent}.values())


def _fix_task(agent: str, prompt: str, assignment: Assignment, **fields: Any) -> FixTask:
    if own := [gate.task for gate in assignment.judges if gate.agent == agent]:
        fields = {name: getattr(own[-1], name) for name in (*_INHERITED, "check_attempts")} | fields
    return FixTask.model_construct(
        type="agent",
        id=f"fix-{agent}",
        agent=agent,
        prompt=prompt,
        context="none",
        on_error="stop",
        assignment=assignment,
        **fields,
    )
