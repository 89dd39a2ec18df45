"""A Run's status as its runner reports it: masked, and bounded however large the Run is."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from clawflow.api.base import timestamp
from clawflow.api.conditions import condition
from clawflow.api.limits import MAX_MESSAGE, MAX_STATUS
from clawflow.api.reasons import Reason
from clawflow.planner.branching import ConditionNode
from clawflow.planner.looping import SHOWN_FAILURES, SHOWN_ROUNDS, LoopNode
from clawflow.planner.node import ENDED, Node
from clawflow.planner.planner import Planner
from clawflow.planner.scope import Answer, text_of

Json = dict[str, Any]

_ROOM = MAX_STATUS - 32 * 2**10  # the operator adds conditions and more
_TEXT_ROOM = 128 * 2**10  # for the tasks' messages and previews together
_PREVIEW = 512
_RESULT = 8_000
_OUTPUTS = 32 * 2**10
_WAITS_ROOM = 256 * 2**10  # enough for 1,000 open gates, as only a wait that status lists can be answered
_DECISIONS = 30
_ROWS = 1_200
_URGENCY = {"Failed": 0, "Waiting": 1, "Running": 2}
_NO_USAGE = {"inputTokens": 0, "outputTokens": 0, "costUSD": 0.0}


def size_of(value: Any) -> int:
    """An upper bound on its size in the API server, which spells <, > and & with six bytes."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&"))


