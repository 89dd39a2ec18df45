"""How long the operator lets a runner go on before it ends the Run itself.

The runner enforces `spec.timeout`. This deadline is only for a runner that does not, so it must never end a
Run that is within its time.
"""

from clawflow.api.flow import FlowSpec
from clawflow.api.tasks import AgentTask

GRACE = 300.0  # for each stage: time to end its processes and to push its work
MERGE_CHECKS = 5


def longest_unattended(flow: FlowSpec, timeout: float) -> float:
    """The seconds that may pass after an order, given that each stage of a Run gets the whole `timeout`.

    A round of feedback and a `retry` start with a Decision, which is an order, so they add nothing here.
    """
    stages = 1 + bool(flow.repo) + bool(flow.finally_)  # the tasks, delivery and `finally`
    if flow.repo and (flow.agents or flow.check):
        own = (task.check_attempts for task in flow.all_tasks() if isinstance(task, AgentTask))
        # Each attempt is a check of the result and a repair.
        stages += 2 * max([flow.check_attempts, *own]) + MERGE_CHECKS
    return stages * (timeout + GRACE)
