"""One model per task type. runner/steps/ runs those that do work; planner/ runs those that steer."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from clawflow.api.agent import Thinking
from clawflow.api.base import (
    DURATION_SCHEMA,
    Count,
    Duration,
    Id,
    Model,
    Period,
    Positive,
    Text,
    exactly_one,
    parse_duration,
)
from clawflow.api.env import HasEnv

TURN_TIMEOUT = 1800.0
TYPE = "What kind of task it is."

OnError = Literal["stop", "continue", "pause"]
Expression = Text | StrictBool
Variable = Annotated[str, Field(pattern=r"^[^\W\d]\w*$", max_length=63)]


def _templated(value: object) -> bool:
    return isinstance(value, str) and "{{" in value


def _duration_or_template(value: object) -> object:
    return value if _templated(value) else parse_duration(value)


class BaseTask(HasEnv):
    # Which fields hold templates and expressions, so that validation can check the names in them.
    templates: ClassVar[tuple[str, ...]] = ()
    expressions: ClassVar[tuple[str, ...]] = ()
    default_timeout: ClassVar[float | None] = None
    repeatable: ClassVar[bool] = False  # has no side effects, so an interrupted attempt just runs again

    type: str = Field(description=TYPE)
    id: Id = Field(default="", description="Its name in templates and status. Optional in a sequence.")
    name: str = Field(default="", description="A title for people.")
    depends_on: list[Id] = Field(default=[], description="The tasks that must end before it starts.")
    when: Expression | None = Field(default=None, description="An expression; if false, the task is skipped.")
    timeout: Period | None = Field(default=None, description="How long an attempt may take.")
    retries: Count | None = Field(default=None, description="Extra attempts after a failure.")
    retry_delay: Duration | None = Field(default=None, description="The pause before another attempt.")
    on_error: OnError | None = Field(default=None, description="What follows its last failed attempt.")
    rerun: bool | None = Field(
        default=None,
        description="Whether it runs again after feedback or a repair upstream. Else by its type.",
    )

    def bodies(self) -> dict[str, Sequence["BaseTask"]]:
        """The sequences nested in this task, by field."""
        return {}

    def dump(self) -> dict[str, Any]:
        return {"type": self.type} | super().dump()


class TurnTask(BaseTask):
    """A task that an agent does."""

    agent: Id | None = Field(
        default=None, description="Who does it; else `defaults.agent`, or the only agent."
    )
    thinking: Thinking | None = Field(default=None, description="Overrides the agent's `thinking`.")
    output_schema: dict[str, Any] | None = Field(default=None, description="A JSON Schema for its answer.")


class Review(Model):
    agent: Id = Field(description="The agent that judges the work.")
    prompt: str = Field(default="", description="What to look for; a template.")
    max_rounds: Positive = Field(default=3, description="How often it may judge before the task fails.")


class Approval(Model):
    message: str = Field(default="", description="What the person is asked; a template.")
    approvers: list[Text] = Field(default=[], description="The user names that may decide; else anyone.")
    timeout: Period | None = Field(default=None, description="How long to wait; else for ever.")
    on_timeout: Literal["reject", "approve"] = Field(default="reject", description="What silence means.")


class Deliver(Model):
    channel: Text = Field(description="An OpenClaw channel.")
    target: Text = Field(description="Whom to send the answer to; a template.")


def _approval_switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class AgentTask(TurnTask):
    """An agent works in its worktree, and the runner commits what it changed."""

    templates = ("prompt", "check", "review", "approval", "deliver")

    type: Literal["agent"] = Field(description=TYPE)
    prompt: Text = Field(description="What to do; a template.")
    context: Literal["dependencies", "none", "all"] = Field(
        default="dependencies", description="Whose reports are added to the prompt."
    )
    check: Text | None = Field(default=None, description="A shell command. A failure goes back to the agent.")
    check_attempts: Positive = Field(default=3, description="How often `check` may run.")
    review: Review | None = Field(default=None, description="Another agent judges the work until it passes.")
    approval: Annotated[
        Approval | None, BeforeValidator(_approval_switch, json_schema_input_type=Approval | bool)
    ] = Field(default=None, description="A person judges the work until it passes; `true` for the defaults.")
    deliver: Deliver | None = Field(default=None, description="Send the answer to a chat.")

    @model_validator(mode="after")
    def _approved_before_sent(self) -> Self:
        if self.approval and self.deliver:
            raise ValueError(
                "deliver would send the answer before its approval; use a message task after this"
            )
        return self


class LlmTask(TurnTask):
    """An agent answers a question. Nothing is committed."""

    templates = ("prompt",)

    type: Literal["llm"] = Field(description=TYPE)
    prompt: Text = Field(description="The question; a template.")
    session: Literal["shared", "isolated"] = Field(
        default="shared", description="Ask in the agent's session, or in a new one."
    )


class SkillTask(TurnTask):
    """An agent uses one of its skills."""

    templates = ("action", "args", "instruction")

    type: Literal["skill"] = Field(description=TYPE)
    action: Text = Field(description="The skill or tool to use.")
    args: Any = Field(default=None, description="Its arguments; templates.")
    instruction: str = Field(default="", description="More to tell the agent; a template.")


class SubagentTask(TurnTask):
    """A copy of an agent works in the background."""

    templates = ("prompt", "label", "model")

    type: Literal["subagent"] = Field(description=TYPE)
    prompt: Text = Field(description="What to do; a template.")
    label: str = Field(default="", description="A name for its record; a template.")
    model: Text | None = Field(default=None, description="Overrides the agent's `model`.")
    wait: bool = Field(default=False, description="Wait for it to end.")
    mode: Literal["run", "session"] = Field(
        default="run", description="With `session`, subagents of the same label share one session."
    )
    cleanup: Literal["auto", "keep"] = Field(
        default="auto", description="With `keep`, its session stays open until the Run's tasks end."
    )


class WaitSubagentsTask(BaseTask):
    """Collects subagents' records, in order."""

    templates = ("tracker",)

    type: Literal["waitSubagents"] = Field(description=TYPE)
    tracker: str | list[Any] | None = Field(
        default=None, description="A list of handles, or of objects that hold one; else all outstanding."
    )
    max_wait: Period | None = Field(default=None, description="After this, unfinished ones count as failed.")
    max_failures: Count = Field(default=0, description="How many may fail.")
    extra_fields: list[str] = Field(default=[], description="Fields to copy from the tracker's objects.")
    cleanup: Literal["auto", "keep"] = Field(
        default="auto", description="With `auto`, those unfinished after `maxWait` are stopped."
    )