def cut(text: str, length: int) -> str:
    """Keeps both ends: a message opens with what failed, and ends with why."""
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[1 - length // 2 :]}"
    return text.encode(errors="replace").decode()


_FULL, _BARE, _LEAST = range(3)  # a task's status with its text, without, and as just its id and phase


class _Row(NamedTuple):
    """A task's status in each of those forms. It is made again only when `key` changes."""

    key: object
    forms: tuple[Json, Json, Json]
    sizes: tuple[int, int, int]


class View:
    def __init__(self, planner: Planner, mask: Callable[[Any], Any]) -> None:
        self._planner = planner
        self._course = planner.course
        self._mask = mask
        self._rows: dict[Node, _Row] = {}

    def text(self, text: str, length: int = MAX_MESSAGE) -> str:
        return cut(self._mask(text), length)

    def status(self) -> Json:
        """A status.RunProgress, as JSON data."""
        planner, course = self._planner, self._course
        phase, reason, message = planner.standing()
        nodes = course.main.nodes.values()
        timer = planner.next_timer()
        usage, result = planner.ledger.usage, planner.ledger.result
        status = {
            "phase": phase,
            "reason": str(reason),
            "message": " ".join(self.text(message, 1000).split()),
            "progress": f"{sum(node.passed for node in nodes)}/{len(nodes)}",
            "startedAt": timestamp(planner.started_at),
            "finishedAt": course.finished_at and timestamp(course.finished_at),
            "usage": usage.dump() if usage else _NO_USAGE,
            "waits": self._waits(),
            "wakeAt": timer and timestamp(timer[0]),
            "delivery": self._delivery(),
            "decisions": [
                record.dump() | ({"comment": self.text(record.comment, 300)} if record.comment else {})
                for _, record in list(planner.decisions)[-_DECISIONS:]
            ],
            "outputs": self._outputs(),
            "result": result and self.text(result, _RESULT),
        }
        status = {name: value for name, value in status.items() if value}
        return status | {"tasks": self._tasks(_ROOM - size_of(status))}

    def _masked(self, output: Any) -> Any:
        return text_of(output) if isinstance(output, Answer) else self._mask(output)

    def _waits(self) -> list[Json]:
        stage = self._course.stage
        questions = [] if stage.halted else stage.questions.values()
        length, room = max(8_000 // (len(questions) or 1), 200), _WAITS_ROOM
        waits: list[Json] = []
        for question in questions:
            message = self.text(question.wait.message, length if len(waits) < 100 else 40)
            wait = question.wait.dump() | {"message": message}
            if (room := room - size_of(wait)) < 0:
                break
            waits.append(wait)
        return waits

    def _delivery(self) -> Json | None:
        if not (delivery := self._course.result.delivery):
            return None
        shown = delivery.dump()
        if delivery.diff_stat:
            shown["diffStat"] = self._mask(delivery.diff_stat)
        if request := delivery.request:
            title = " ".join(self.text(request.title, 250).split())
            shown["request"] |= {"title": title, "body": self.text(request.body, 16_000)}
        return shown

    def _outputs(self) -> Json:
        outputs: Json = self._mask(self._course.outputs)
        if size_of(outputs) <= _OUTPUTS:
            return outputs
        share = _OUTPUTS // len(outputs)
        return {
            name: it if size_of(it) <= share else cut(text_of(it), share // 6 + 4)
            for name, it in outputs.items()
        }

    def _nodes(self) -> Iterator[Node]:
        course = self._course
        for block in (*course.blocks, course.finally_):
            for node in block.nodes.values() if block else ():
                yield from _with_nested(node)
        turns = [subagent.node for subagent in course.ledger.subagents.values() if not subagent.node.passed]
        yield from islice((node for node in turns if node.phase in ENDED), SHOWN_FAILURES)
        yield from islice((node for node in turns if node.phase == "Running"), SHOWN_ROUNDS)

    def _tasks(self, room: int) -> list[Json]:
        self._rows = {node: self._row(node) for node in self._nodes()}
        rows = list(self._rows.values())
        by_urgency = sorted(
            range(len(rows)), key=lambda index: _URGENCY.get(rows[index].forms[_LEAST]["phase"], 3)
        )
        forms: dict[int, int] = {}
        # Past the most urgent few, everyone gets the smaller form before anyone gets a larger one.
        for form, count in ((_LEAST, _ROWS), (_FULL, SHOWN_FAILURES), (_BARE, _ROWS), (_FULL, _ROWS)):
            room = min(room, _TEXT_ROOM) if (form, count) == (_FULL, _ROWS) else room
            for index in by_urgency[:count]:
                sizes, now = rows[index].sizes, forms.get(index)
                more = sizes[form] - (-1 if now is None else sizes[now])  # a new row brings a comma
                if more <= room and (now is None or form < now):
                    forms[index] = form
                    room -= more
        return [rows[index].forms[forms[index]] for index in sorted(forms)]

    def _row(self, node: Node) -> _Row:
        phase, reason, message = self._state(node)
        known = self._rows.get(node)
        if known and known.key == (node.version, phase):
            return known
        outcome = {"Succeeded": True, "Failed": False, "Cancelled": False, "Skipped": False}.get(phase)
        changed = timestamp(node.changed_at)
        iterations = node.iterations if isinstance(node, LoopNode) else None
        details = {
            "attempts": node.attempts if node.started_at is not None else 0,
            "agent": node.agent,
            "startedAt": node.started_at and timestamp(node.started_at),
            "finishedAt": node.phase in ENDED and changed,
            "commit": node.commit,
            "usage": node.usage and node.usage.dump(),
            "branch": node.chosen if isinstance(node, ConditionNode) else None,
            "iterations": iterations and iterations.dump(),
        }
        least: Json = {"id": node.path, "phase": phase}
        bare: Json = least | {name: value for name, value in details.items() if value}
        full: Json = bare | {
            "conditions": [condition("Succeeded", outcome, reason, self.text(message), changed)]
        }
        bare["conditions"] = [condition("Succeeded", outcome, reason, "", changed)]
        if node.output is not None:
            full["output"] = self.text(text_of(self._masked(node.output)), _PREVIEW)
        return _Row(
            (node.version, phase), (full, bare, least), (size_of(full), size_of(bare), size_of(least))
        )

    def _state(self, node: Node) -> tuple[str, str, str]:
        """A halted stage keeps its tasks as they were, for a retry; people need to see that they are over."""
        course = self._course
        if node.phase not in ENDED:
            owner = node.block.owner
            if node.stage.halted and node.stage is not course.stage:
                if course.outcome[0] == "Cancelled":
                    return "Cancelled", Reason.CANCELLED, "the Run was cancelled"
                return "Cancelled" if node.started_at else "Skipped", Reason.UPSTREAM_FAILED, ""
            if owner and owner.phase in ENDED and not node.released:
                return "Skipped", Reason.UPSTREAM_FAILED, ""
        return node.phase, node.reason, node.message


def _with_nested(node: Node) -> Iterator[Node]:
    if node.visible:
        yield node
        for inner in node.shown():
            yield from _with_nested(inner)
