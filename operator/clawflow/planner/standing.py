"""Where a Run stands, in the three columns that people read: phase, reason and message."""

from collections.abc import Collection
from typing import NamedTuple

from clawflow.api.base import timestamp
from clawflow.api.reasons import Reason
from clawflow.api.status import Phase
from clawflow.planner.course import Course
from clawflow.planner.stage import Question
from clawflow.planner.states import RUN
from clawflow.showing import listed


class Standing(NamedTuple):
    phase: Phase
    reason: str
    message: str


def phase_of(course: Course, suspended: bool) -> Phase:
    stage = course.stage
    if course.finished_at is not None:
        return course.outcome[0]
    if stage.running:
        return "Running"
    if suspended:
        return "Suspended"
    return "Waiting" if (stage.questions or stage.sleepers) and not stage.queued else "Running"


def standing_of(course: Course, suspended: bool) -> Standing:
    phase, stage = phase_of(course, suspended), course.stage
    if course.finished_at is not None:
        _, reason, message = course.outcome
        return Standing(phase, reason, f"{message}; {course.unpushed}" if course.unpushed else message)
    if phase == "Suspended":
        return Standing(phase, Reason.SUSPENDED, f"suspended; to go on: clawflow resume {course.brief.name}")
    activity = f"suspending; waits for {_some(stage.running)}" if suspended else _activity(course)
    if stage.questions and not stage.halted:
        question = next(iter(stage.questions.values()))
        message = _how_to_answer(course.brief.name, question, len(stage.questions))
        if phase == "Waiting":
            return Standing(phase, question.reason, message)
        return Standing(phase, Reason.RUNNING, f"{activity}; {message}")
    if phase == "Waiting":
        path, until = min(stage.sleepers.items(), key=lambda sleeper: sleeper[1])
        return Standing(phase, Reason.SLEEPING, f"{path} waits until {timestamp(until)}")
    if course.publishing and (repo := course.flow.repo):
        doing = "opening a pull request for" if repo.merge == "pullRequest" else "merging into"
        return Standing(phase, Reason.DELIVERING, f"{doing} {course.result.target}")
    return Standing(phase, Reason.RUNNING, activity)


def _some(names: Collection[str]) -> str:
    return listed(names, most=3)


def _activity(course: Course) -> str:
    stage = course.stage
    if RUN in stage.running or RUN in stage.queued:
        return ": ".join(filter(None, [course.state.activity, stage.activity]))
    if stage.halted:
        return f"stopping; waits for {_some(stage.running)}"
    if stage.running or stage.queued:
        setting_up = any(it.node and it.node.reason == Reason.SETTING_UP for it in stage.running.values())
        return f"running {_some(stage.running or stage.queued)}" + "; setup is running" * setting_up
    due, key = stage.next_timer() or (0.0, RUN)
    return "waiting between attempts" if key == RUN else f"{key.split()[0]} goes on by {timestamp(due)}"


def _how_to_answer(run: str, question: Question, count: int) -> str:
    wait = question.wait
    brief = wait.message if len(wait.message) <= 300 else "(see status.waits)"
    if question.reason == Reason.AWAITING_APPROVAL:
        who = f" by {_some(wait.approvers)}" if wait.approvers else ""
        what = f"{wait.task} waits for approval{who}" + (f": {brief}" if brief else "")
    else:
        what = f"{wait.task} is paused: {brief}" if wait.task else brief
    which = f" --task '{wait.task}' ({count - 1} more in status.waits)" if count > 1 else ""
    return f"{what}; answer with a Decision: clawflow {'|'.join(wait.actions)} {run}{which}"