class ScriptTask(BaseTask):
    """Runs a program. Its output is its stdout."""

    templates = ("command", "python", "file", "cwd", "commit")
    default_timeout = 300.0

    type: Literal["script"] = Field(description=TYPE)
    command: Text | None = Field(default=None, description="Source for `sh`.")
    python: Text | None = Field(default=None, description="Source for Python.")
    file: Text | None = Field(default=None, description="A script in the checkout.")
    cwd: Text | None = Field(default=None, description="Where to run, from the checkout's root.")
    workspace: Id | None = Field(default=None, description="Run in this agent's worktree.")
    commit: Text | None = Field(default=None, description="Keep its edits, with this commit message.")

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        exactly_one(self, "command", "python", "file")
        return self


class CodeTask(BaseTask):
    """Runs Python in a sandbox, over the names in scope."""

    default_timeout = 30.0
    repeatable = True

    type: Literal["code"] = Field(description=TYPE)
    python: Text = Field(description="The source. Its output is `result`, else what it prints.")


class HttpTask(BaseTask):
    """Makes an HTTP request."""

    templates = ("url", "method", "headers", "params", "body")
    default_timeout = 30.0

    type: Literal["http"] = Field(description=TYPE)
    url: Text = Field(description="The address; a template.")
    method: Text = Field(default="GET", description="The method.")
    headers: dict[str, Any] = Field(default={}, description="Headers; templates.")
    params: dict[str, Any] = Field(default={}, description="Query parameters; templates.")
    body: Any = Field(default=None, description="Text, or a value to send as JSON; templates.")
    expect_status: int | str | list[int | str] = Field(
        default="2xx", description="The statuses that mean success, such as 404 or `2xx`."
    )


class ConditionTask(BaseTask):
    """Runs one of two sequences."""

    expressions = ("if_",)

    type: Literal["condition"] = Field(description=TYPE)
    if_: Expression = Field(validation_alias="if", serialization_alias="if", description="An expression.")
    then: list["Task"] = Field(default=[], description="The tasks to run if it is true.")
    else_: list["Task"] = Field(
        default=[], validation_alias="else", serialization_alias="else", description="Those to run if not."
    )

    def bodies(self) -> dict[str, Sequence[BaseTask]]:
        return {"then": self.then, "else": self.else_}


