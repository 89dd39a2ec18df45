"""A Flow's repository, and the `setup` that prepares each workspace of it."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from clawflow.api.agent import Branch, GitSource
from clawflow.api.base import Count, Model, Period, Positive, Text
from clawflow.api.env import HasEnv

# A pushed CI file runs with the repository's secrets before anyone has reviewed it, and the last two say
# which servers a clone contacts.
PROTECTED_PATHS = (
    ".github/workflows/**",
    ".github/actions/**",
    ".gitea/workflows/**",
    ".forgejo/workflows/**",
    ".gitlab-ci.yml",
    ".gitlab/ci/**",
    ".gitmodules",
    ".lfsconfig",
)

_SIZE_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def parse_size(value: object) -> int:
    """Bytes, from a Kubernetes quantity such as `50Mi`, or from a number."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([a-zA-Z]*)", str(value).strip())
    if not match or match[2] not in _SIZE_UNITS:
        raise ValueError(f"{value!r} is not a size; write 50Mi, 1Gi or a number of bytes")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def format_size(size: int) -> str:
    unit = next((unit for unit in ("Gi", "Mi", "Ki") if size >= _SIZE_UNITS[unit]), "")
    return f"{round(size / _SIZE_UNITS[unit], 1):g} {unit}B"


Size = Annotated[
    int,
    BeforeValidator(parse_size),
    Field(gt=0),
    WithJsonSchema({"type": ["string", "number"], "format": "size"}),
]


def _inside_the_repository(path: object) -> object:
    if isinstance(path, str) and (".." in path.split("/") or re.search(r"[\0\n]|^[!:]", path)):
        raise ValueError(f"{path!r} is not a path from the repository's root")
    return path


RepoPath = Annotated[Text, BeforeValidator(_inside_the_repository)]


class PullRequest(Model):
    title: str = Field(default="", description="Its title; a template.")
    body: str = Field(default="", description="Its description; a template. Else the leader's answer.")
    labels: list[Text] = Field(default=[], description="Labels to put on it.")
    draft: bool = Field(default=False, description="Open it as a draft.")
    branch: Text | None = Field(default=None, description="A fixed branch, so that Runs update the open one.")
    forge: Literal["github", "gitlab"] | None = Field(default=None, description="Else told from `repo.url`.")
    api_base: Text | None = Field(default=None, description="The forge's API. Else told from `repo.url`.")


class Limits(Model):
    file_size: Size = Field(default=50 * 2**20, description="The largest file that is not in LFS, in bytes.")
    new_files: Count = Field(default=2000, description="How many files one task may add.")


class Repo(GitSource):
    branch: Branch | None = Field(
        default=None, description="The branch to start from and deliver to. Else the remote's default branch."
    )
    merge: Literal["manual", "auto", "never", "pullRequest"] = Field(
        default="manual", description="What becomes of the result branch."
    )
    pull_request: PullRequest = Field(default_factory=PullRequest, description="For `merge: pullRequest`.")
    submodules: bool = Field(default=True, description="Check submodules out.")
    lfs: bool = Field(default=True, description="Download the content of Git LFS files.")
    tags: bool = Field(default=True, description="Fetch tags.")
    depth: Positive | None = Field(default=None, description="Fetch only this many commits of history.")
    sparse: list[RepoPath] = Field(
        default=[], description="Check out only these folders, and the root's files."
    )
    limits: Limits = Field(default_factory=Limits, description="Work past these is never pushed.")
    protect: list[RepoPath] = Field(
        default=list(PROTECTED_PATHS), description="Globs of the files that no task may change."
    )


class Setup(HasEnv):
    run: Text = Field(description="A shell command that prepares a workspace.")
    inputs: list[RepoPath] | None = Field(
        default=None,
        description="Globs of the files whose change runs it again. Else the usual manifests and lock files.",
    )
    timeout: Period = Field(default=1800.0, description="How long it may take.")
