"""Tasks that the runner does: turns, scripts, requests. The planner says when, in which seat and on what."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clawflow.api.flow import FlowSpec
from clawflow.api.reasons import Reason
from clawflow.api.tasks import AgentTask, BaseTask, ScriptTask, TurnTask
from clawflow.api.wire import Decided
from clawflow.planner.approvals import ask_approval
from clawflow.planner.events import Finished
from clawflow.planner.jobs import Failure, Job, Prepare, Report, Review, Seat, SetAsideTask, Undo
from clawflow.planner.lineage import (
    Gate,
    ScriptInstance,
    Work,
    Works,
    commits_of,
    undo_of,
    union,
    upstream_of,
)
from clawflow.planner.node import TaskNode
from clawflow.planner.scope import Answer, text_of
from clawflow.planner.stage import Ticket

if TYPE_CHECKING:
    from clawflow.planner.block import Block


def agents_of(flow: FlowSpec, task: BaseTask) -> tuple[str | None, str | None]:
    """In whose seat a task runs, and who reviews it."""
    if isinstance(task, AgentTask) and task.review:
        return flow.agent_name(task), task.review.agent
    if isinstance(task, TurnTask):
        return flow.agent_name(task), None
    return task.workspace if isinstance(task, ScriptTask) else None, None


def _with_commit(output: Any, commit: str | None) -> Any:
    """An agent task's answer stands after a revision, but its `commit` is that of the revised work."""
    return Answer(output, commit=commit) if isinstance(output, Answer) and output.get("commit") else output