class LoopTask(BaseTask):
    """Runs a sequence many times."""

    templates = ("foreach", "times")

    type: Literal["loop"] = Field(description=TYPE)
    foreach: str | list[Any] | None = Field(default=None, description="A list, or a template that gives one.")
    times: Count | str | None = Field(default=None, description="A number of rounds, or a template.")
    until: Expression | None = Field(default=None, description="An expression, tested after each round.")
    max_iterations: Positive = Field(default=100, description="With `until`: fail after this many rounds.")
    as_: Variable = Field(
        default="item", validation_alias="as", serialization_alias="as", description="The item's name."
    )
    do: list["Task"] = Field(min_length=1, description="The tasks of one round.")
    parallelism: Positive = Field(default=1, description="How many rounds run at once.")
    max_failures: Count = Field(default=0, description="How many rounds may fail.")

    @model_validator(mode="after")
    def _one_driver(self) -> Self:
        exactly_one(self, "foreach", "times", "until")
        if self.until is not None and self.parallelism > 1:
            raise ValueError("an until loop tests after each round, so it cannot have a parallelism")
        if isinstance(self.foreach, str) and not _templated(self.foreach):
            raise ValueError('foreach needs a list, or a template such as "{{items}}"')
        return self

    def bodies(self) -> dict[str, Sequence[BaseTask]]:
        return {"do": self.do}


class SetTask(BaseTask):
    """Sets a variable."""

    templates = ("value",)
    repeatable = True

    type: Literal["set"] = Field(description=TYPE)
    var: Variable = Field(description="The variable's name.")
    value: Any = Field(default=None, description="Its new value; templates.")


class LogTask(BaseTask):
    """Writes a line to the Run's log."""

    templates = ("message",)
    repeatable = True

    type: Literal["log"] = Field(description=TYPE)
    message: str = Field(description="The line; a template.")
    level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="Its level.")


class WaitTask(BaseTask):
    """Waits for some time, or for an expression to hold."""

    templates = ("duration",)
    expressions = ("until",)

    type: Literal["wait"] = Field(description=TYPE)
    duration: Annotated[float | str, BeforeValidator(_duration_or_template), DURATION_SCHEMA] | None = Field(
        default=None, description="How long to wait, or a template."
    )
    until: Expression | None = Field(default=None, description="An expression to wait for.")
    poll_interval: Period = Field(default=5.0, description="How often `until` is tested.")
    max_wait: Period = Field(default=300.0, description="With `until`: fail after this long.")

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        exactly_one(self, "duration", "until")
        return self


class MessageTask(BaseTask):
    """Sends a message to a chat or an inbox."""

    templates = ("message", "media", "url", "channel", "target", "account")
    default_timeout = 120.0

    type: Literal["message"] = Field(description=TYPE)
    message: str = Field(default="", description="The text; a template.")
    media: Text | None = Field(default=None, description="A file or address to attach.")
    url: Text | None = Field(default=None, description="An Apprise URL.")
    channel: Text | None = Field(default=None, description="An OpenClaw channel.")
    target: Text | None = Field(default=None, description="With `channel`: whom to send it to.")
    account: Text | None = Field(default=None, description="With `channel`: the account to send from.")

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        exactly_one(self, "url", "channel")
        if self.channel and not self.target:
            raise ValueError("a channel needs a target")
        if not (self.message or self.media):
            raise ValueError("needs a message or media")
        return self


class ApprovalTask(Approval, BaseTask):
    """Waits for a person's `approve` or `reject` Decision."""

    templates = ("message",)

    type: Literal["approval"] = Field(description=TYPE)


Task = Annotated[
    AgentTask
    | LlmTask
    | SkillTask
    | SubagentTask
    | WaitSubagentsTask
    | ScriptTask
    | CodeTask
    | HttpTask
    | ConditionTask
    | LoopTask
    | SetTask
    | LogTask
    | WaitTask
    | MessageTask
    | ApprovalTask,
    Field(discriminator="type"),
]


def walk(tasks: Sequence[BaseTask]) -> Iterator[BaseTask]:
    """Every task, nested ones too."""
    for task in tasks:
        yield task
        for body in task.bodies().values():
            yield from walk(body)
