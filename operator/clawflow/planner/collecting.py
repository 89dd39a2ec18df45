"""The `waitSubagents` task. It listens to one subagent at a time, so that an end costs the same among many."""

from typing import Any

from clawflow.api.base import format_duration
from clawflow.api.mistakes import type_name
from clawflow.api.reasons import Reason
from clawflow.api.tasks import WaitSubagentsTask
from clawflow.planner.jobs import Failure
from clawflow.planner.lineage import Works, union
from clawflow.planner.node import TaskNode
from clawflow.planner.subagents import Subagent


class WaitSubagentsNode(TaskNode[WaitSubagentsTask]):
    _tracked: list[tuple[Subagent, dict[str, Any]]] | None = None  # each with its `extraFields`
    _next = 0  # all before this position have ended
    _watching = False

    def run(self) -> None:
        if self._tracked is not None:
            for subagent in self._own():
                subagent.reopen(self.skip)
            self._watch()
        elif self.task.tracker is None:
            self._track([it.id for it in self.ledger.uncollected.values() if it.started_within(self.block)])
        else:
            self.evaluate(self._track, template=self.task.tracker)

    def kept_work(self) -> Works:
        """A subagent's work is not built on while its round can still be dropped without this task."""
        safe = {None, *self.block.enclosing()}
        turns = (it.node for it, _ in self._tracked or [] if it.block.undecided() in safe)
        return union([self.before, *(turn.after for turn in turns if turn.passed)])

    def runs_again(self) -> bool:
        started = any(it.started_within(self.block) for it in self.ledger.uncollected.values())
        return super().runs_again() or (started and self.task.rerun is None)

    def _halt_parts(self, why: Failure | None = None) -> None:
        super()._halt_parts(why)
        self._stop_watching()

    def _stop_watching(self) -> None:
        """Those still at work are outstanding again, for a later task or for the Run's end."""
        self._watching = False
        self.ledger.uncollected |= {it.id: it for it in self._own() if not it.ended}

    def _own(self) -> list[Subagent]:
        """The tracked ones of this stage. `finally` can read earlier ones, but they no longer move."""
        return [subagent for subagent, _ in self._tracked or [] if subagent.node.stage is self.stage]

    def _track(self, tracker: Any) -> None:
        entries = [tracker] if isinstance(tracker, dict | str) else tracker
        if not isinstance(entries, list):
            self.fail(Failure(Reason.TEMPLATE_ERROR, f"tracker needs an array, not {type_name(tracker)}"))
            return
        tracked = []
        for index, entry in enumerate(entries):
            if entry is None:  # a round that was skipped, or failed before it started one
                continue
            if not (subagent := self._find(entry)):
                self.fail(Failure(Reason.TEMPLATE_ERROR, f"tracker[{index}] holds no subagent's handle"))
                return
            fields = entry if isinstance(entry, dict) else {}
            tracked.append((subagent, {name: fields.get(name) for name in self.task.extra_fields}))
        self._tracked = tracked
        self._watch()

    def _find(self, entry: Any) -> Subagent | None:
        if isinstance(entry, dict):
            return next(filter(None, map(self._find, [entry.get("id"), *entry.values()])), None)
        return self.ledger.subagents.get(entry) if isinstance(entry, str) else None

    def _watch(self) -> None:
        self._next, self._watching = 0, True
        for subagent in self._own():
            self.ledger.uncollected.pop(subagent.id, None)
        if self.task.max_wait:
            self.stage.set_timer(self.path, self.task.max_wait, self._give_up)
        self._check()

    def _check(self) -> None:
        tracked = self._tracked or []
        if not self._watching or self.phase != "Running":
            return
        while self._next < len(tracked) and tracked[self._next][0].is_over_for(self):
            self._next += 1
        if self._next == len(tracked):
            self._collect()
        else:
            self.set("Running", Reason.RUNNING, f"waits for subagent {self._next + 1} of {len(tracked)}")
            tracked[self._next][0].listeners.append(self._check)

    def _give_up(self) -> None:
        waited = format_duration(self.task.max_wait or 0)
        late = Failure(Reason.TIMEOUT, f"did not end within maxWait ({waited})")
        if self.task.cleanup == "auto":
            for subagent in self._own():
                subagent.stop(late)
        self._collect(late)

    def _collect(self, late: Failure | None = None) -> None:
        self._stop_watching()
        tracked = self._tracked or []
        lost = [subagent for subagent, _ in tracked if not subagent.node.passed]
        if len(lost) > self.task.max_failures:
            why = late.message if late and not lost[0].ended else lost[0].node.message or "it never ran"
            allowed = f"maxFailures ({self.task.max_failures})"
            count = f"{len(lost)} of {len(tracked)} subagents failed, more than {allowed}"
            reason = Reason.TIMEOUT if late else Reason.TOO_MANY_FAILURES
            self.fail(Failure(reason, f"{count}; the first was {lost[0].id}: {why}"))
        else:
            self.succeed([extra | subagent.record(self) for subagent, extra in tracked])
