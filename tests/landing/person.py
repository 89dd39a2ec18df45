"""The person who answers whatever a Run waits for."""

import random
from typing import Any

_PATIENCE = 8  # after this many Decisions the person only says what brings the Run to an end
_WEIGHTS = {"approve": 6, "reject": 3, "retry": 5, "skip": 4, "merge": 6, "feedback": 5, "dismiss": 1}


def decide(dice: random.Random, status: dict[str, Any], number: int) -> dict[str, Any] | None:
    """The fields of the Run's next Decision, of which it has had `number`. None leaves the Run as it is."""
    if not status.get("waits") or number > 3 * _PATIENCE:
        return None
    wait = dice.choice(status["waits"])
    weights = {action: _WEIGHTS[action] for action in wait["actions"]}
    if "merge" not in weights and "dismiss" in weights:
        weights["dismiss"] = 5
    if number >= _PATIENCE or sum(it["action"] == "feedback" for it in status.get("decisions", [])) >= 3:
        weights.pop("feedback", None)
    if number >= _PATIENCE:
        weights.pop("reject", None)
        if list(weights) == ["retry"]:
            return None
    action = dice.choices(list(weights), list(weights.values()))[0]
    decision = {"action": action, "task": wait.get("task"), "comment": "Think again."}
    if action == "feedback":
        decision["agents"] = dice.sample(wait["agents"], min(len(wait["agents"]), dice.choice([1, 1, 1, 2])))
    if action == "merge" and (work := status["delivery"].get("agents")) and dice.random() < 0.4:
        chosen = dice.choice(work)
        names, needs = [chosen["name"]], {it["name"]: it.get("needs", []) for it in work}
        for name in names:  # it grows as it is read
            names += [other for other in needs[name] if other not in names]
        decision["agents"] = names
    return decision
