"""The course of a Run: a state machine, of which one state is served at a time.

    Tasks ─▶ Outputs ─▶ Join ─▶ Review ─▶ Describe ─▶ Publish ─▶ Window ─▶ LastOutputs ─▶ Finally ─▶ Close ─▶ Ended
                ▲        │        │                    │  ▲        │
                │        │        │                    ▼  │        │
                │        │        │                 CheckMerge     │
                │        ▼        ▼                    ▼           ▼
              Rerun ◀─ Fixing ◀── a failed check or a conflict (repair), or a person's comment (feedback)

The Flow says which states are left out. After a failure or a cancel the Run goes to Join only to save its work,
and then to Finally. From Ended, a `retry` leads back into the state that failed. The states are in running.py,
delivery.py and closing.py. This module holds what they share, and the choices that several of them make.
"""

from collections.abc import Sequence
from typing import Any

from clawflow.api import templates
from clawflow.api.reasons import Reason
from clawflow.api.status import Phase
from clawflow.api.wire import Decided, Published, RunBrief
from clawflow.planner.block import Block
from clawflow.planner.closing import Close, Ended, Finally, LastOutputs
from clawflow.planner.delivery import Join, Publish, Window
from clawflow.planner.fixes import feedback_tasks, repair_task
from clawflow.planner.jobs import Failure, Fault
from clawflow.planner.ledger import Ledger
from clawflow.planner.node import Node
from clawflow.planner.result import RunResult
from clawflow.planner.running import Fixing, Outputs, Rerun, Tasks
from clawflow.planner.scope import Scope
from clawflow.planner.stage import Stage
from clawflow.planner.states import RUN, State
from clawflow.showing import listed

CANCELLED = Failure(Reason.CANCELLED, "the Run was cancelled")


