"""What the planner asks the runner to do, and how the runner answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from clawflow.api.env import HasEnv
from clawflow.api.tasks import BaseTask


class Seat(NamedTuple):
    """A session and its worktree: an agent's own, or a copy for a parallel round or a subagent."""

    agent: str
    copy: str = ""  # unique per copy; any text
    model: str | None = None  # overrides the agent's


class Report(NamedTuple):
    """What a finished task tells the tasks after it."""

    task: str
    agent: str | None
    phase: str
    text: str  # its whole output as text, or its error


class Undo(NamedTuple):
    """A script's commit that a later one replaces, and the commit that the script began from."""

    commit: str
    start: str


class Check(NamedTuple):
    """A shell command that work must pass: a task's `check`, or the Flow's."""

    command: str
    attempts: int
    env: HasEnv
    scope: Mapping[str, Any]
    timeout: float | None = None
    agent: str | None = None  # whose task it belongs to


class Review(NamedTuple):
    """A task's `review`, with the `env` and the names that its prompt can read."""

    seat: Seat
    prompt: str
    rounds: int
    env: HasEnv
    scope: Mapping[str, Any]


class Fault(NamedTuple):
    """Why a result cannot land as it is. Both causes go to an agent to repair."""

    reason: str  # CheckFailed or MergeConflict
    message: str
    check: int | None = None  # the position of the check that failed
    target: str | None = None  # the target's commit, if the fault is in the merge with that
    prompt: str = ""  # what to tell the agent of a failed check


class Inputs(Protocol):
    """What a job builds on. Its tracked files are `commits` merged, less `undo`, and nothing else."""

    def commits(self) -> Sequence[str]:
        """The commits that the task must see, in the order to merge them."""

    def undo(self) -> Sequence[Undo]:
        """What to take out again after that merge, in order."""

    def scripts(self) -> Collection[str]:
        """The paths of the scripts whose uncommitted edits a script must see."""

    def is_dropped(self, script: str) -> bool:
        """Whether no task may see what the script of this path left."""


class Upstream(Inputs, Protocol):
    def reports(self) -> Sequence[Report]:
        """The reports due to the task, by its `context` and by whether it is the leader's last."""


class EvaluateTask(BaseTask):
    """The planner has no secrets and runs no user's code, so it has the runner work values out.

    The output is the truth of `expression` if there is one, else `template` rendered.
    """

    repeatable = True
    default_timeout = 30.0

    type: str = "evaluate"
    expression: str | None = None
    template: Any = None


class DeliverTask(BaseTask):
    """Join the upstream commits into the result, run the job's checks on it, and push it.

    The output is a Delivery, dumped, with the result's `tree` and any `fault`.
    """

    repeatable = True
    default_timeout = 300.0

    type: str = "deliver"
    landed: list[str] = []  # commits of the result that the target has, and that so are no longer changes
    authors: dict[str, str] = {}  # the agent that wrote each commit
    proposed: str | None = None  # the commit of its pull request. Only what passes is pushed to that


class CheckMergeTask(BaseTask):
    """Merge commits with the target as it is now, and run the job's checks on that.

    The output has the merge's `tree`, or a `fault`.
    """

    repeatable = True
    default_timeout = 300.0

    type: str = "check_merge"
    commits: list[str] = []


class SetAsideTask(BaseTask):
    """Push the work of a task that a person rejected to a branch of its own."""

    repeatable = True

    type: str = "setAside"


class CloseTask(BaseTask):
    """End the Run's processes, push what is left, and delete the branches that hold nothing of their own.

    The output says why some work is not pushed, if so.
    """

    repeatable = True

    type: str = "close"


@dataclass(slots=True)
class Job:
    path: str  # the task's id in status
    task: BaseTask
    scope: Mapping[str, Any]  # every name in scope but `env`; never change its values
    upstream: Upstream
    number: int = 1  # counts attempts from 1
    timeout: float | None = None
    seat: Seat | None = None  # of a turn, or of a script with a `workspace`
    checks: tuple[Check, ...] = ()
    reviews: tuple[Review, ...] = ()
    revises: bool = False  # it acts on feedback or repairs the result
    whole: str | None = None  # of feedback: the result's commit, if the agent is given only its own part
    fault: Fault | None = None  # what a repair must mend
    merge_only: bool = False  # the task is done already, and takes a turn only if its commits conflict
    feedback: str | None = None  # a person rejected the last round, and said this
    resumes: int = 0  # how often this attempt's runner died
    checkpoints: dict[str, Any] = field(default_factory=dict)

    @property
    def seats(self) -> tuple[Seat, ...]:
        return tuple(filter(None, [self.seat, *(review.seat for review in self.reviews)]))


@dataclass(slots=True)
class Result:
    output: Any = None  # JSON data
    commit: str | None = None  # the head of its worktree, if that holds any work
    changes: dict[str, Any] = field(default_factory=dict)  # variables and their new values
    appends: dict[str, list[Any]] = field(default_factory=dict)  # lists, and the items added to their ends
    changed: bool | None = None  # of a task that can commit: whether it changed files
    start: str | None = None  # the commit that it began from


class Failure(NamedTuple):
    reason: str
    message: str
    fatal: bool = False  # neither `onError: continue` nor `maxFailures` lets the Run go on


class Start(NamedTuple):
    job: Job


class Stop(NamedTuple):
    path: str


class Prepare(NamedTuple):
    """The seat will be needed next."""

    seat: Seat


class Release(NamedTuple):
    """The seat has done its last task."""

    seat: Seat


Action = Start | Stop | Prepare | Release
