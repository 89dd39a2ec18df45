"""What the whole Run shares while it is planned: the time of the event in hand, totals, and what to tell."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from clawflow.api.flow import FlowSpec
from clawflow.api.references import ancestry
from clawflow.api.status import Usage
from clawflow.api.tasks import AgentTask, BaseTask, LlmTask, SkillTask, walk
from clawflow.planner.jobs import Action, Seat
from clawflow.planner.lineage import Gate, Lineage, Works

if TYPE_CHECKING:
    from clawflow.planner.subagents import Subagent


class Told(NamedTuple):
    """A wire.Transition, unmasked and cheap to make."""

    number: int
    at: float
    reason: str
    message: str
    warning: bool = False
    task: str | None = None
    task_type: str | None = None
    seconds: float | None = None
    hand_off: float | None = None
    output: Any = None


class Ledger:
    def __init__(self, flow: FlowSpec, now: float) -> None:
        self.flow = flow
        self.now = now
        self.task_ids = {task.id for task in flow.all_tasks()}
        self.actions: list[Action] = []
        self.transitions: list[Told] = []  # the engine takes them
        self.usage: Usage | None = None
        self.instances = 0
        self.output_bytes = 0
        self.lineage = Lineage()
        self.own_work: dict[Seat, Works] = {}  # what each seat has done that can no longer be dropped
        self.tried: dict[
            int, Gate
        ] = {}  # the last instance to run of each agent task, by the task's identity
        # Only feedback or a repair goes back over the tasks, so other Runs need not remember them.
        self.revisable = bool(flow.agents and (flow.repo or flow.feedback))
        self.summary = _leaders_last_task(flow)
        self.result: str | None = None
        self.subagents: dict[str, Subagent] = {}
        self.uncollected: dict[str, Subagent] = {}  # those that no task has waited for
        self._agenda: deque[Callable[[], None]] = deque()
        self._counts: dict[str, int] = {}

    def count(self, what: str) -> int:
        """1, then 2, and so on, for each `what`."""
        self._counts[what] = self._counts.get(what, 0) + 1
        return self._counts[what]

    def tell(self, reason: str, message: str, **details: Any) -> None:
        self.transitions.append(Told(self.count("(transition)"), self.now, str(reason), message, **details))

    def later(self, step: Callable[[], None]) -> None:
        """Do `step` within this event, but off the stack: a chain of skipped tasks can be very long."""
        self._agenda.append(step)

    def drain(self) -> None:
        while self._agenda:
            self._agenda.popleft()()

    def over_budget(self) -> str | None:
        budget, usage = self.flow.budget, self.usage
        if budget and usage:
            if budget.cost_usd and (usage.cost_usd or 0) >= budget.cost_usd:
                return f"spent ${usage.cost_usd:g} of a budget of ${budget.cost_usd:g}"
            if budget.tokens and usage.tokens >= budget.tokens:
                return f"spent {usage.tokens:,} tokens of a budget of {budget.tokens:,}"
        return None


def _leaders_last_task(flow: FlowSpec) -> BaseTask | None:
    """In a graph, that is the one with the most tasks upstream of it."""
    if not (leader := flow.leader):
        return None
    above = ancestry(flow.body)
    order = sorted(flow.body, key=lambda task: above[task.id].bit_count()) if flow.tasks else flow.body
    turns = [task for task in walk(order) if isinstance(task, AgentTask | LlmTask | SkillTask)]
    return next((task for task in reversed(turns) if flow.agent_name(task) == leader.name), None)