class Course:
    def __init__(self, brief: RunBrief, ledger: Ledger) -> None:
        self.brief = brief
        self.flow = brief.flow
        self.ledger = ledger
        self.result = RunResult(self.flow, ledger)
        self.names = Scope(None, {"inputs": brief.inputs})  # `inputs` and `run`
        self.names.task_ids.update(ledger.task_ids)

        # What it has come to
        self.outputs: dict[str, Any] = {}
        self.failure: Failure | None = None
        self.failed_tasks: Sequence[Node] = ()
        self.takes_feedback = False  # it has failed in a way that an agent could mend
        self.needs_rerun = False  # a fix has changed files, and has yet to face the gates
        self.cancelled = False
        self.finished_at: float | None = None
        self.unpushed: str | None = None  # why some work is not on the remote
        self._failed_in: State | None = None
        self._aborted = False  # a cancel has stopped the present state

        # Its lists of tasks
        first = Tasks(self)
        self.main = first.block
        self.current = self.main  # the last pass over the Flow's tasks that counts
        self.blocks = [self.main]  # then those of each feedback and repair
        self.finally_: Block | None = None
        self.state: State = first
        self._enter(first)

    @property
    def stage(self) -> Stage:
        return self.state.stage

    @property
    def scope(self) -> Scope:
        """What is in scope after the Flow's tasks."""
        return self.current.scope

    def new_names(self) -> Scope:
        return Scope(self.names, dict(self.flow.variables), holds_variables=True)

    def settle(self) -> None:
        """Do all that follows from the event in hand, through as many states as that ends."""
        while True:
            self.ledger.drain()
            if step := self.stage.wound_down():
                step()
            elif state := self._following():
                self._enter(state)
            else:
                return

    def _following(self) -> State | None:
        if not self._aborted:
            return self.state.following()
        if self.stage.running:
            return None
        self._aborted = False
        if isinstance(self.state, Finally):
            return Close(self)
        return self.state.over() if isinstance(self.state, Tasks) else self.save()

    def _enter(self, state: State) -> None:
        self.state = state
        at_work = isinstance(state, Tasks | Fixing | Rerun)
        self.names.names["run"] = self.describe(
            *(("Running", Reason.RUNNING, "") if at_work else self.outcome)
        )
        state.enter()

    # Choices that several states make

    def after_tasks(self) -> State:
        if self.failure:
            return self.save()
        return Outputs(self) if self.flow.outputs else self.deliver()

    def deliver(self) -> State:
        return Join(self) if self.flow.repo else self.after_delivery()

    def after_delivery(self) -> State:
        return Window(self) if self.flow.feedback else self.wind_up()

    def save(self) -> State:
        """The Run has failed: push what there is, and deliver nothing."""
        result, commits = self.result, len(self.ledger.lineage.commits)
        result.withdraw()
        is_pushed = result.delivery is not None and result.joined_commits == commits
        return Join(self) if self.flow.repo and commits and not is_pushed else self.wind_up()

    def wind_up(self) -> State:
        """Delivery is over, one way or another."""
        self.result.withdraw()
        if not self.failure and any(path[0] == "run" for path in templates.references(self.flow.outputs)):
            return LastOutputs(self)
        return self.clean_up()

    def clean_up(self) -> State:
        return Finally(self) if self.flow.finally_ else Close(self)

    def feedback(self, decision: Decided) -> State:
        result = self.result
        result.failures = 0
        tasks = feedback_tasks(
            self.flow,
            decision.agents,
            result.delivery,
            result.work,
            self.ledger.tried.values(),
            result.fixes,
            decision.comment,
        )
        return Fixing(self, tasks, f"feedback[{self.ledger.count('(feedback round)')}].", decision.comment)

    def repair(self, fault: Fault) -> State | None:
        """None if the attempts are used up, or no agent can do it."""
        result = self.result
        checks = result.checks(result.landing, self.scope)
        allowed = self.flow.check_attempts if fault.check is None else checks[fault.check].attempts
        result.failures += 1
        result.become("Pushed", **({} if fault.check is None else {"check": "Failed"}))
        if result.failures >= allowed or not self.flow.able_agents:
            return None
        if result.chosen:
            result.drop_unchosen()
        if fault.target:
            result.take_target(fault.target)
        task = repair_task(self.flow, result.work, checks, fault, allowed - result.failures)
        self.ledger.tell(Reason.REPAIRING, f"{task.agent} is to repair this: {fault.message}", warning=True)
        return Fixing(self, [task], f"repair[{self.ledger.count('(repair round)')}].")

    # Orders

    def published(self, answer: Published) -> None:
        """Also after a cancel: if the merge got in first, status must say so."""
        if answer.id != self.result.requested:
            return
        self.result.requested = None
        if not answer.reason:
            self.result.note_published(answer)
            self.ledger.tell(*self.result.summary())
        if isinstance(self.state, Publish):
            self.state.answer = answer

    def fail(self, failure: Failure, state: State, tasks: Sequence[Node] = ()) -> None:
        """Record why the Run fails, and where a `retry` goes on. The first failure is the one that counts."""
        if not self.failure:
            self.failure, self._failed_in, self.failed_tasks = failure, state, tasks

    def reopen(self, decision: Decided) -> State:
        assert self._failed_in
        chosen = [decision.task] if decision.task else [node.path for node in self.failed_tasks]
        self.failure = self.finished_at = self.unpushed = None
        self.failed_tasks, self.takes_feedback = (), False
        if decision.action == "feedback":
            self._failed_in.abandon()
            return self.feedback(decision)
        self.result.failures = 0
        return self._failed_in.retried(set(chosen) if decision.action == "skip" else ())

    def cancel(self) -> None:
        self.cancelled = True
        if isinstance(self.state, Ended):
            self.stage.forget(RUN)  # a cancel latches, so there is no retry after it
        elif not isinstance(self.state, Close):
            self.failure, self._aborted = CANCELLED, True
            self.state.abort(CANCELLED)

    # What others read

    @property
    def publishing(self) -> bool:
        return isinstance(self.state, Publish)

    @property
    def outcome(self) -> tuple[Phase, str, str]:
        """The phase, reason and message that it ends with, as things stand."""
        if failure := self.failure:
            return "Cancelled" if failure is CANCELLED else "Failed", failure.reason, failure.message
        reason, message = self.result.summary()
        return "Succeeded", reason, message + self.losses

    @property
    def losses(self) -> str:
        """What failed without failing the Run, to follow its message."""
        said = ""
        if rounds := self.current.stage.lost_rounds:
            said += f"; {listed(rounds.values(), most=3, separator='; ')}"
        if lost := [it for it in self.ledger.uncollected.values() if it.node.phase == "Failed"]:
            said += f"; {len(lost)} of its subagents failed: {lost[0].id}: {lost[0].node.message}"
        return said

    def describe(self, phase: str, reason: str, message: str) -> dict[str, Any]:
        """`run`, as templates see it."""
        delivery, brief = self.result.delivery, self.brief
        request = delivery and delivery.pull_request
        return {
            "name": brief.name,
            "namespace": brief.namespace,
            "uid": brief.uid,
            "flow": brief.flow_name,
            "phase": phase,
            "reason": str(reason),
            "message": message,
            "result": self.ledger.result,
            "branch": delivery and delivery.branch,
            "commit": delivery and delivery.commit,
            "pullRequest": request.dump() if request else {"url": None, "number": None},
            "usage": self.ledger.usage.model_dump() if self.ledger.usage else None,
        }
