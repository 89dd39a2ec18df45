"""The turns that one attempt has with one agent.

Each finished turn is checkpointed under its number. After a crash the step runs again from the top, gets
those answers back without a model call, and goes on from the first turn that had not finished.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from clawflow.api.base import format_duration
from clawflow.api.limits import MAX_RESUMES
from clawflow.api.reasons import Reason
from clawflow.api.status import Usage
from clawflow.api.tasks import TURN_TIMEOUT, AgentTask, TurnTask
from clawflow.host import protocol
from clawflow.planner.jobs import Inputs
from clawflow.runner.agents import answers, prompts
from clawflow.runner.agents.link import HostLost, Link
from clawflow.runner.agents.meter import Meter
from clawflow.runner.attempt import Attempt, Seat, TaskFailure
from clawflow.runner.setting_up import visitor

if TYPE_CHECKING:
    from clawflow.runner.git.place import Folder

REPAIR_TURNS = 2

T = TypeVar("T", bound=TurnTask)


@dataclass(frozen=True)
class Answer:
    text: str
    data: Any = None


@asynccontextmanager
async def time_limit(attempt: Attempt[Any], what: str) -> AsyncIterator[None]:
    """The default limit on one turn. A task's own `timeout` replaces it, and covers them all."""
    try:
        async with asyncio.timeout(TURN_TIMEOUT if attempt.job.timeout is None else None):
            yield
    except TimeoutError:
        message = f"{what} did not end within {format_duration(TURN_TIMEOUT)}; set `timeout` to allow more"
        raise TaskFailure(Reason.TIMEOUT, message) from None


