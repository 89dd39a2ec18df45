"""One list of tasks, as a graph or a sequence: starts each when its dependencies have ended."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Literal

from clawflow.api.references import ancestry
from clawflow.api.tasks import BaseTask
from clawflow.planner.jobs import Failure, Seat
from clawflow.planner.lineage import Work, Works, newest, union
from clawflow.planner.node import Node
from clawflow.planner.revision import Revision, Traces
from clawflow.planner.scope import Scope
from clawflow.planner.stage import Stage


class Block:
    """`on_end` is called when all of its tasks have passed, and for each one that fails."""

    def __init__(
        self,
        tasks: Sequence[BaseTask],
        stage: Stage,
        scope: Scope,
        on_end: Callable[["Block"], None],
        *,
        prefix: str = "",
        owner: Node | None = None,
        graph: bool = False,
        base: Works = (),
        copy: str = "",
        provisional: bool = False,
        revision: Revision | None = None,
        earlier: Traces | None = None,
    ) -> None:
        from clawflow.planner.kinds import node_for  # the kinds of node make blocks in turn

        self.stage = stage
        self.scope = scope
        self.prefix = prefix
        self.owner = owner
        self.base = base  # the work that its first tasks see
        self.copy = copy  # which copy of the agents works here
        self.seats: set[Seat] = owner.block.seats if owner and owner.block.copy == copy else set()
        # The work of a loop's round, or of a branch with an approval, can be dropped until the list has ended.
        self.fate: Literal["open", "kept", "dropped"] = "open" if provisional else "kept"
        self._unsettled: dict[Seat, Works] = {}  # the work that waits for that, by the seat that did it
        self.revision: Revision | None = owner.block.revision if owner else revision
        self.earlier = earlier or {}  # in a revision: how its tasks ended the last time
        self.traces: Traces = {}
        self.frozen: bool = bool(owner and (owner.block.frozen or owner.task.rerun is False))
        self.carries = False  # in a revision: it holds an agent's work that is already in the result
        self.nodes = {task.id: node_for(self, task) for task in tasks}
        self.failed: list[Node] = []
        self.stopped = False  # nothing in it starts before it is reopened
        self.on_node_passed: Callable[[Node], None] = lambda node: None
        self._graph = graph
        self._on_end = on_end
        ids = list(self.nodes)
        self._needs = {
            task.id: list(dict.fromkeys(task.depends_on)) if graph else ids[max(index - 1, 0) : index]
            for index, task in enumerate(tasks)
        }
        self._dependents: dict[str, list[Node]] = {id_: [] for id_ in ids}
        for id_, needs in self._needs.items():
            for need in needs:
                self._dependents[need].append(self.nodes[id_])
        self._unmet = {id_: len(needs) for id_, needs in self._needs.items()}
        self._left = len(ids)
        stage.ledger.instances += len(ids)

    @classmethod
    def under(
        cls,
        owner: Node,
        tasks: Sequence[BaseTask],
        scope: Scope,
        on_end: Callable[["Block"], None],
        *,
        prefix: str = "",
        copy: str = "",
        provisional: bool = False,
        key: str | None = None,
    ) -> "Block":
        """A sequence inside `owner`. Unless told otherwise, it has its owner's path and agents.

        `key` is what a revision knows the same branch or round by.
        """
        block = cls(
            tasks,
            owner.stage,
            scope,
            on_end,
            prefix=prefix or f"{owner.path}.",
            owner=owner,
            base=owner.before,
            copy=copy or owner.block.copy,
            provisional=provisional,
            earlier=owner.earlier.blocks.get(key) if owner.earlier and key else None,
        )
        if key is None:
            block.revision = None  # a subagent's turn runs whenever its task does
        elif owner.trace:
            owner.trace.blocks[key] = block.traces
        return block

    @property
    def done(self) -> bool:
        return not self._left

    @property
    def failure(self) -> Failure:
        first = self.failed[0]
        own = next(first.failed_leaves()) is first  # else its message already names the task under it
        return Failure(first.reason, f"{first.path}: {first.message}" if own else first.message, first.fatal)

    @property
    def output(self) -> object:
        return next(reversed(self.nodes.values())).output if self.nodes else None

    def start(self) -> None:
        """Also goes on after an abort, with the tasks whose turn had come."""
        for id_, unmet in self._unmet.items():
            if not unmet and not self.nodes[id_].released:
                self.stage.ledger.later(self.nodes[id_].start)
        if not self.nodes:
            self.stage.ledger.later(lambda: self._on_end(self))

    def node_ended(self, node: Node) -> None:
        self.scope.ended[node.task.id] = node
        if not node.passed:
            self.failed.append(node)
            self._on_end(self)
            return
        self._left -= 1
        self.on_node_passed(node)
        for dependent in self._dependents[node.task.id]:
            self._unmet[dependent.task.id] -= 1
            if not self._unmet[dependent.task.id]:
                self.stage.ledger.later(dependent.start)
        if not self._left:
            self._on_end(self)

    def abort(self, why: Failure) -> None:
        self.stopped = True
        for node in self.nodes.values():
            node.abort(why)

    def reopen(self, skip: Collection[str] = ()) -> None:
        self.failed, self.stopped = [], False
        if self.fate == "dropped":
            self.fate = "open"
            self.stage.ledger.lineage.dropped.difference_update(self._script_paths())
        for node in [node for node in self.nodes.values() if node.phase in ("Failed", "Cancelled")]:
            if not node.passed:
                self.scope.ended.pop(node.task.id, None)
                node.reopen(skip)
        self.start()

    def export(self) -> None:
        """Let the tasks after its owner read these tasks by id. Their own list's ids come first."""
        assert self.owner
        outer = self.owner.block
        outer.scope.ended |= {id_: node for id_, node in self.scope.ended.items() if id_ not in outer.nodes}

    def dependents(self, node: Node) -> list[Node]:
        return self._dependents[node.task.id]

    # What becomes of its tasks' work

    def work_for(self, node: Node) -> Works:
        needs = self._needs[node.task.id]
        return union(self.nodes[need].after for need in needs) if needs else self.base

    def frontier(self) -> Works:
        """What holds the work of every task that has passed."""
        passed = (node for node in self.nodes.values() if node.passed)
        tips = [node for node in passed if not any(after.passed for after in self.dependents(node))]
        return union(node.after for node in tips) if tips else self.base

    def work(self) -> Works:
        """The frontier, and what was finished under the tasks that did not pass."""
        unfinished = (node for node in self.nodes.values() if not node.passed)
        parts = ([it for it in node.kept_work() if it not in node.before] for node in unfinished)
        return union([self.frontier(), *parts])

    def enclosing(self) -> Iterator["Block"]:
        """This list, and then each one around it."""
        yield self
        if self.owner:
            yield from self.owner.block.enclosing()

    def undecided(self) -> "Block | None":
        """The nearest list with which work that is done here may yet be dropped, or was."""
        return next((block for block in self.enclosing() if block.fate != "kept"), None)

    def settle(self, seat: Seat, work: Work) -> None:
        """Let the seat's later tasks build on `work`, as soon as it cannot be dropped without them."""
        block = self.undecided()
        holder = block._unsettled if block else self.stage.ledger.own_work
        holder[seat] = newest((*holder.get(seat, ()), work))

    def own_work(self, seat: Seat) -> Works:
        holders = (self.stage.ledger.own_work, *(block._unsettled for block in self.enclosing()))
        return union(holder.get(seat, ()) for holder in holders)

    def keep(self) -> None:
        if self.fate == "open":
            self.fate = "kept"
            unsettled, self._unsettled = self._unsettled, {}
            for seat, works in unsettled.items():
                for work in works:
                    self.settle(seat, work)

    def drop(self) -> None:
        if self.fate == "open":
            self.fate = "dropped"
            self.stage.ledger.lineage.dropped.update(self._script_paths())

    def _script_paths(self) -> list[str]:
        """The prefix of its own scripts, and the paths under which they ran before a revision."""
        earlier = (work.script for trace in self.earlier.values() for work in trace.work())
        return [self.prefix, *filter(None, earlier)]

    def carry(self) -> None:
        for block in self.enclosing():
            block.carries = True

    # For reports

    def dependencies(self, node: Node) -> list[Node]:
        """Its direct ones. A nested list's first task takes its owner's."""
        needs = [self.nodes[need] for need in self._needs[node.task.id]]
        return needs or (self.owner.block.dependencies(self.owner) if self.owner else [])

    def ended_before(self, node: Node, *, ordered: bool) -> Iterator[Node]:
        """The ended tasks of this list and the lists around it; if `ordered`, only those upstream."""
        if self.owner:
            yield from self.owner.block.ended_before(self.owner, ordered=ordered)
        for other in self.nodes.values():
            if other.passed and (not ordered or self.ordered(other, node)):
                yield other

    def ordered(self, first: Node, second: Node) -> bool:
        """Whether `first`, which has ended, was bound to end before `second` started."""
        first, second = _top(first), _top(second)
        top = second.block
        if first is second or first.block is not top or not top._graph:
            return True
        return bool(top._ancestry[second.task.id] >> top._positions[first.task.id] & 1)

    @cached_property
    def _ancestry(self) -> dict[str, int]:
        return ancestry([node.task for node in self.nodes.values()])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_: index for index, id_ in enumerate(self.nodes)}


def _top(node: Node) -> Node:
    while node.block.owner:
        node = node.block.owner
    return node
