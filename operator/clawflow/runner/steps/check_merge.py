"""Merges the result with the target as it is now, and checks that.

The publisher makes the same merge for itself, and moves the target only if it gets a tree that has passed here.
"""

from clawflow.api.reasons import Reason
from clawflow.planner.jobs import CheckMergeTask, Fault
from clawflow.publisher.merging import Conflict
from clawflow.runner.attempt import Attempt, Result
from clawflow.runner.checks import check_result
from clawflow.runner.git.failures import as_task_failure


async def run(attempt: Attempt[CheckMergeTask]) -> Result:
    workspace = attempt.run.workspace
    shared, tree = workspace.shared, None
    assert shared
    target = shared.store.branch
    with as_task_failure():
        with attempt.queued():  # the publisher gives up on a remote that stalls
            tip = await shared.store.refresh()
        try:
            merge = await shared.joiner.join([*filter(None, [tip]), *attempt.task.commits])
        except Conflict as conflict:
            message = (
                f"the result conflicts with {target} in {conflict}. The work is on {workspace.prefix}result"
            )
            fault: Fault | None = Fault(Reason.MERGE_CONFLICT, message)
        else:
            tree = await shared.store.git("rev-parse", f"{merge}^{{tree}}")
            fault = await check_result(attempt, merge, tree, f"the merge with {target}")
    return Result({"tree": tree, "fault": fault and fault._replace(target=tip)._asdict()})