class Conversation(Generic[T]):
    def __init__(
        self, attempt: Attempt[T], seat: Seat, *, role: str = "turn", isolated: bool = False
    ) -> None:
        """`role` names its turns in the journal. Any but the default is a reviewer's."""
        self.attempt = attempt
        self.session = attempt.run.sessions.of(seat)
        self.model: str | None = None
        self.usage: Usage | None = None
        self._seat = seat
        self._role, self._reviewing = role, role != "turn"
        self._isolated = isolated
        self._schema = None if self._reviewing else attempt.task.output_schema
        self._validator = None if self._schema is None else answers.Schema(self._schema)
        self._numbers = itertools.count(1)
        self._resumes = attempt.job.resumes
        self._interrupted = attempt.job.resumes > 0
        self._request = ""
        self._last_answer = ""
        self._heard_by: Link | None = None
        self._notice = ""  # for the next request

    async def enter(self, inputs: Inputs | None = None, *, keep: bool) -> Folder:
        """Makes the agent's worktree what the task builds on, and has the agent resolve any conflict.

        Unless `keep`, what happens in the worktree is dropped when its next task begins.
        """
        attempt = self.attempt
        allowed = attempt.task.check_attempts if isinstance(attempt.task, AgentTask) else 1

        async def resolve(files: list[str], number: int) -> bool:
            # No checkpoint: the state of the merge says whether this turn is still needed.
            attempt.note(Reason.RUNNING, f"{self.session.name} is resolving a merge conflict")
            turn = await self._turn(prompts.conflict(files), follows=False)
            if reason := answers.reason_for_giving_up(self._record(turn)):
                message = f"{self.session.name} could not resolve {', '.join(files)}: {reason}"
                raise TaskFailure(Reason.MERGE_CONFLICT, message)
            return number < allowed

        worktree = await attempt.run.sessions.worktree(attempt, self._seat)
        self.session.start_host()
        try:
            await worktree.begin(visitor(attempt, inputs), resolve, keep=keep)
        except TaskFailure as failure:
            if not (failure.reason == Reason.SETUP_FAILED and attempt.job.fault):
                raise
            # What broke `setup` may be the very thing that it is to repair.
            await worktree.begin(visitor(attempt, inputs, set_up=False), resolve, keep=keep)
        if not self._reviewing and worktree.take_rewound():
            self._notice = prompts.REWOUND
            attempt.note(Reason.REWOUND, f"earlier work was taken out of the files of {self.session.name}")
        return worktree

    def take_up(self, request: str) -> None:
        """Opens a subject without a turn. A follow-up reminds the agent of it."""
        self._request = prompts.join(request, prompts.schema_rule(self._schema))
        self._last_answer = ""

    async def ask(self, request: str, *, comment: str = "") -> Answer:
        """Opens a subject. With a `comment`, the request was answered before and has been sent back."""
        self.take_up(request)
        return await self._answer(prompts.join(self._request, comment, self._notice), follows=False)

    async def follow_up(self, prompt: str) -> Answer:
        return await self._answer(prompts.join(prompt, prompts.schema_rule(self._schema)), follows=True)

    async def _answer(self, prompt: str, *, follows: bool) -> Answer:
        text = await self._say(prompt, follows=follows)
        for repairs in itertools.count():
            try:
                return Answer(text, self._validator.read(text) if self._validator else None)
            except answers.Unusable as problem:
                if repairs == REPAIR_TURNS:
                    message = f"the answer does not fit outputSchema after {repairs} repair turns: {problem}"
                    raise TaskFailure(Reason.INVALID_OUTPUT, message) from None
                text = await self._say(prompts.repair(str(problem), self._schema), follows=True)
        raise AssertionError

    async def _say(self, prompt: str, *, follows: bool) -> str:
        key = f"{self._role}-{next(self._numbers)}"

        async def take_turn() -> dict[str, Any]:
            turn = await self._turn(prompt, follows=follows)
            self._interrupted = False
            return turn

        text = self._record(await self.attempt.once(key, take_turn))
        if reason := answers.reason_for_giving_up(text):
            raise TaskFailure(Reason.AGENT_REPORTED, f"{self.session.name} gave up: {reason}")
        self._last_answer = text
        return text

    def _record(self, turn: dict[str, Any]) -> str:
        self.model = turn["model"] or self.model
        usage = Usage.model_validate(turn["usage"])
        self.usage = usage.plus(self.usage)
        return str(turn["text"])

    async def _turn(self, prompt: str, *, follows: bool) -> dict[str, Any]:
        """One turn, to its end: if the host or the CLI dies under it, a new one resumes the session."""
        name = self.session.name
        meter = Meter(self.attempt, self.session)
        while True:
            try:
                result = await self._try(prompt, follows, meter)
                break
            except HostLost as loss:
                if self._resumes >= MAX_RESUMES:
                    message = f"{name} stopped again after its turn was resumed {MAX_RESUMES} times: {loss}"
                    raise TaskFailure(Reason.AGENT_ERROR, message) from None
                self._resumes += 1
                self._interrupted = True
                self.attempt.note(Reason.RESUMED, f"resuming {name}, which stopped: {loss}", warning=True)
        if result.failure:
            reason = Reason.LIMIT_EXCEEDED if result.failure == "limit" else Reason.AGENT_ERROR
            raise TaskFailure(reason, f"{name}: {result.error}")
        return {"text": result.text.strip(), "model": result.model, "usage": meter.total().dump()}

    async def _try(self, prompt: str, follows: bool, meter: Meter) -> protocol.TurnResult:
        attempt, session = self.attempt, self.session
        attempt.check_budget()
        with attempt.queued():
            link = await session.link()
            await attempt.run.can_push()
        usual = await session.configure(link, attempt.job.scope)
        if follows and (self._heard_by is not link or self._isolated or not session.remembers):
            prompt = prompts.join(prompts.recap(self._request, self._last_answer), prompt)
        turn = protocol.Turn(
            prompts.join(prompt, prompts.INTERRUPTED if self._interrupted else ""),
            label=attempt.job.path,
            env=dict(attempt.environ(session.agent).items() - usual.items()),
            thinking=None if self._reviewing else attempt.task.thinking,
            model=self._seat.model,
            isolated=self._isolated,
            transcript=str(attempt.log_path),
            mask=attempt.run.mask.values,
        )
        try:
            with meter.watching(link) as on_usage:
                async with time_limit(attempt, f"the turn of {session.name}"):
                    result = await link.ask(turn, on_usage)
                meter.model = result.model
            if result.failure == "interrupted":
                attempt.check_budget()
            if result.failure in ("crash", "interrupted"):
                raise HostLost(result.error)
        except HostLost:
            await session.discard(link)
            raise
        if result.session == "fresh":
            message = f"the session of {session.name} could not be resumed, so it started a new one"
            attempt.note(Reason.SESSION_RESTARTED, message, warning=True)
        self._heard_by = link
        return result
