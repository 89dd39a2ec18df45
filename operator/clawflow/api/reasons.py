"""Every reason that a condition or an Event can give. docs/reasons.md is generated from this."""

from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.meaning = meaning
        return member

    # Under way
    PENDING = "Pending", "It has not started: its dependencies, or a runner, are not ready."
    QUEUED = (
        "Queued",
        "It waits for room: `parallelism`, a busy agent, `concurrency`, the pool's `maxRuns` or its turn to merge.",
    )
    STARTED = "Started", "It has started."
    RUNNING = "Running", "It is at work."
    RETRYING = "Retrying", "An attempt failed, and another follows after `retryDelay`."
    RESUMED = "Resumed", "It goes on after its runner was replaced, or after `suspend` was unset."
    SESSION_RESTARTED = "SessionRestarted", "An agent's session could not be resumed, so it has a new one."
    SLEEPING = "Sleeping", "A `wait` task waits for its time."
    SUSPENDED = "Suspended", "`spec.suspend` is set. Unset it to go on."
    AWAITING_APPROVAL = "AwaitingApproval", "It waits for an `approve` or `reject` Decision."
    PAUSED = "Paused", "A task with `onError: pause` failed. Send a `retry` or `skip` Decision."
    AWAITING_REVIEW = "AwaitingReview", "The result waits for a `merge`, `dismiss` or `feedback` Decision."
    AWAITING_FEEDBACK = "AwaitingFeedback", "The feedback window is open. `dismiss` closes it early."
    DELIVERING = "Delivering", "The result is being pushed, merged or proposed."
    SETTING_UP = "SettingUp", "The Flow's `setup` is running in its workspace. Its log is `(setup)`."
    REWOUND = "Rewound", "Earlier work was taken out of an agent's workspace, and the agent was told."
    TARGET_MOVED = "TargetMoved", "The merge with the target has not passed the check yet, so it is checked."
    REPAIRING = "Repairing", "The result failed its check or has a conflict, and an agent is repairing it."
    DECIDED = "Decided", "A Decision took effect."
    LOGGED = "Logged", "A `log` task wrote this."

    # Ended well
    VALID = "Valid", "The Flow or Agent has no mistakes."
    COMPLETED = "Completed", "It succeeded."
    NO_CHANGES = "NoChanges", "The Run succeeded and changed no file, so there was nothing to review."
    MERGED = "Merged", "The result is on the target branch."
    PULL_REQUEST_OPENED = "PullRequestOpened", "The result is proposed in a pull request."
    DISMISSED = "Dismissed", "A person declined to merge the result. Its branch stays."

    # Not run
    WHEN_FALSE = "WhenFalse", "Its `when` was false. Its output is null and its dependents run."
    UPSTREAM_FAILED = "UpstreamFailed", "Another task failed first. A `retry` Decision goes on from there."
    SKIPPED = "Skipped", "A person skipped it. Its output is null and its dependents run."
    CANCELLED = "Cancelled", "The Run was cancelled, or the task around it was stopped."

    # Failed
    INVALID = "Invalid", "The spec has mistakes. The message gives the path of each."
    INVALID_INPUT = "InvalidInput", "An input is missing, unknown or mistyped. Apply a Run with a new name."
    TIMEOUT = "Timeout", "It ran past its `timeout` or `maxWait`, and its processes were ended."
    EXIT_CODE = "ExitCode", "A script exited with an error. The message has the end of its stderr."
    CHECK_FAILED = "CheckFailed", "`check` still failed after `checkAttempts`. The message has its output."
    REVIEW_FAILED = "ReviewFailed", "The reviewing agent still objected after `maxRounds`."
    INVALID_OUTPUT = "InvalidOutput", "The answer still did not fit `outputSchema` after its repair turns."
    AGENT_ERROR = "AgentError", "The agent's CLI or its provider failed. Check the key, model and transcript."
    AGENT_REPORTED = "AgentReported", "The agent's answer opened with `FAILED:`."
    AGENT_NOT_ALLOWED = (
        "AgentNotAllowed",
        "A local runner starts real agents only with `--allow-host-agents`.",
    )
    BUDGET_EXCEEDED = "BudgetExceeded", "The Run has spent its `budget`."
    LIMIT_EXCEEDED = "LimitExceeded", "A stated limit was passed. The message gives its number."
    TEMPLATE_ERROR = "TemplateError", "A template names something that is not there, or gives the wrong type."
    EXPRESSION_ERROR = "ExpressionError", "An expression raised an error."
    CODE_ERROR = "CodeError", "A `code` task raised an error or passed its caps."
    HTTP_ERROR = "HttpError", "A request failed, or its status was not in `expectStatus`."
    MESSAGE_FAILED = "MessageFailed", "A message or notification could not be sent."
    VARIABLE_CONFLICT = "VariableConflict", "Parallel rounds or unordered tasks changed the same variable."
    TOO_MANY_FAILURES = "TooManyFailures", "More rounds or subagents failed than `maxFailures` allows."
    REJECTED = "Rejected", "A person rejected it, or nobody answered in time."
    SETUP_FAILED = "SetupFailed", "The Flow's `setup` command failed in a worktree."
    MISSING_SECRET = "MissingSecret", "A Secret or ConfigMap, or a key of one, is not there. Create it."
    REPO_UNREACHABLE = (
        "RepoUnreachable",
        "The repository could not be read. Check its URL, branch and Secret.",
    )
    GIT_ERROR = "GitError", "A Git command failed. The message has its output."
    SECRET_IN_COMMIT = (
        "SecretInCommit",
        "A file holds a Secret's value. Remove or ignore it; keep values that are not secret in a ConfigMap.",
    )
    WORK_REFUSED = (
        "WorkRefused",
        "Work is past `repo.limits`, changes a file in `repo.protect`, or is where no commit can hold it.",
    )
    TARGET_BUSY = "TargetBusy", "The target moved during each of five checks of the merge. `retry` goes on."
    MERGE_CONFLICT = "MergeConflict", "Commits conflict in the files named. The branches are kept."
    PUSH_REJECTED = (
        "PushRejected",
        "The remote refused the push, as for a protected branch. The work is kept.",
    )
    PULL_REQUEST_FAILED = "PullRequestFailed", "The forge refused the pull request. The branch is pushed."
    WORK_NOT_PUSHED = "WorkNotPushed", "The last push did not succeed within 60 s."
    RUNNER_LOST = "RunnerLost", "The runner died during the attempt. `retries` applies."
    VOLUME_LOST = "VolumeLost", "The Run's journal is gone. It never starts over unasked; apply a new Run."
    INTERNAL_ERROR = "InternalError", "A fault in Clawflow, or a full disk. The runner's log has the details."

    # The operator's own
    FLOW_NOT_FOUND = "FlowNotFound", "The Run waits for its Flow, or for the revision that it names."
    AGENT_NOT_FOUND = "AgentNotFound", "The Run waits for an Agent that its Flow names."
    UNSCHEDULABLE = "Unschedulable", "No node of the pool can take the pod. The Run starts once one can."
    IMAGE_PULL_FAILED = "ImagePullFailed", "The node cannot pull an image. Check its name and pull Secret."
    POD_NOT_STARTED = "PodNotStarted", "A quota, a policy, the volume or a container holds up the pod."
    NODE_LOST = "NodeLost", "The runner's node does not answer. The Run goes on once the pod is gone."
    DEPENDS_ON_UNMERGED = "DependsOnUnmerged", "The chosen agents' work builds on another's. Add that agent."
    POOL_UNAVAILABLE = "PoolUnavailable", "The Flow's pool is not there, or not open to this namespace."
    RUNNER_UNREACHABLE = "RunnerUnreachable", "The runner does not answer. Status catches up once it does."
    RELEASED = "Released", "The Run only waits, so its runner is gone. A Decision or a timer wakes it."
    FORBIDDEN = "Forbidden", "Under `policy: Forbid`, the Flow's `concurrency.limit` was reached."
    REPLACED = "Replaced", "Under `policy: Replace`, a newer Run took its place."
    TRIGGERED = "Triggered", "A trigger started a Run."
    TRIGGER_FAILED = "TriggerFailed", "The API server refused a trigger's Run. It is tried again."
    TRIGGER_HELD = "TriggerHeld", "A schedule is at its `maxUnfinished`. Its last tick fires once a Run ends."
    NOT_APPROVED = "NotApproved", "The runner asked for a merge that no Decision or `repo.merge` allows."

    # Of a Decision
    BOUND = "Bound", "The Decision has its wait, and is on its way to the runner."
    RUN_NOT_FOUND = "RunNotFound", "There is no Run of that name."
    WRONG_RUN = "WrongRun", "The Decision is for an earlier Run of the same name."
    NOT_WAITING = "NotWaiting", "Nothing waits for that action. The message says what does."
    TOO_EARLY = "TooEarly", "The Decision was made before the wait began. Make another."
    AMBIGUOUS = "Ambiguous", "Several tasks wait for that action. Name one in `task`."
    NOT_AN_APPROVER = "NotAnApprover", "`by` is not among the task's `approvers`."
    COMMIT_CHANGED = "CommitChanged", "`commit` is not the commit under review."
    ALREADY_DECIDED = "AlreadyDecided", "Another Decision answered the same wait first."
