"""What a publisher may touch. The operator fixes it at start, and nothing a runner sends can widen it."""

from pathlib import Path
from typing import Self

from pydantic import Field

from clawflow.api.agent import Remote
from clawflow.api.base import Model
from clawflow.api.flow import FlowSpec
from clawflow.api.repo import PullRequest, Repo
from clawflow.api.wire import RunBrief


class PublisherConfig(Model):
    prefix: str = Field(pattern=r"^clawflow/[A-Za-z0-9_.-]+/$")
    secrets: Path  # holds <Secret>/<key>
    diff: Path  # where the result's diff goes
    masked: list[Path] = Field(default=[])  # the folders of the tasks' Secrets
    repo: Repo | None = None
    homes: dict[str, Remote] = Field(default={})  # by agent
    pull_request: PullRequest = Field(default_factory=PullRequest)

    @property
    def pin(self) -> Path:
        """The file that names the Run's target. It is beside the diff, where no runner in a pod can write."""
        return self.diff.with_name("target.json")

    @classmethod
    def for_run(cls, brief: RunBrief, *, secrets: Path, mounts: Path, diff: Path) -> Self | None:
        """None when the Run needs no publisher. `mounts` is laid out as for the runner."""
        flow = brief.flow
        homes = {agent.name: agent.home for agent in flow.agents if agent.home}
        if flow.repo is None and not homes:
            return None
        return cls(
            prefix=brief.branch_prefix,
            secrets=secrets,
            diff=diff,
            masked=sorted({mounts / it.kind / it.name for it in flow.mounts() if it.kind == "secrets"}),
            repo=flow.repo,
            homes=homes,
            pull_request=flow.repo.pull_request if flow.repo else PullRequest(),
        )


def secret_names(flow: FlowSpec) -> set[str]:
    """The Secrets that go to the publisher."""
    remotes = (flow.repo, *(agent.home for agent in flow.agents))
    return {remote.secret_ref.name for remote in remotes if remote and remote.secret_ref}
