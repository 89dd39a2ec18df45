"""What happened in a Run, in order: the journal's records, with the diary's entries between them."""

from collections.abc import Iterator
from typing import NamedTuple

from clawflow.planner import events
from clawflow.planner.ledger import Told
from clawflow.planner.planner import Planner
from clawflow.runner.folder import RunFolder
from clawflow.runner.journal import Journal
from tests.landing.diary import Entry


class Step(NamedTuple):
    kind: str
    task: str = ""  # its path in status
    detail: str = ""
    agents: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, [self.kind, self.task, *self.agents, self.detail]))


def read_history(folder: RunFolder, diary: list[Entry]) -> list[Step | Entry]:
    begun, *records = Journal(folder).read()
    planner, history = Planner(begun), list[Step | Entry]()
    history += [entry for entry in diary if entry.at <= 1]
    for length, record in enumerate(records, start=2):
        failing = bool(planner.course.failure)
        planner.apply(record)
        own = list(_steps(record, failing))
        phases = [_change_of_phase(told) for told in planner.ledger.transitions if told.task]
        # A job starts after the loops and conditions around it have.
        history += phases + own if isinstance(record, events.Started) else own + phases
        history += [entry for entry in diary if entry.at == length]
        planner.ledger.transitions.clear()
    return history


def _steps(record: events.Event, failing: bool) -> Iterator[Step]:
    match record:
        case events.Restarted():
            yield Step("restarted")
        case events.Finished(job="(run)", output={"fault": {"reason": reason, "target": target}}) if (
            not failing
        ):
            yield Step("unfit with target" if target else "unfit", detail=reason)
        case events.Finished(job="(run)", output={"state": _}) if not failing:
            yield Step("delivered")
        case events.Started(job=job) if not job.startswith("("):
            yield Step("job started", job)
        case events.Finished(job=job) if not job.startswith("("):
            yield Step("job finished", job)
        case events.Failed():
            yield Step("job failed", record.job, f"{record.reason}: {record.message}")
        case events.Checkpointed(key=key) if key.startswith("turn-"):
            yield Step("turn recorded", record.job, key)
        case events.Ordered(order={"action": action, "task": task, "agents": agents}):
            yield Step(action, task or "", agents=tuple(agents))


def _change_of_phase(told: Told) -> Step:
    phases = {"Started": "running", "Completed": "succeeded", "Skipped": "skipped", "Cancelled": "cancelled"}
    if told.reason in phases:
        return Step(phases[told.reason], told.task)
    if told.seconds is not None:
        return Step("rejected" if told.reason == "Rejected" else "failed", told.task)
    return Step("noted", told.task, told.reason)
