"""What surrounds every task that an agent does: the board, its home, and the shape of its result."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from clawflow.api.tasks import TurnTask
from clawflow.runner.agents import prompts
from clawflow.runner.agents.conversation import Answer, Conversation
from clawflow.runner.attempt import Attempt, Result, TaskFailure

T = TypeVar("T", bound=TurnTask)


@asynccontextmanager
async def conversation(attempt: Attempt[T], *, isolated: bool = False) -> AsyncIterator[Conversation[T]]:
    """The task's conversation with its own agent. Leave the block by returning `result`."""
    assert attempt.job.seat
    talk = Conversation(attempt, attempt.job.seat, isolated=isolated)
    board, path, owner = attempt.run.sessions.board, attempt.job.path, talk.session.name
    board.move(path, owner, "in_progress", attempt.task.name)
    try:
        yield talk
    except TaskFailure as failure:
        board.move(path, owner, "blocked", attempt.run.mask(f"{failure.reason}: {failure.message}"))
        with suppress(TaskFailure):  # the first failure is the one to report
            await save_home(talk)
        raise
    except BaseException:
        board.move(path, owner, "blocked", "It was stopped before it ended.")
        raise


async def save_home(talk: Conversation[Any]) -> None:
    run, agent = talk.attempt.run, talk.session.agent
    if agent.home:
        leak = await run.workspace.save_home(agent.name, f"{run.brief.name}: {talk.attempt.job.path}")
        if leak:
            talk.attempt.note(leak.reason, f"in the home of {agent.name}, {leak.message}", warning=True)


def reports(attempt: Attempt[Any]) -> str:
    return prompts.reports(
        attempt.job.upstream.reports(), attempt.run.folder.root / "reports", attempt.run.mask
    )


async def result(talk: Conversation[Any], answer: Answer, commit: str | None = None) -> Result:
    """Ends a task that succeeded."""
    attempt, owner = talk.attempt, talk.session.name
    await save_home(talk)
    board = attempt.run.sessions.board
    board.move(attempt.job.path, owner, "completed", attempt.task.name)
    board.report(attempt.job.path, owner, attempt.run.mask(answer.text))
    usage = talk.usage.dump() if talk.usage else {}
    output = {"text": answer.text, "data": answer.data, "model": talk.model, "usage": usage, "commit": commit}
    return Result(output, commit=commit)


async def answer_only(attempt: Attempt[Any], request: str, *, isolated: bool = False) -> Result:
    """A task whose answer is all that is kept."""
    async with conversation(attempt, isolated=isolated) as talk:
        await talk.enter(keep=False)
        return await result(talk, await talk.ask(prompts.join(request, reports(attempt))))


def commit_message(attempt: Attempt[Any], request: str, answer: Answer) -> str:
    mask = attempt.run.mask
    title = next(iter(mask(attempt.task.name or request).strip().splitlines()), "")
    subject = f"{attempt.job.path}: {title if len(title) <= 60 else title[:59] + '…'}"
    return prompts.join(subject, prompts.shorten(mask(answer.text), 2000)).replace("\0", "")
