"""The `subagent` task: an agent task on a copy of its agent, in the background. collecting.py waits for them."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from clawflow.api.tasks import AgentTask, SubagentTask
from clawflow.planner.block import Block
from clawflow.planner.jobs import Failure, Release, Seat
from clawflow.planner.node import ENDED, Node, TaskNode
from clawflow.planner.scope import Scope, text_of
from clawflow.planner.work import WorkNode

_PROMPT = "subagent-prompt"  # no variable can have this name
_INHERITED = ("agent", "thinking", "output_schema", "env", "env_from", "timeout", "retries", "retry_delay")


class Subagent:
    """A list of one turn, which can outlive the task that started it. Its stage waits for it."""

    def __init__(self, parent: "SubagentNode", prompt: str, label: str, model: str | None) -> None:
        task = parent.task
        self.id = parent.path
        self.label = label
        self.listeners: list[Callable[[], None]] = []
        self._parent = parent
        self._stage = parent.stage
        turn = AgentTask(
            type="agent",
            id="turn",
            name=label,
            prompt="{{" + _PROMPT + "}}",
            context="none",
            on_error="stop",
            **{field: getattr(task, field) for field in _INHERITED},
        )
        copy = f"(session) {label}" if task.mode == "session" else self.id
        self.block = Block.under(
            parent, [turn], Scope(parent.block.scope, {_PROMPT: prompt}), lambda _: self._on_end(), copy=copy
        )
        node = self.block.nodes[turn.id]
        assert isinstance(node, WorkNode) and node.seat
        node.seat = self._seat = Seat(node.seat.agent, copy, model)
        node.visible = True
        self.node = node
        self._stage.background += 1
        self.block.start()

    @property
    def ended(self) -> bool:
        return self.node.phase in ENDED

    def started_within(self, block: Block) -> bool:
        return self._stage is block.stage and (not block.copy or self.id.startswith(f"{block.copy}."))

    def is_over_for(self, waiter: Node) -> bool:
        return self.ended or self._stage is not waiter.stage

    def record(self, reader: Node) -> dict[str, Any]:
        node = self.node
        answer = node.output or {}
        unfinished = "Cancelled" if self.is_over_for(reader) else "Running"
        return {
            "id": self.id,
            "label": self.label,
            "status": node.phase if self.ended else unfinished,
            "result": answer.get("text"),
            "data": answer.get("data"),
            "error": node.message if self.ended and not node.passed else None,
        }

    def stop(self, why: Failure) -> None:
        if not self.ended:
            self.node.released = True
            self.block.abort(why)
            self._on_end()

    def reopen(self, skip: Collection[str] = ()) -> None:
        if self.ended and not self.node.passed:
            self._stage.background += 1
            self.block.reopen(skip)

    def _on_end(self) -> None:
        self._stage.background -= 1
        if self.node.phase == "Failed" and self.node.fatal and not self._parent.task.wait:
            self._stage.halted = True
            self._stage.failure = Failure(self.node.reason, f"{self.id}: {self.node.message}")
            self._stage.held.append(self.reopen)  # for a retry
        if self._parent.task.mode == "run" and self._parent.task.cleanup == "auto":
            self._stage.ledger.actions.append(Release(self._seat))
        listeners, self.listeners = self.listeners, []
        for listener in listeners:
            self._stage.ledger.later(listener)


class SubagentNode(TaskNode[SubagentTask]):
    _subagent: Subagent | None = None

    def time_limit(self) -> None:
        """Its `timeout` is its turn's."""

    def own_retries(self) -> int:
        return 0  # they are its turn's too

    def run(self) -> None:
        if self._subagent:
            self._subagent.reopen(self.skip)
            self._await()
        else:
            self.evaluate(self._spawn, template=[self.task.prompt, self.task.label, self.task.model])

    def shown(self) -> Iterator[Node]:
        return iter([self._subagent.node] if self._subagent else ())

    def abort(self, why: Failure) -> None:
        if self._subagent and self.phase not in ENDED:
            self._subagent.stop(why)
        super().abort(why)

    def _spawn(self, rendered: list[Any]) -> None:
        prompt, label, model = map(text_of, rendered)
        self._subagent = self.ledger.subagents[self.path] = Subagent(self, prompt, label, model or None)
        if self.task.wait:
            self._await()
        else:
            self.ledger.uncollected[self.path] = self._subagent
            self.succeed(self._subagent.record(self))

    def _await(self) -> None:
        assert self._subagent
        if self.phase in ENDED:
            return
        turn = self._subagent.node
        if not self._subagent.ended:
            self._subagent.listeners.append(self._await)
        elif turn.passed:
            self.succeed(self._subagent.record(self), turn.after)
        else:
            self.fail(Failure(turn.reason, turn.message, turn.fatal))
