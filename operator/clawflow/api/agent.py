"""Agents: the reusable Agent resource, and an agent as a Flow names it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from clawflow.api.base import Id, Model, Reference, Text
from clawflow.api.env import HasEnv

Kind = Literal["claude", "codex", "gemini", "qwen", "opencode", "kimi", "nanobot", "openclaw", "custom"]
Thinking = Literal["none", "minimal", "low", "medium", "high"]


def _branch_name(branch: str) -> str:
    if re.search(r"^[-/.]|[\x00-\x20~^:?*\[\\]|\.\.|@\{|//|/\.|[/.]$|\.lock$", branch):
        raise ValueError(f"{branch!r} is not a Git branch name")
    return branch


Branch = Annotated[Text, AfterValidator(_branch_name)]


class GitSource(Model):
    url: Text = Field(description="An HTTPS or SSH address; for a local runner, also a path.")
    secret_ref: Reference | None = Field(default=None, description="The Secret with the Git credential.")

    @field_validator("url")
    @classmethod
    def _no_credential(cls, url: str) -> str:
        if re.match(r"\w+://[^/@]*:[^/@]*@", url):
            raise ValueError(
                "holds a password, which everyone could read; put it in a Secret and set secretRef"
            )
        return url


class Remote(GitSource):
    branch: Branch = Field(default="main", description="The branch to start from and deliver to.")


class Skill(Model):
    name: Id = Field(description="The skill's name.")
    content: Text = Field(description="Its SKILL.md.")


class AgentSpec(HasEnv):
    """A reusable agent, which a Flow names with `agentRef`."""

    kind: Kind | None = Field(default=None, description="Which CLI it is.")
    description: str = Field(default="", description="What it is for.")
    model: Text | None = Field(default=None, description="The model, as its CLI names it.")
    thinking: Thinking | None = Field(default=None, description="How much it reasons.")
    instructions: str = Field(default="", description="Standing instructions for all its tasks.")
    skills: list[Skill] = Field(default=[], description="Skills to install for it.")
    tools: Literal["all", "readOnly", "none"] = Field(default="all", description="What it may do.")
    command: list[str] = Field(default=[], description="The argv of a `custom` agent, or of a kind's CLI.")
    args: list[str] = Field(default=[], description="More arguments for its command.")
    protocol: Literal["acp"] | None = Field(default=None, description="Drive a `custom` command over ACP.")
    home: Remote | None = Field(default=None, description="A Git repo with its identity, skills and memory.")


class FlowAgent(AgentSpec):
    name: Id = Field(description="What tasks call it.")
    agent_ref: Reference | None = Field(
        default=None, description="An Agent. Fields set here override its own."
    )
    leader: bool = Field(default=False, description="Its last task gets every report and gives the result.")
    merge: Literal["never"] | None = Field(
        default=None, description="Keep its commits off every other branch."
    )

    @model_validator(mode="after")
    def _kind_or_reference(self) -> Self:
        if not (self.kind or self.agent_ref):
            raise ValueError("needs a kind or an agentRef")
        return self

    def inheriting(self, agent: AgentSpec) -> "FlowAgent":
        """This agent with the Agent that it refers to written out in it."""
        base, own = agent.dump(), self.model_dump(mode="json", exclude_unset=True, exclude={"agent_ref"})
        joined = {name: base.get(name, []) + own.get(name, []) for name in ("env", "envFrom", "skills")}
        return FlowAgent.model_validate(base | own | joined)
