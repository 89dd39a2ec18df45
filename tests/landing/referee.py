"""Goes through a Run's history, and compares what each task saw, and what landed, with the model.

It takes from the history the order of tasks, how each ended, and the edits that each made. It predicts the rest.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from tests.landing.diary import Entry, Facts
from tests.landing.history import Step
from tests.landing.leftovers import Leftovers, Visit, is_leftover
from tests.landing.model import Work, files
from tests.landing.outline import Outline, blocks_around, is_fix, place_of, round_of
from tests.landing.revisions import Revisions

_DRAWN_FAILURES = (
    "AgentReported",
    "CheckFailed",
    "ReviewFailed",
    "ExitCode: the script exited with code 1",
    "MergeConflict: upstream work conflicts in notes",  # only an agent can settle that
)


class Disagreement(Exception):
    pass


@dataclass
class Job:
    """The latest attempt of a task."""

    work: Work
    is_running: bool = True
    turns: set[str] = field(default_factory=set)  # those that the journal has
    gates: Counter[str] = field(default_factory=Counter)  # reviews and approvals of its present files
    files: Facts | None = None  # as its last turn left them
    doubtful: set[str] = field(default_factory=set)  # what a script was writing when it was killed
    visit: Visit | None = None  # of a script
    leftovers: tuple[set[str], ...] = ()  # their bounds when the script's job started


class Referee:
    def __init__(self, flow: dict[str, Any]) -> None:
        self.outline = Outline(flow)
        self.run = Revisions(self.outline)
        self.leftovers = Leftovers()
        self.jobs: dict[str, Job] = {}  # by path
        self.base = Work()
        self.begun: set[str] = set()  # the paths of tasks that have started, or asked whether to
        self.passes: set[tuple[str, Facts]] = set()  # each check, with each tree that has passed it
        self.made: set[str] = set()  # what must never be lost

    def follow(self, item: Step | Entry) -> None:
        """Raises Disagreement."""
        if isinstance(item, Step):
            self.begun.add(item.task)
            if ".rerun." in item.task and self.run.rerun != round_of(item.task):
                self.run.begin_rerun(round_of(item.task))
                self.leftovers.doubt(self.run.is_reached)
        if handler := getattr(self, f"_on_{item.kind.replace(' ', '_')}", None):
            handler(item)

    def finish(self, on_the_remote: Facts) -> None:
        lost = self.made - on_the_remote
        _expect(not lost, f"the remote has no branch with {sorted(lost)}")

    # How tasks begin and end

    def _on_job_started(self, step: Step) -> None:
        path, place, model = step.task, place_of(step.task), self.run.model
        task, earlier = self.outline.task(place), self.jobs.get(path)
        _expect(not (earlier and earlier.work in model.done), f"{path} had succeeded, and ran again")
        _expect(".rerun." not in path or self.run.is_reached(place), f"no fix had reached {path}")
        job = self.jobs[path] = Job(self.run.fix(path) if is_fix(path) else model.start(path))
        if earlier:  # a retry goes on from its own files
            job.work.go_on_from(earlier.work)
            job.doubtful, job.gates["review"] = earlier.doubtful, earlier.gates["review"]
        if task["type"] == "script":
            job.visit = self.leftovers.begin(path)
            job.leftovers = self.leftovers.bounds(job.visit, model)

    def _on_job_finished(self, step: Step) -> None:
        if job := self.jobs.get(step.task):
            job.is_running = False
            if job.visit:
                job.visit.is_running = False

    def _on_job_failed(self, step: Step) -> None:
        self._on_job_finished(step)
        _expect(step.detail.startswith(_DRAWN_FAILURES), f"{step.task} failed with {step.detail}")

    def _on_restarted(self, step: Step) -> None:
        for job in self.jobs.values():
            if job.is_running and job.visit:
                job.doubtful |= job.work.added
                job.work.added = set()
                job.is_running = job.visit.is_running = job.visit.is_certain = False
                self.made -= job.doubtful

    def _on_turn_recorded(self, step: Step) -> None:
        turns = self.jobs[step.task].turns
        _expect(step.detail not in turns, f"{step.task} took its {step.detail} again")
        turns.add(step.detail)

    def _on_running(self, step: Step) -> None:
        is_first_pass = not step.task.startswith(("feedback[", "repair["))
        for block in blocks_around(step.task):
            if is_first_pass and block.endswith("]") and block not in self.begun:
                self.begun.add(block)
                self.run.model.begin_round(block)
        self.run.model.phases[place_of(step.task)] = step.kind

    _on_skipped = _on_failed = _on_rejected = _on_cancelled = _on_running

    def _on_succeeded(self, step: Step) -> None:
        job = self.jobs.get(step.task)
        if job and job.work.changed and self.outline.task(job.work.place)["type"] == "agent":
            self._expect_gates(step.task, job)
        self.run.succeed(place_of(step.task), job and job.work)

    def _expect_gates(self, path: str, job: Job) -> None:
        """A fix faces those of the tasks that it revises. A repair is held to the result's checks instead."""
        work = job.work
        ids = {self.outline.task(it)["id"] for it in ([work.place] if work.revises is None else work.revises)}
        tasks = [self.outline.tasks[it] for it in ids]
        judges = [it for it in tasks if it["agent"] == work.agent or work.agent not in self.outline.private]
        reviews = sum("review" in it and it["review"]["agent"] != work.agent for it in judges)
        _expect(job.gates["review"] >= reviews, f"{path} succeeded without a review")
        _expect(job.gates["approval"] >= sum("approval" in it for it in judges), f"{path} was not approved")
        if job.files is not None and not (is_fix(path) and path.startswith("repair")):
            for check in (task["id"] for task in tasks if "check" in task):
                _expect((check, job.files) in self.passes, f"{path} has not passed the check of {check}")

    # What tasks see and do

    def _on_turn(self, entry: Entry) -> None:
        job = self._look(entry.name, entry.seen)
        work = job.work
        if self.outline.task(work.place)["type"] == "agent":
            only_merges = ".rerun." in entry.name and self.run.stands(work.place)
            _expect(work.changed or not only_merges, f"{entry.name} did its work again")
            self.made -= entry.removed & work.added
            self.made |= {it for it in entry.added if it.startswith("work-")}
            work.edit(entry.added, entry.removed)
            job.files = (entry.seen | entry.added) - entry.removed
            if entry.added or entry.removed:
                job.gates.clear()

    _on_gave_up = _on_turn

    def _on_conflict(self, entry: Entry) -> None:
        self.jobs[entry.name].work.changed = True

    def _on_review(self, entry: Entry) -> None:
        self._look(entry.name, entry.seen).gates["review"] += 1

    def _on_objection(self, entry: Entry) -> None:
        self._look(entry.name, entry.seen)

    def _on_approve(self, step: Step) -> None:
        if job := self.jobs.get(step.task):
            job.gates["approval"] += 1

    def _on_script(self, entry: Entry) -> None:
        path = [path for path in self.jobs if place_of(path) == entry.name][-1]
        job, left = self.jobs[path], frozenset(filter(is_leftover, entry.seen))
        job.work.added |= job.doubtful & entry.seen
        self._look(path, entry.seen - left)
        assert job.visit
        # It was let into the folder at some time between the start of its job and now.
        (must, may), (must_then, may_then) = self.leftovers.bounds(job.visit, self.run.model), job.leftovers
        _agree(f"of uncommitted files, {path} saw", left, must & must_then, may | may_then)
        if "commit" in self.outline.task(entry.name):
            job.work.removed |= (
                files(job.work.built_on) - entry.seen
            )  # outdated commits, if they were taken out
            job.work.edit(entry.added, frozenset())
            self.made |= entry.added
        else:
            job.visit.facts = set(entry.added)

    def _look(self, path: str, seen: Facts) -> Job:
        job = self.jobs[path]
        _expect(job.is_running, f"{path} had ended, and worked again")
        work, model = job.work, self.run.delivered if is_fix(path) else self.run.model
        expected = files({self.base, work, *work.built_on})
        _agree(f"{path} saw", seen, expected - model.outdated(work.built_on, work.place), expected)
        return job

    def _on_passed(self, entry: Entry) -> None:
        self.passes.add((entry.name, entry.seen))
        if not self.run.chosen and not any(job.is_running for job in self.jobs.values()):
            _expect(entry.name in self.run.checks(), f"the result was held to the check of {entry.name}")

    # The result

    def _on_delivered(self, step: Step) -> None:
        for task in self.outline.flow["tasks"]:
            if task["type"] in ("script", "approval", "llm") and self.run.is_reached(task["id"]):
                _expect(
                    f"{self.run.rerun}.rerun.{task['id']}" in self.begun, f"{task['id']} did not run again"
                )
        self.run.deliver(unfit_with_target=step.kind == "unfit with target")

    _on_unfit = _on_unfit_with_target = _on_delivered

    def _on_feedback(self, step: Step) -> None:
        if self.run.rerun:
            self.leftovers.drop(self.run.rerun)
        self.run.begin_feedback()

    def _on_merge(self, step: Step) -> None:
        self.run.chosen = step.agents

    def _on_created(self, entry: Entry) -> None:
        self.base.added = set(entry.seen)

    def _on_moved(self, entry: Entry) -> None:
        self.run.target.add(Work(added=set(entry.added)))

    def _on_landed(self, entry: Entry) -> None:
        _expect(not self.run.pending_fixes(), "the target moved while a fix had yet to pass the gates")
        self.run.land()
        expected = files({self.base, *self.run.target})
        _agree("the target got", entry.seen, expected, expected)
        for check in self.run.checks():
            _expect((check, entry.seen) in self.passes, f"what landed has not passed the check of {check}")


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Disagreement(otherwise)


def _agree(subject: str, seen: Facts, must: set[str], may: set[str]) -> None:
    difference = f"too much: {sorted(seen - may)}, or too little: {sorted(must - seen)}"
    _expect(must <= seen <= may, f"{subject} {difference}")
