"""The `agent` task: an agent works until its work is committed, and its `check` and its reviewer pass.

The planner also runs subagents, feedback and repairs as tasks of this type.
"""

import contextlib
import itertools
from typing import Any

from clawflow.api.reasons import Reason
from clawflow.api.tasks import AgentTask
from clawflow.planner.jobs import Review
from clawflow.publisher.merging import Conflict
from clawflow.runner import checks
from clawflow.runner.agents import answers, channels, duties, prompts
from clawflow.runner.agents.conversation import Answer, Conversation
from clawflow.runner.attempt import Attempt, Result, TaskFailure
from clawflow.runner.git.committing import Refused
from clawflow.runner.git.failures import as_task_failure
from clawflow.runner.git.place import Folder
from clawflow.runner.values import render_text


async def run(attempt: Attempt[AgentTask]) -> Result:
    task, job, scope = attempt.task, attempt.job, attempt.scope
    if job.merge_only and (shared := attempt.run.workspace.shared):
        with contextlib.suppress(Conflict), as_task_failure():
            return Result(
                commit=await shared.joiner.join(job.upstream.commits(), job.upstream.undo()), changed=False
            )
    # Rendered first, so that a mistake in one fails the task before any turn is paid for.
    request = render_text(task.prompt, scope)
    criteria = [render_text(it.prompt, attempt.run.environment.scope(it.scope, it.env)) for it in job.reviews]
    target = render_text(task.deliver.target, scope) if task.deliver else ""
    async with duties.conversation(attempt) as talk:
        worktree = await talk.enter(keep=True)
        work = _Work(talk, worktree, request)
        await work.accept(await _first_answer(talk, request))
        if worktree.changed or not job.revises:  # else the reviewers have passed these files before
            await work.pass_reviews(criteria)
        worktree.finish()
        if task.deliver and not job.merge_only:
            channel, text = task.deliver.channel, attempt.run.mask(work.answer.text)
            agent = talk.session.agent
            await attempt.once(
                "deliver",
                lambda: channels.send(attempt, channel=channel, target=target, text=text, agent=agent),
            )
        result = await duties.result(talk, work.answer, work.head)
        result.changed = worktree.changed
        return result


async def _first_answer(talk: Conversation[AgentTask], request: str) -> Answer:
    attempt, job = talk.attempt, talk.attempt.job
    if job.feedback is None and (job.merge_only or (job.fault and not job.fault.prompt)):
        talk.take_up(request)  # settling the conflicts was all that it had to do
        return Answer("Resolved conflicts.")
    parts = (
        job.fault and job.fault.prompt,
        job.whole and prompts.whole_result(job.whole),
        duties.reports(attempt),
    )
    comment = "" if job.feedback is None else prompts.sent_back("A person", job.feedback)
    return await talk.ask(prompts.join(request, *parts, prompts.WORK_RULES), comment=comment)


class _Work:
    def __init__(self, talk: Conversation[AgentTask], worktree: Folder, request: str) -> None:
        self.answer = Answer("")
        self.head: str | None = None
        self._talk = talk
        self._attempt = talk.attempt
        self._worktree = worktree
        self._request = request
        self._tries = itertools.count(1)

    async def accept(self, answer: Answer) -> None:
        """Has the agent go on from `answer` until its work is committed and passes the checks."""
        attempt, self.answer = self._attempt, answer
        for number in itertools.count(1):
            # A try is journalled if turns follow it, so that a resumed attempt takes the same way.
            if (key := f"try-{next(self._tries)}") in attempt.job.checkpoints:
                outcome = attempt.job.checkpoints[key]
            else:
                outcome = await self._try(number)
                if "prompt" in outcome or attempt.job.reviews:
                    attempt.recorder.checkpoint(attempt.job, key, outcome)
            if "prompt" not in outcome:
                self.head = outcome["head"]
                return
            self.answer = await self._talk.follow_up(outcome["prompt"])

    async def _try(self, number: int) -> dict[str, Any]:
        """The work's `head`, or else the `prompt` that tells the agent what to mend."""
        attempt, allowed = self._attempt, self._attempt.task.check_attempts
        try:
            head = await self._worktree.commit(duties.commit_message(attempt, self._request, self.answer))
        except Refused as refused:
            if number >= allowed:
                raise
            problem = attempt.run.mask(refused.message)
            attempt.note(refused.reason, f"{problem}; the agent is on it", warning=True)
            return {"prompt": prompts.not_saved(problem)}
        if not (failure := await checks.check_work(attempt, self._worktree)):
            return {"head": head}
        of = f"{number} of {(allowed := attempt.job.checks[failure.position].attempts)}"
        if number >= allowed:
            raise TaskFailure(Reason.CHECK_FAILED, failure.message("the check", f" on try {of}"))
        attempt.note(Reason.RUNNING, f"check {of} failed; the agent is on it")
        return {"prompt": failure.prompt}

    async def pass_reviews(self, criteria: list[str]) -> None:
        """Until every reviewer has passed the work as it then is."""
        attempt, reviews = self._attempt, self._attempt.job.reviews
        reviewers = [
            Conversation(attempt, review.seat, role=f"review{index or ''}")
            for index, review in enumerate(reviews)
        ]
        objections, index = [0] * len(reviews), 0
        while index < len(reviews):
            review, reviewer, name = reviews[index], reviewers[index], reviewers[index].session.name
            attempt.note(
                Reason.RUNNING, f"{name} is reviewing, round {objections[index] + 1} of {review.rounds}"
            )
            objection = await self._objection(reviewer, criteria[index])
            await duties.save_home(reviewer)
            if objection is None:
                index += 1
                continue
            objections[index] += 1
            await self._send_back(review, name, objection, objections[index])
            index = 0
        for reviewer in reviewers:
            self._talk.usage = reviewer.usage.plus(self._talk.usage) if reviewer.usage else self._talk.usage

    async def _send_back(self, review: Review, name: str, objection: str, number: int) -> None:
        if number == review.rounds:
            raise TaskFailure(
                Reason.REVIEW_FAILED, f"{name} still objects after round {number} of {number}: {objection}"
            )
        await self.accept(await self._talk.follow_up(prompts.sent_back(f"The reviewer, {name},", objection)))

    async def _objection(self, reviewer: Conversation[AgentTask], criteria: str) -> str | None:
        await reviewer.enter(checks.Exactly(self.head), keep=False)
        start = self._worktree.start
        where = "It changed no file." if start else f"Its files are in {self._worktree.path}"
        if self.head and self.head != start:
            where = f"It is checked out in this folder; see `git diff {start} {self.head}`."
        mask = self._attempt.run.mask
        verdict = await reviewer.ask(
            prompts.review(mask(self._request), mask(self.answer.text), where, criteria)
        )
        comment = verdict.text
        if answers.approves(comment) is None:
            verdict = await reviewer.follow_up(prompts.VERDICT_RULE)
            comment = prompts.join(comment, verdict.text)
        return None if answers.approves(verdict.text) else mask(comment)
