"""Brings a result up to date after feedback or a repair has changed an agent's work.

The Flow's tasks are gone through once more. Each task has a `Trace` of the last time. Those that no fix has
reached keep their outcome without running, and so do those that must not happen twice. The rest run again on
the fixed files.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clawflow.api.flow import FlowSpec
from clawflow.api.references import ancestry
from clawflow.api.status import TaskPhase
from clawflow.api.tasks import AgentTask, ApprovalTask, BaseTask, ScriptTask, walk
from clawflow.planner.lineage import (
    Gate,
    Lineage,
    ScriptInstance,
    Work,
    Works,
    contained,
    in_order,
    newest,
    union,
)

# The types that only judge or derive, and so run again when their input has changed.
_RERUN_TYPES = frozenset({"script", "approval", "llm", "code", "set"})


@dataclass(slots=True)
class Trace:
    """How one instance of a task ended."""

    phase: TaskPhase = "Pending"
    reason: str = ""
    message: str = ""
    passed: bool = False
    output: Any = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    appends: Mapping[str, list[Any]] = field(default_factory=dict)
    added: Works = ()  # the work that it handed on, beyond what it was given
    values: dict[str, Any] = field(default_factory=dict)  # of its expressions and templates
    blocks: dict[str, "Traces"] = field(default_factory=dict)  # of its branch, or of each round
    script: ScriptInstance | None = None

    def work(self) -> Iterator[Work]:
        """Of the task itself, or else of each task under it."""
        if not self.blocks:
            yield from self.added
        for traces in self.blocks.values():
            for trace in traces.values():
                yield from trace.work()

    def agent_work(self) -> Iterator[Work]:
        return (work for work in self.work() if work.gate)


Traces = dict[str, Trace]  # by task id


@dataclass(frozen=True, slots=True)
class Fix:
    work: Work
    revises: tuple[Gate, ...]


class Revision:
    def __init__(
        self,
        flow: FlowSpec,
        lineage: Lineage,
        result: Works,
        published: Works,
        private: Works,
        fixes: Sequence[Fix],
    ) -> None:
        """`result` is the work before the fixes, and `published` is the part of it that others have, or may have.

        `private` is what the `merge: never` agents keep for their own later tasks.
        """
        self._lineage = lineage
        self._kept = contained(result)
        self._first_new = max((work.number for work in self._kept), default=0) + 1
        self._latest = {work.gate: work for work in in_order(self._kept) if work.gate}
        self._fixes: dict[Gate, list[Work]] = {}
        for fix in fixes:
            for gate in fix.revises:
                self._fixes.setdefault(gate, []).append(fix.work)
        # A fix that revises no task, as in a Flow of scripts alone, comes before all of them.
        self.base = tuple(fix.work for fix in fixes if not fix.revises)
        self._lasting = union([published, self._latest.values(), (fix.work for fix in fixes)])
        self._undone = {work.undoes for work in self._kept}
        # The new result leaves out an undo that nothing builds on, so a commit that lasts needs a new one.
        lasting = contained(self._lasting)
        self._gone = self._undone - (lasting - {work.undoes for work in lasting})
        commits = in_order(work for work in self._kept if work.script and work.authored)
        self._scripts = set(commits) - self._gone  # the commits that this pass has not let stand
        self._commits: dict[ScriptInstance | None, list[Work]] = {}
        for work in commits:
            self._commits.setdefault(work.instance, []).append(work)
        self._never_merged = {agent.name for agent in flow.agents if agent.merge == "never"}
        self._may_deploy = set(_may_deploy(flow))
        self._frozen = {id(it) for task in walk(flow.body) if task.rerun is False for it in walk([task])}
        self._may_stand = {
            work for work in self._kept if work.instance and self._may_skip(work.instance.task)
        }
        self._built_on = contained([*self._lasting, *self._may_stand, *private])

    def is_stale(self, seen: Iterable[Work]) -> bool:
        """Whether a task that is given this work sees anything that it did not see the last time."""
        return any(work.number >= self._first_new for work in seen)

    def reruns(self, task: BaseTask, agent: str | None, *, sums_up: bool) -> bool:
        if task.rerun is not None:
            return task.rerun
        only_advises = isinstance(task, AgentTask) and (sums_up or agent in self._never_merged)
        return only_advises or task.type in _RERUN_TYPES

    def needs_consent(self, task: BaseTask) -> bool:
        return task.rerun is None and id(task) in self._may_deploy

    def _may_skip(self, script: ScriptTask) -> bool:
        """Whether its earlier work may stand although a fix has reached it, and with it all that it built on."""
        return id(script) in self._frozen or self.needs_consent(script)

    def keep(self, added: Iterable[Work], upstream: Works = ()) -> Works:
        """The present form of work that a task handed on the last time: with its fixes, or gone if dropped.

        With `upstream`, an agent's work is put after that again.
        """
        kept = []
        for work in added:
            if not work.gate:
                kept += [work] if work in self._kept else []
                self._scripts.discard(work)
            elif latest := self._latest.get(work.gate):
                fixes = tuple(self._fixes.get(work.gate, ()))
                if fixes or upstream:
                    latest = self._lineage.add(
                        upstream=(*upstream, latest),
                        also=fixes,
                        agent=latest.agent,
                        gate=latest.gate,
                        decisive=latest.decisive,
                    )
                kept.append(latest)
        return tuple(kept)

    def commits_by(self, script: ScriptInstance) -> Works:
        """Those that the result has. After a merge of some agents, it can be an older one that they built on."""
        return tuple(work for work in self._commits.get(script, ()) if work not in self._undone)

    def replace(self, script: ScriptInstance, earlier: Works, seen: Works) -> Works:
        """What takes a script's earlier commit out of the files that it is about to run on again.

        A commit that nothing builds on needs nothing: it is left out of the new result.
        """
        self._lineage.superseded.update(work.script for work in earlier if work.script)
        if not (own := self._built_on.intersection(self._commits.get(script, ()))):
            return ()
        # One that the result is rid of can still come with a fix, since that starts from its agent's own work.
        given = contained(seen)
        own -= self._gone - given
        # A repair builds on every script's commit, so those of later scripts must come out too.
        certain = (self._scripts & given) - self._may_stand
        later = (work for work in certain if not own.isdisjoint(contained([work])))
        return self._undo({*own, *later})

    def result(self, work: Works) -> Works:
        """The whole new result, given what the tasks handed on this time."""
        result = union([work, self._lasting])
        present = contained(result)
        undone = {it.undoes for it in present}
        return newest(union([result, self._undo((self._scripts & present) - undone)]))

    def _undo(self, scripts: Iterable[Work]) -> Works:
        # Each stands apart from the script's own work, so that no undo can hide another.
        return tuple(self._lineage.add(commit=it.commit, undoes=it) for it in in_order(scripts))


def approvers_in(task: BaseTask) -> list[list[str]]:
    """The `approvers` of each approval that this task asks for, or that a task under it does."""
    gates = (it if isinstance(it, ApprovalTask) else getattr(it, "approval", None) for it in walk([task]))
    return [gate.approvers for gate in gates if gate]


def _may_deploy(flow: FlowSpec) -> Iterator[int]:
    """The identities of the scripts that are given a Secret or follow an approval."""
    everywhere = any(mount.kind == "secrets" for mount in flow.own_mounts())

    def within(task: BaseTask, approved: bool) -> Iterator[int]:
        secret = everywhere or any(mount.kind == "secrets" for mount in task.own_mounts())
        if isinstance(task, ScriptTask) and (approved or secret):
            yield id(task)
        for body in task.bodies().values():
            yield from in_sequence(body, approved)

    def in_sequence(steps: Sequence[BaseTask], approved: bool) -> Iterator[int]:
        for step in steps:
            yield from within(step, approved)
            approved = approved or bool(approvers_in(step))

    if not flow.tasks:
        yield from in_sequence(flow.body, False)
        return
    above = ancestry(flow.body)
    approvals = sum(1 << index for index, task in enumerate(flow.body) if approvers_in(task))
    for task in flow.body:
        yield from within(task, bool(above[task.id] & approvals))
