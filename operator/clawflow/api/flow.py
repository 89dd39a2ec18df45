"""The Flow resource: what to do, with which agents, on which repository. validation.py checks it whole."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from clawflow.api.agent import AgentSpec, FlowAgent
from clawflow.api.base import Count, Duration, Id, Model, ObjectName, Period, Positive, Text, exactly_one
from clawflow.api.env import HasEnv, Mount
from clawflow.api.repo import Repo, Setup
from clawflow.api.tasks import BaseTask, OnError, Task, TurnTask, walk

InputType = Literal["string", "integer", "number", "boolean", "array", "object"]


class Input(Model):
    type: InputType = Field(default="string", description="The type of its value.")
    description: str = Field(default="", description="What it is for.")
    default: Any = Field(
        default=None, description="Its value if a Run gives none. Without one it is required."
    )
    enum: list[Any] | None = Field(default=None, description="The only values allowed.")


class Budget(Model):
    cost_usd: float | None = Field(
        default=None, gt=0, validation_alias="costUSD", serialization_alias="costUSD", description="Dollars."
    )
    tokens: Positive | None = Field(default=None, description="Input and output tokens together.")


class Resources(Model):
    requests: dict[str, str | int | float] = Field(default={}, description="As in a container.")
    limits: dict[str, str | int | float] = Field(default={}, description="As in a container.")


class Runner(Model):
    image: Text | None = Field(default=None, description="An image that the pool allows.")
    resources: Resources | None = Field(default=None, description="Within what the pool allows.")


class Defaults(Model):
    agent: Id | None = Field(default=None, description="The agent of tasks that name none.")
    retries: Count = Field(default=0, description="Extra attempts after a failure.")
    retry_delay: Duration = Field(default=5.0, description="The pause before another attempt.")
    on_error: OnError = Field(default="stop", description="What follows a task's last failed attempt.")
    timeout: Period | None = Field(default=None, description="How long an attempt at work may take.")


NotifiedPhase = Literal["Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]


class Notify(Model):
    phases: list[NotifiedPhase] = Field(default=["Waiting", "Failed"], description="The phases to tell of.")
    url: Text = Field(description="An Apprise URL; a template.")
    message: str = Field(default="", description="The text; a template. Else the Run's phase and message.")


class Feedback(Model):
    window: Period = Field(description="How long to wait for a `feedback` Decision after delivery.")


class Concurrency(Model):
    limit: Positive = Field(default=1, description="How many Runs of this Flow may be under way.")
    policy: Literal["Queue", "Forbid", "Replace"] = Field(default="Queue", description="What one more does.")


class Trigger(Model):
    name: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=30, description="Its name.")
    schedule: Text | None = Field(default=None, description="A cron expression.")
    time_zone: Text = Field(default="UTC", description="The schedule's IANA time zone.")
    on_change: bool = Field(default=False, description="Start one Run per change of the Flow's spec.")
    inputs: dict[str, Any] = Field(default={}, description="The inputs of its Runs.")
    history_limit: Count = Field(default=10, description="How many of its finished Runs to keep.")
    max_unfinished: Positive = Field(
        default=5, description="A schedule starts no Run while this many of its Runs have not finished."
    )

    @model_validator(mode="after")
    def _one_cause(self) -> Self:
        if bool(self.schedule) == self.on_change:
            raise ValueError("needs exactly one of schedule, onChange: true")
        return self


def _command_alone(value: object) -> object:
    return {"run": value} if isinstance(value, str) else value


class FlowSpec(HasEnv):
    """A workflow of agents and deterministic steps."""

    description: str = Field(default="", description="What it is for.")
    revision: Text | None = Field(
        default=None, description="Any label; a Run's `flowRef.revision` waits for it."
    )
    inputs: dict[str, Input] = Field(default={}, description="What a Run gives it, by name.")
    variables: dict[str, Any] = Field(default={}, description="Variables and their first values.")
    pool: ObjectName = Field(default="default", description="A node pool that the cluster's admin named.")
    runner: Runner | None = Field(default=None, description="The runner's container.")
    repo: Repo | None = Field(default=None, description="The Git repository to work on.")
    setup: Annotated[Setup | None, BeforeValidator(_command_alone, json_schema_input_type=Setup | str)] = (
        Field(
            default=None,
            description="Prepares each workspace: a shell command, or an object with one in `run`.",
        )
    )
    check: Text | None = Field(
        default=None,
        description="A shell command that the result must pass. Else the last `check` on each line of work.",
    )
    check_attempts: Positive = Field(default=3, description="How often the result may fail `check`.")
    budget: Budget | None = Field(default=None, description="What a Run may spend.")
    timeout: Period | None = Field(default=None, description="How long a Run's tasks may take in all.")
    parallelism: Positive = Field(default=8, description="How many turns and scripts run at once.")
    defaults: Defaults = Field(default_factory=Defaults, description="Settings for tasks that have none.")
    agents: list[FlowAgent] = Field(default=[], description="The agents.")
    tasks: list[Task] | None = Field(default=None, min_length=1, description="Tasks ordered by `dependsOn`.")
    steps: list[Task] | None = Field(
        default=None, min_length=1, description="Tasks, each after the one before."
    )
    finally_: list[Task] = Field(
        default=[],
        validation_alias="finally",
        serialization_alias="finally",
        description="Steps that run last, whatever the outcome.",
    )
    outputs: dict[str, Any] = Field(
        default={}, description="What a Run reports in `status.outputs`; templates."
    )
    notify: list[Notify] = Field(default=[], description="Whom to tell of a Run's phases.")
    feedback: Feedback | None = Field(default=None, description="Wait for feedback after delivery.")
    concurrency: Concurrency | None = Field(default=None, description="Limits Runs at the same time.")
    triggers: list[Trigger] = Field(default=[], description="What starts Runs by itself.")

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        exactly_one(self, "tasks", "steps")
        if self.steps:
            _name_steps(self.steps, "")
        for task in walk([*self.body, *self.finally_]):
            for body in task.bodies().values():
                _name_steps(body, "")
        _name_steps(self.finally_, "finally-")
        return self

    @model_serializer(mode="wrap")
    def _setup_as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        # A serializer on the field itself would make pydantic dump its default too.
        data = dump(self)
        if self.setup and self.setup.dump().keys() == {"run"} and "setup" in data:
            data["setup"] = self.setup.run
        return data

    @property
    def body(self) -> Sequence[BaseTask]:
        return self.tasks or self.steps or []

    @property
    def leader(self) -> FlowAgent | None:
        return next((agent for agent in self.agents if agent.leader), None)

    @property
    def able_agents(self) -> list[str]:
        """The agents that can change the result."""
        return [agent.name for agent in self.agents if agent.merge != "never" and agent.tools == "all"]

    def all_tasks(self) -> Iterator[BaseTask]:
        return walk([*self.body, *self.finally_])

    def agent(self, name: str) -> FlowAgent:
        return next(agent for agent in self.agents if agent.name == name)

    def agent_name(self, task: TurnTask) -> str | None:
        """Who does `task`. Never None in a valid Flow."""
        return task.agent or self.defaults.agent or (self.agents[0].name if len(self.agents) == 1 else None)

    def mounts(self) -> list[Mount]:
        """The Secrets and ConfigMaps that its runner reads. Git credentials are not among them."""
        holders: list[HasEnv] = [self, *filter(None, [self.setup]), *self.agents, *self.all_tasks()]
        return list(dict.fromkeys(mount for holder in holders for mount in holder.own_mounts()))

    def pinned(self, agents: Mapping[str, AgentSpec]) -> "FlowSpec":
        """This Flow with each `agentRef` written out. Raises KeyError with the name of a missing Agent."""
        whole = [a.inheriting(agents[a.agent_ref.name]) if a.agent_ref else a for a in self.agents]
        return self.model_copy(update={"agents": whole})


def _name_steps(steps: Sequence[BaseTask], prefix: str) -> None:
    taken = {step.id for step in steps}
    for number, step in enumerate(steps, 1):
        if not step.id:
            step.id = f"{prefix}{step.type}-{number}"
            while step.id in taken:
                step.id += "_"
