"""Runs checks in a folder, and remembers which trees have passed which, so that none is run twice on a result."""

import asyncio
import hashlib
import json
from typing import Any, NamedTuple

from clawflow import processes
from clawflow.api.base import format_duration
from clawflow.api.reasons import Reason
from clawflow.api.tasks import TURN_TIMEOUT
from clawflow.planner.jobs import Check, Fault, Undo
from clawflow.runner.agents import prompts
from clawflow.runner.attempt import Attempt, TaskFailure
from clawflow.runner.git.place import Folder
from clawflow.runner.git.pusher import append_log, read_log
from clawflow.runner.setting_up import visitor
from clawflow.runner.values import render_text
from clawflow.runner.values.shell import shell_command

RESULT_LOG = "(check)"
_KEPT_BYTES = 2**20
_MESSAGE_CHARACTERS = 1500


class CheckFailure(NamedTuple):
    position: int  # of the check among those that were asked for
    command: str
    ending: str  # how it ended, to follow "the check" in a sentence
    output: str

    @property
    def prompt(self) -> str:
        return prompts.failed_check(self.command, self.ending, self.output)

    def message(self, subject: str, circumstance: str = "") -> str:
        return f"{subject} {self.ending}{circumstance}: {self.output[-_MESSAGE_CHARACTERS:]}".removesuffix(
            ": "
        )


class Exactly(NamedTuple):
    """The `Upstream` of something that looks at one commit and nothing else."""

    commit: str | None

    def commits(self) -> list[str]:
        return [self.commit] if self.commit else []

    def undo(self) -> list[Undo]:
        return []

    def scripts(self) -> list[str]:
        return []

    def is_dropped(self, script: str) -> bool:
        return False


async def check_work(attempt: Attempt[Any], place: Folder) -> CheckFailure | None:
    """Run the job's checks on the task's last commit."""
    checks = _distinct(attempt)
    return await _run(attempt, place, checks, attempt.job.path) if checks else None


async def check_result(attempt: Attempt[Any], commit: str, tree: str, subject: str) -> Fault | None:
    """Run those of the job's checks that `tree` has not passed yet, in a folder of their own."""
    passed = {key for it, key in read_log(attempt.run.folder.passed) if it == tree}
    if not (checks := {key: it for key, it in _distinct(attempt).items() if key not in passed}):
        return None
    with attempt.queued():  # each check has a time limit of its own
        place = await attempt.run.workspace.result_folder()
        await place.begin(visitor(attempt, Exactly(commit), set_up=False), keep=False)
        failure = await _run(attempt, place, checks, RESULT_LOG)
    attempt.note(
        Reason.RUNNING, f"the check of {subject} {'failed' if failure else 'passed'}", warning=bool(failure)
    )
    if failure is None:
        return None
    message = failure.message(f"the check of {subject}")
    return Fault(
        Reason.CHECK_FAILED,
        message,
        failure.position,
        prompt=prompts.join(prompts.CHECKED_AFRESH, failure.prompt),
    )


def _distinct(attempt: Attempt[Any]) -> dict[str, tuple[int, Check]]:
    """The job's checks, by a key that is equal for the same command in the same environment."""
    environment, found = attempt.run.environment, dict[str, tuple[int, Check]]()
    for position, check in enumerate(attempt.job.checks):
        command = render_text(check.command, environment.scope(check.scope, check.env))
        env = sorted(environment.for_process(check.scope, check.env).items() - environment.base.items())
        text = json.dumps(attempt.run.mask.data([command, *map(list, env)]))
        found.setdefault(hashlib.sha256(text.encode()).hexdigest(), (position, check))
    return found


async def _run(
    attempt: Attempt[Any], place: Folder, checks: dict[str, tuple[int, Check]], log: str
) -> CheckFailure | None:
    upstream = attempt.job.upstream if attempt.job.seat else Exactly(None)
    try:
        async with place.checking(visitor(attempt, upstream)) as checked:
            for position, check in checks.values():
                if not attempt.job.seat:
                    attempt.note(Reason.RUNNING, "running the check")
                command, passed, ending, output = await _execute(attempt, place, check)
                attempt.run.log(log, f"\nThe check {ending}.\n{output}\n")
                if not passed:
                    return CheckFailure(position, command, ending, output)
    except TaskFailure as failure:
        if failure.reason != Reason.SETUP_FAILED or not attempt.run.flow.setup:
            raise
        # The work has changed what `setup` reads, so an agent can mend this as it would a failed check.
        command = attempt.run.mask(attempt.run.flow.setup.run)
        return CheckFailure(next(iter(checks.values()))[0], command, "could not be set up", failure.message)
    for key in checks if checked.tree else ():
        append_log(attempt.run.folder.passed, str(checked.tree), key)
    return None


async def _execute(attempt: Attempt[Any], place: Folder, check: Check) -> tuple[str, bool, str, str]:
    """The command, whether it passed, how it ended, and what it printed. All is masked."""
    printed, run = bytearray(), attempt.run
    scope = run.environment.scope(check.scope, check.env)

    def collect(stream: processes.Stream, data: bytes) -> None:
        printed.extend(data)
        del printed[:-_KEPT_BYTES]

    seconds = check.timeout or (attempt.job.seat and attempt.job.timeout) or TURN_TIMEOUT
    try:
        with shell_command(check.command, scope) as argv:
            async with asyncio.timeout(seconds):
                env = run.environment.for_process(check.scope, check.env)
                done = await processes.run(argv, env=env, cwd=place.path, keep_tail=True, on_output=collect)
        passed, ending = not done.returncode, processes.describe_exit(done.returncode)
    except TimeoutError:
        field = "its task's `timeout`" if check.agent else "`defaults.timeout`"
        passed, ending = False, f"did not end within {format_duration(seconds)}, which {field} can raise"
        if attempt.job.seat:
            raise TaskFailure(Reason.TIMEOUT, f"the check {ending}") from None
    output = prompts.shorten(run.mask(printed.decode(errors="replace")).strip(), prompts.REPORT_LIMIT)
    return run.mask(render_text(check.command, scope)), passed, ending, output
