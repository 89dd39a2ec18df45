"""The `loop` task. A round that fails is dropped whole: nothing that its tasks did is handed on."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from clawflow.api.limits import MAX_INSTANCES
from clawflow.api.mistakes import type_name
from clawflow.api.reasons import Reason
from clawflow.api.status import Iterations
from clawflow.api.tasks import AgentTask, LoopTask, SubagentTask, walk
from clawflow.planner.block import Block
from clawflow.planner.jobs import Failure, Release
from clawflow.planner.lineage import Works, union
from clawflow.planner.node import Node, TaskNode
from clawflow.planner.scope import Scope

SHOWN_ROUNDS = 16
SHOWN_FAILURES = 10


class LoopNode(TaskNode[LoopTask]):
    def __init__(self, block: Block, task: LoopTask) -> None:
        super().__init__(block, task)
        self._items: Sequence[Any] | None = None
        self._outputs: list[Any] = []  # one per round that has begun
        self._running: dict[int, Block] = {}
        self._failed: dict[int, Block] = {}
        self._again: list[int] = []  # failed or stopped rounds that another attempt has yet to take up
        self._work: dict[int, Works] = {}  # by round
        self._last: tuple[int, Block] | None = None  # of the ended rounds, the one with the highest index
        self._untested = False  # an `until` loop's last round has ended, and `until` is not yet known
        self._satisfied = False
        self._continued: list[Node] = []  # the first tasks that failed with `onError: continue`
        self._marred = 0  # how many rounds went on past such a task
        self._fatal: Failure | None = None
        self._repeats: Counter[str] = Counter()  # how many rounds have had each item

    @property
    def iterations(self) -> Iterations | None:
        if self._items is None:
            return None
        running, failed = len(self._running), len(self._failed)
        return Iterations(
            total=len(self._items) if self.task.until is None else None,
            succeeded=len(self._outputs) - running - failed - self._marred,
            failed=failed + self._marred,
            running=0 if self.phase in ("Failed", "Cancelled") else running,
        )

    @property
    def _failures(self) -> int:
        """How many rounds have failed in this attempt."""
        return len(self._failed) - len(self._again)

    @property
    def _broken(self) -> bool:
        return self._failures > self.task.max_failures or self._fatal is not None

    def tolerates_a_failure(self) -> bool:
        return self._failures < self.task.max_failures

    def failed_leaves(self) -> Iterator[Node]:
        return super().failed_leaves() if self._broken else iter([self])

    def blocks(self) -> list[Block]:
        return [*self._running.values(), *self._failed.values()]

    def kept_work(self) -> Works:
        return union(works for _, works in sorted(self._work.items())) or self.before

    def on_passed(self) -> None:
        for block in self._running.values():  # the loop's own failure stopped them
            block.drop()
        if lost := self._lost_rounds():
            self.stage.lost_rounds.setdefault(self.task.id, f"{self.path}: {lost}")

    def _lost_rounds(self) -> str:
        lost = len(self._failed) + self._marred
        return f"{lost} of {len(self._outputs)} rounds failed" if lost else ""

    def shown(self) -> Iterator[Node]:
        failed = chain((node for block in self._failed.values() for node in block.failed), self._continued)
        yield from islice(failed, SHOWN_FAILURES)
        for block in islice(self._running.values(), SHOWN_ROUNDS):
            yield from (node for node in block.nodes.values() if node.released)

    def run(self) -> None:
        if self._items is not None:  # another attempt takes up the failed and the stopped rounds
            self._failed |= self._running
            self._running, self._fatal = {}, None
            self._again = sorted(self._failed, reverse=True)
            self._advance()
        elif self.task.until is not None:
            self._begin_with(range(self.task.max_iterations))
        elif self.task.foreach is not None:
            self.derive("items", self._over_items, template=self.task.foreach)
        else:
            self.derive("items", self._over_times, template=self.task.times)

    def _over_items(self, items: Any) -> None:
        if isinstance(items, list):
            self._begin_with(items)
        else:
            self.fail(Failure(Reason.TEMPLATE_ERROR, f"foreach needs an array, but got {type_name(items)}"))

    def _over_times(self, times: Any) -> None:
        text = str(times).strip()
        if text.isdecimal() and len(text) < 19:
            self._begin_with(range(int(text)))
        else:
            self.fail(Failure(Reason.TEMPLATE_ERROR, f"times needs a whole number, but got {times!r}"))

    def _begin_with(self, items: Sequence[Any]) -> None:
        if self.task.until is not None or self._has_room(len(items)):
            self._items = items
            self._advance()

    def _has_room(self, rounds: int) -> bool:
        if self.ledger.instances + rounds * len(self.task.do) <= MAX_INSTANCES:
            return True
        limit = f"the limit of {MAX_INSTANCES:,} task instances in a Run"
        self.fail(Failure(Reason.LIMIT_EXCEEDED, f"would pass {limit}"))
        return False

    def _advance(self) -> None:
        """Decide what follows, whenever a round has ended or `until` is known."""
        self.version += 1
        if self._broken:
            self.stage.halted |= self.visible and self.would_fail_the_run()
            self.stage.wind_down(self, lambda: self._finish(self._too_many_failures()))
            return
        self._reopen_rounds()
        if self._untested and self._last:
            index, last = self._last
            revision = self.block.revision
            stale = bool(revision and not last.frozen and revision.is_stale(last.frontier()))
            self.derive(f"until {index}", self._tested, last.scope, stale=stale, expression=self.task.until)
            return
        while self._has_rounds_left and len(self._running) < self.task.parallelism:
            if not self._has_room(1):
                return
            self._start_round(len(self._outputs))
        if self._running:
            return
        if self.task.until is not None and not self._satisfied:
            rounds = f"maxIterations ({self.task.max_iterations})"
            self._finish(Failure(Reason.LIMIT_EXCEEDED, f"{self.task.until} was still false after {rounds}"))
        else:
            self._finish(None)

    @property
    def _has_rounds_left(self) -> bool:
        return not self._satisfied and len(self._outputs) < len(self._items or ())

    def _reopen_rounds(self) -> None:
        while self._again and len(self._running) < self.task.parallelism:
            index = self._again.pop()
            self._running[index] = block = self._failed.pop(index)
            self._untested = False
            self.ledger.later(partial(block.reopen, self.skip))

    def _start_round(self, index: int) -> None:
        assert self._items is not None
        parallel, path = self.task.parallelism > 1, f"{self.path}[{index}]"
        names = {
            self.task.as_: self._items[index],
            "loopIndex": index,
            "loopLength": len(self._items) if self.task.until is None else None,
            "previous": None if parallel else self._last_outputs(),
        }
        scope = Scope(self.block.scope, names, parallel=parallel)
        copy = path if parallel else self.block.copy
        on_end, key = partial(self._round_ended, index), self._key(self._items[index])
        block = Block.under(
            self, self.task.do, scope, on_end, prefix=f"{path}.", copy=copy, provisional=True, key=key
        )
        # Agents do not run again and their dropped work stays out, so a round of theirs that failed stays failed.
        if not all(trace.passed for trace in block.earlier.values()):
            block.frozen |= any(isinstance(task, AgentTask | SubagentTask) for task in walk(self.task.do))
        if not parallel:
            block.base = self.kept_work()
        self._outputs.append(None)
        self._running[index] = block
        block.start()

    def _key(self, item: Any) -> str:
        """A revision knows a round by its item, so a list that has gained or lost one repeats no other."""
        if not self.trace:
            return "round"
        text = json.dumps(item, sort_keys=True)
        self._repeats[text] += 1
        return f"{self._repeats[text]} {text}"

    def _last_outputs(self) -> dict[str, Any] | None:
        if not self._last:
            return None
        ended = self._last[1].scope.ended
        return {task.id: ended[task.id].output if task.id in ended else None for task in walk(self.task.do)}

    def _round_ended(self, index: int, block: Block) -> None:
        del self._running[index]
        if not self._last or index >= self._last[0]:
            self._last = index, block
        if block.failed:
            self._failed[index] = block
            block.drop()
            # In a revision, an agent's work that is in the result already cannot be dropped with its round.
            if block.failed[0].fatal or block.carries:
                self._fatal = self._fatal or block.failure._replace(fatal=True)
        else:
            self._outputs[index] = block.output
            self._keep(index, block)
        continued = [node for node in block.nodes.values() if node.passed and node.phase == "Failed"]
        # In an `until` loop, a task that fails is usually what asks for another round.
        self._marred += bool(continued) and not block.failed and self.task.until is None
        if len(self._continued) < SHOWN_FAILURES:
            self._continued += continued
        if block.copy != self.block.copy:
            self.ledger.actions += map(Release, sorted(block.seats))
        self._untested = self.task.until is not None and not block.failed
        self._advance()

    def _tested(self, holds: bool) -> None:
        self._untested, self._satisfied = False, holds
        self._advance()

    def _keep(self, index: int, block: Block) -> None:
        block.keep()
        if (works := block.frontier()) == block.base:
            return
        if self.task.parallelism == 1:  # its work holds what it built on
            built_on = set(block.base)
            self._work = {at: it for at, it in self._work.items() if not built_on.issuperset(it)}
        self._work[index] = works

    def _too_many_failures(self) -> Failure:
        if self._fatal:
            return self._fatal
        untried = set(self._again)
        first = next(block for index, block in self._failed.items() if index not in untried).failure
        if not self.task.max_failures:
            return first
        count = f"{self._failures} rounds failed, more than maxFailures ({self.task.max_failures})"
        return Failure(Reason.TOO_MANY_FAILURES, f"{count}; the first was {first.message}")

    def _finish(self, failure: Failure | None) -> None:
        if self._last:
            self._last[1].export()
        if failure:
            self.fail(failure)
        else:
            self.succeed(self._outputs, message=self._lost_rounds())