class WorkNode(TaskNode[BaseTask]):
    steers = False

    def __init__(self, block: "Block", task: BaseTask) -> None:
        super().__init__(block, task)
        agent, _ = agents_of(self.ledger.flow, task)
        self.seat = Seat(agent, block.copy) if agent else None
        self.agent = agent if isinstance(task, TurnTask) else None
        self.changed: bool | None = None  # whether it changed files; None if its runner did not say
        self._gate = Gate(task, block.scope, agent) if isinstance(task, AgentTask) and agent else None
        self._script = ScriptInstance(task) if isinstance(task, ScriptTask) else None
        if self.trace:
            self._script = self.trace.script = self.earlier.script if self.earlier else self._script
        self._also: Works = ()  # what its present job builds on, besides its upstream
        self._earlier_work: Works = ()  # in a revision: its own work of the last time, or what undoes that
        self._draft: Works = ()  # its commit that a person has not approved
        self._start: str | None = None
        self._feedback: str | None = None
        self._unapproved: list[Gate] = []  # the approvals that its finished work has yet to get
        self._merge_only = False
        self._consented = False
        self._leftovers: Work | None = None

    # For FixNode to override

    def gates(self) -> Sequence[Gate]:
        return [self._gate] if self._gate else []

    def approvals(self) -> list[Gate]:
        if self._merge_only and not self.changed:
            return []
        return [gate for gate in self.gates() if gate.task.approval]

    def prepare(self, job: Job) -> None:
        job.checks = tuple(check for gate in self.gates() for check in gate.checks())

    def contribution(self, commit: str | None, also: Works, **fields: Any) -> Work:
        return self.ledger.lineage.add(commit=commit, upstream=self.before, also=also, **fields)

    def note_tried(self) -> None:
        if self._gate and self.ledger.revisable:
            self.ledger.tried[id(self.task)] = self._gate

    # Running

    def run(self) -> None:
        revision = self.block.revision
        if self._unapproved:
            self._ask()
        elif revision and revision.needs_consent(self.task) and not self._consented:
            why = "its input has changed, and it may deploy something; `retry` runs it again, `skip` does not"
            self.pause(why, self._consent)
        else:
            if revision and self.earlier and not self._earlier_work and not self._merge_only:
                added = self.earlier.added
                self._take_over_gate(added)
                if self._script:
                    self._earlier_work = revision.replace(self._script, added, self.before)
                elif self._gate:
                    self._earlier_work = revision.keep(added)
            self._queue()

    def _consent(self, decided: Decided) -> None:
        if decided.action == "retry":
            self._consented = True
            self.run()
        elif self.earlier and self.earlier.phase == "Succeeded":
            self.keep()
            self.set("Skipped", Reason.SKIPPED, "not run again; its earlier output stands")
        else:
            self.skip_by(decided)

    def keep(self) -> None:
        """An agent's work that stays is merged with what changed upstream. Only a conflict takes a turn."""
        revision, earlier = self.block.revision, self.earlier
        if revision and earlier and self._script:
            self.end_as_before(revision.keep(union([earlier.added, revision.commits_by(self._script)])))
            return
        if not (revision and earlier and self._gate and self.stale):
            super().keep()
            return
        self._earlier_work = revision.keep(earlier.added, self.before)
        if len(commits_of(self._earlier_work)) > 1 and not self._is_private:
            self._merge_only = True
            self._take_over_gate(self._earlier_work)
            self.block.carry()
            self._attempt_admitted()
        else:
            self.end_as_before(self._earlier_work)

    def end_as_before(self, work: Works) -> None:
        if self.earlier and (commits := commits_of(work)):
            self.earlier = replace(self.earlier, output=_with_commit(self.earlier.output, commits[-1]))
        super().end_as_before(work)

    def _take_over_gate(self, earlier: Works) -> None:
        """A revision knows an agent task's work by its Gate, so the task keeps one from pass to pass."""
        if gate := next((work.gate for work in earlier if work.gate), None):
            self._gate, gate.scope = gate, self.block.scope

    @property
    def _is_private(self) -> bool:
        return self.seat is not None and self.ledger.flow.agent(self.seat.agent).merge == "never"

    def _reviews(self) -> tuple[Review, ...]:
        return tuple(
            Review(Seat(it.agent, self.block.copy), it.prompt, it.max_rounds, gate.task, gate.scope)
            for gate in self.gates()
            if (it := gate.task.review) and it.agent != self.agent  # a reviewer can be given feedback too
        )

    def _queue(self) -> None:
        timeout = self.task.timeout or self.ledger.flow.defaults.timeout or self.task.default_timeout
        job = Job(self.path, self.task, self.block.scope, self, self.attempts, timeout, self.seat)
        job.feedback, job.reviews = self._feedback, self._reviews()
        job.merge_only = self._merge_only and self._feedback is None
        self.prepare(job)
        self.block.seats.update(job.seats)
        self.note_tried()
        self.set("Pending" if self.started_at is None else "Running", Reason.QUEUED)
        self.stage.want(Ticket(job, self._finished, self.fail, self))

    def job_started(self, ticket: Ticket) -> None:
        # Only now is it known what the agent has done before, since its other tasks share its seat.
        own = self.block.own_work(self.seat) if self.seat else ()
        self._also = (*own, *self._earlier_work, *self._draft)
        self.mark_started(hand_off=self.ledger.now - ticket.wanted_at)
        if self.block.revision:  # most of the tasks that follow will not run
            return
        following = [node for node in self.block.dependents(self) if isinstance(node, WorkNode)]
        # A task with a `when` may never run, and an agent that is never needed must never be started.
        seats = [*ticket.job.seats, *(node.seat for node in following if node.task.when is None)]
        wanted = dict.fromkeys(seat for seat in seats if seat and seat != self.seat)
        self.block.seats.update(wanted)
        self.ledger.actions += map(Prepare, list(wanted)[: self.ledger.flow.parallelism])

    # For its job (jobs.Upstream)

    def commits(self) -> Sequence[str]:
        return commits_of((*self.before, *self._also))

    def undo(self) -> Sequence[Undo]:
        return undo_of((*self.before, *self._also))

    def scripts(self) -> set[str]:
        paths = {work.script for work in upstream_of(self.before) if work.script}
        return {self.path, *paths} - self.ledger.lineage.superseded

    def reports(self) -> Sequence[Report]:
        context = self.task.context if isinstance(self.task, AgentTask) else None
        if self.task is self.ledger.summary and context != "none":
            nodes = list(self.block.ended_before(self, ordered=False))
        elif context == "all":
            nodes = list(self.block.ended_before(self, ordered=True))
        else:
            nodes = self.block.dependencies(self) if context == "dependencies" else []
        return [report for node in nodes if (report := node.report()).text]

    # Ending

    def _finished(self, finished: Finished) -> None:
        if conflict := self.block.scope.change(self, finished.changes, finished.appends):
            self.fail(conflict)
            return
        if self.trace:
            self.trace.changes, self.trace.appends = finished.changes, finished.appends
        self.commit, self._start, self.changed = (
            finished.commit,
            finished.start,
            self.changed or finished.changed,
        )
        self.output = finished.output
        if self.earlier and self._merge_only and self._feedback is None:
            self.output = _with_commit(self.earlier.output, self.commit)
        elif self.agent and isinstance(self.output, dict):
            self.output = Answer(self.output)
        self._unapproved = self.approvals()
        if self._unapproved and self.commit:
            # It names its author, so that a merge that leaves the agent out drops the draft as well.
            author = {"agent": self.agent, "authored": bool(finished.changed)}
            built_on = (*self.before, *self._also)
            self._draft = (self.ledger.lineage.add(commit=self.commit, also=built_on, **author),)
        self._ask()

    def _ask(self) -> None:
        if not self._unapproved:
            self._accept()
            return
        gate = self._unapproved[0]
        assert gate.task.approval
        ask_approval(self, gate.task.approval, self._approved, self._redo, gate.scope)

    def _approved(self, answer: object) -> None:
        self._unapproved.pop(0)
        self._ask()

    def _redo(self, comment: str) -> None:
        self._feedback, self._unapproved = comment, []
        self.attempts += 1
        self._queue()

    def _accept(self) -> None:
        if self.task is self.ledger.summary:
            self.ledger.result = text_of(self.output)
        if not (self.commit or (self._gate and self.ledger.revisable)):
            self.succeed(self.output)
            return
        lineage, private = self.ledger.lineage, self._is_private
        is_new = self.commit is not None and self.commit not in lineage.commits
        changed = is_new if self.changed is None else self.changed
        has_check = bool(self._gate and self._gate.task.check)
        decisive = changed or has_check or any(work.decisive for work in self._earlier_work)
        work = self.contribution(
            None if private else self.commit,
            () if private else self._also,
            agent=self.seat and self.seat.agent,
            authored=changed and not private,
            gate=self._gate,
            decisive=bool(self._gate) and decisive and not private,
            script=None if self._gate else self.path,
            instance=self._script,
            start=self._start,
        )
        if self.commit and not private:
            lineage.commits.add(self.commit)
        if self.seat and self.commit and changed:
            own = lineage.add(commit=self.commit, also=(*self.before, *self._also)) if private else work
            self.block.settle(self.seat, own)
        self.succeed(self.output, (work,))

    def kept_work(self) -> Works:
        """A script that has run hands on its uncommitted files, even if it failed."""
        if self._gate:
            return self._earlier_work if self._merge_only else (*self.before, *self._earlier_work)
        if not (self._script and self.started_at and self.ledger.flow.repo):
            return self.before
        self._leftovers = self._leftovers or self.ledger.lineage.add(
            upstream=self.before, script=self.path, instance=self._script
        )
        return (self._leftovers,)

    def approvers(self) -> list[list[str]]:
        return [gate.task.approval.approvers for gate in self.gates() if gate.task.approval]

    def fail(self, failure: Failure) -> None:
        unapproved, self._unapproved, self.output = self._unapproved, [], None
        # The work that it was to bring up to date stays in the result, so the Run cannot go on without it.
        failure = failure._replace(fatal=failure.fatal or self._merge_only)
        if unapproved and self.commit:  # it fails only once that commit is on a branch of its own
            self.commit = None
            job = Job(self.path, SetAsideTask.model_construct(), self.block.scope, self)
            self.stage.forget(self.path)
            self.stage.want(Ticket(job, lambda _: self.fail(failure), lambda _: self.fail(failure)))
        else:
            super().fail(failure)
