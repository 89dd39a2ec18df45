"""Names what an example had in it, so that a report can show that the seeds cover what they are meant to."""

from tests.landing.diary import Entry
from tests.landing.history import Step
from tests.landing.outline import Outline, body_of, has_gate

_HISTORY = {
    "job failed": "a failed attempt",
    "reject": "a rejection",
    "retry": "a retry by a person",
    "skip": "a skip",
    "feedback": "feedback",
    "conflict": "a conflict that an agent settled",
    "moved": "a moving target",
    "unfit": "a join that needed a repair",
    "unfit with target": "a merge that needed a repair",
    "restarted": "a killed runner",
    "landed": "a landing",
}


def features(outline: Outline, history: list[Step | Entry]) -> set[str]:
    tasks, steps = list(outline.tasks.values()), [it for it in history if isinstance(it, Step)]
    loops = [task for task in tasks if task["type"] == "loop"]
    agents = [task["agent"] for task in tasks if task["type"] == "agent"]
    found = {
        "dependsOn": any(task.get("dependsOn") for task in tasks),
        "a sequential loop": any(loop["parallelism"] == 1 for loop in loops),
        "a parallel loop": any(loop["parallelism"] > 1 for loop in loops),
        "nested loops": any(it["type"] == "loop" for loop in loops for it in body_of(loop)),
        "a condition": any(task["type"] == "condition" for task in tasks),
        "an approval in a branch": any(task["type"] == "condition" and has_gate(task) for task in tasks),
        "a shared agent": len(agents) > len(set(agents)),
        "a `merge: never` agent": bool(outline.private.intersection(agents)),
        "a script with commit": any("commit" in task for task in tasks),
        "a script without commit": any(task["type"] == "script" and "commit" not in task for task in tasks),
        "a check": any("check" in it for it in (outline.flow, *tasks)),
        "a review": any("review" in task for task in tasks),
        "an approval": any(map(has_gate, tasks)),
        "a failure in a round": any(
            step.kind == "failed" and "]." in step.task.partition("loop")[2] for step in steps
        ),
        "a partial merge": any(step.kind == "merge" and step.agents for step in steps),
        "a task that ran again": any(step.kind == "job started" and ".rerun." in step.task for step in steps),
        "several landings": sum(it.kind == "landed" for it in history) > 1,
    }
    return {name for name in found if found[name]} | {
        _HISTORY[it.kind] for it in history if it.kind in _HISTORY
    }
