"""What the resources report. The operator is the only writer; a runner sends it the Run's progress."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from clawflow.api.base import Model
from clawflow.api.flow import Concurrency
from clawflow.api.run import Action

Phase = Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]
TaskPhase = Literal["Pending", "Running", "Waiting", "Succeeded", "Failed", "Skipped", "Cancelled"]
FINISHED = frozenset({"Succeeded", "Failed", "Cancelled"})


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str
    last_transition_time: str
    observed_generation: int | None = None


class Usage(Model):
    """What turns cost. A figure that no CLI reported is absent, never zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = Field(default=None, validation_alias="costUSD", serialization_alias="costUSD")
    partial: bool = Field(default=False, description="Some turns did not report a figure that others did.")

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def plus(self, other: "Usage | None") -> "Usage":
        if other is None:
            return self
        total: dict[str, Any] = {"partial": self.partial or other.partial}
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            known = [figure for figure in (getattr(self, name), getattr(other, name)) if figure is not None]
            total[name] = round(sum(known), 6) if known else None
            total["partial"] |= len(known) == 1
        return Usage(**total)


class Iterations(Model):
    total: int | None = None
    succeeded: int
    failed: int
    running: int


class TaskStatus(Model):
    id: str = Field(description="Its path, such as `each[3].classify`.")
    phase: TaskPhase
    attempts: int = 0
    agent: str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    commit: str | None = None
    output: str | None = Field(default=None, description="A preview.")
    usage: Usage | None = None
    branch: Literal["then", "else"] | None = Field(
        default=None, description="Of a condition: which it chose."
    )
    iterations: Iterations | None = None
    conditions: list[Condition] = []


class Wait(Model):
    """Something that a Decision can answer. A failed Run has one too, for `retry`."""

    id: str = Field(description="Unique within the Run; never used again.")
    actions: list[Action]
    since: str
    task: str | None = None
    tasks: list[str] = Field(default=[], description="Of a failed Run: the failed tasks.")
    message: str = ""
    approvers: list[str] = []
    skip_approvers: dict[str, list[str]] = Field(
        default={}, description="For each task that is or holds a gate with `approvers`: who may `skip` it."
    )
    agents: list[str] = Field(default=[], description="The agents that `feedback` can name.")
    deadline: str | None = None
    commit: str | None = None


class AgentWork(Model):
    name: str
    commits: list[str] = Field(description="The tips of this agent's work within the result.")
    needs: list[str] = Field(default=[], description="The other agents whose work it builds on.")


class ScriptWork(Model):
    commits: list[str] = Field(
        description="The tips of the scripts' commits that build on the same agents' work."
    )
    needs: list[str] = Field(default=[], description="Those agents.")


class PullRequestStatus(Model):
    url: str
    number: int


class PublishRequest(Model):
    """The runner asks for its result to be merged or proposed. The operator decides whether it may be."""

    id: str
    decision: str | None = Field(
        default=None, description="The UID of the `merge` Decision, if there was one."
    )
    title: str = ""
    body: str = ""
    passed: list[str] | None = Field(
        default=None, description="The trees that have passed the result's check. Absent if it has no check."
    )


DeliveryState = Literal[
    "Pushed",
    "NoChanges",
    "AwaitingReview",
    "Publishing",
    "Checking",
    "Merged",
    "PullRequestOpen",
    "Dismissed",
    "Failed",
]


class Delivery(Model):
    state: DeliveryState
    branch: str | None = None
    commit: str | None = None
    base: str | None = Field(default=None, description="The newest commit of the target that it builds on.")
    target: str | None = Field(default=None, description="The branch that the result is for.")
    check: Literal["Passed", "Failed", "None"] | None = Field(
        default=None, description="How the result fared in its check. `None`: the Flow gives it no check."
    )
    diff_stat: str | None = None
    agents: list[AgentWork] = []
    scripts: list[ScriptWork] = []
    request: PublishRequest | None = None
    merged_commit: str | None = None
    pull_request: PullRequestStatus | None = None

    def commits_of(self, agents: Sequence[str]) -> list[str]:
        """What a merge of only these agents lands: their work, and scripts' commits that need no other's."""
        own = (
            commit for name in agents for work in self.agents if work.name == name for commit in work.commits
        )
        derived = (
            it for work in self.scripts if agents and set(work.needs) <= set(agents) for it in work.commits
        )
        return list(dict.fromkeys([*own, *derived]))


class DecisionRecord(Model):
    name: str
    action: Action
    at: str
    by: str = ""
    task: str | None = None
    comment: str = ""


class RunProgress(Model):
    """The part of a Run's status that its runner reports."""

    phase: Phase | None = None
    reason: str | None = None
    message: str | None = None
    progress: str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    usage: Usage | None = None
    tasks: list[TaskStatus] = []
    waits: list[Wait] = []
    wake_at: str | None = Field(default=None, description="When its next timer is due.")
    delivery: Delivery | None = None
    decisions: list[DecisionRecord] = []
    outputs: dict[str, Any] = {}
    result: str | None = Field(default=None, description="The leader's last answer.")


class RunnerStatus(Model):
    """Where the Run's runner lives."""

    pod: str | None = None
    node: str | None = None
    directory: str | None = Field(default=None, description="A local runner's folder.")
    state: Literal["Active", "Released"] | None = Field(
        default=None, description="Released: the runner is gone and its volume is kept."
    )
    since: str | None = Field(default=None, description="When it was last woken or given an order.")
    generation: int | None = Field(default=None, description="Of the spec that it last acted on.")
    transitions: int | None = Field(default=None, description="How many of them have become Events.")
    unpushed: bool = Field(default=False, description="The volume may hold work that is not on the remote.")


class Status(Model):
    observed_generation: int | None = None
    conditions: list[Condition] = []


class RunStatus(RunProgress, Status):
    flow: str | None = Field(default=None, description="The Flow's name, or `(inline)`.")
    flow_revision: str | None = Field(
        default=None, description="The ControllerRevision with the pinned Flow."
    )
    pool: str | None = None
    concurrency: Concurrency | None = None
    replaced_by: str | None = Field(default=None, description="The Run that cancels it by `policy: Replace`.")
    runner: RunnerStatus | None = Field(default=None, description="Set for as long as the Run has a volume.")


class TriggerStatus(Model):
    name: str
    schedule: str | None = Field(default=None, description="With its time zone.")
    last_tick: str | None = Field(default=None, description="Ticks up to this time are dealt with.")
    next_tick: str | None = None
    generation: int | None = Field(default=None, description="Of the spec that `onChange` last fired for.")
    last_run: str | None = None


class FlowStatus(Status):
    triggers: list[TriggerStatus] = []


class Binding(Model):
    """The wait that a Decision answers, and what was under review at that moment."""

    run_uid: str = Field(validation_alias="runUID", serialization_alias="runUID")
    wait: str
    commit: str | None = None
    only: list[str] = Field(default=[], description="The tips of the chosen agents' work.")


class DecisionStatus(Status):
    binding: Binding | None = None
