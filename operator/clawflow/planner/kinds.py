"""Which task types the planner steers itself. Every other type is work for runner/steps/."""

from collections.abc import Callable
from typing import Any

from clawflow.api.tasks import BaseTask
from clawflow.planner.approvals import ApprovalNode
from clawflow.planner.block import Block
from clawflow.planner.branching import ConditionNode
from clawflow.planner.collecting import WaitSubagentsNode
from clawflow.planner.fixes import FixNode, FixTask
from clawflow.planner.looping import LoopNode
from clawflow.planner.node import Node
from clawflow.planner.subagents import SubagentNode
from clawflow.planner.waiting import WaitNode
from clawflow.planner.work import WorkNode

_STEERED: dict[str, Callable[[Block, Any], Node]] = {
    "approval": ApprovalNode,
    "condition": ConditionNode,
    "loop": LoopNode,
    "subagent": SubagentNode,
    "wait": WaitNode,
    "waitSubagents": WaitSubagentsNode,
}


def node_for(block: Block, task: BaseTask) -> Node:
    if isinstance(task, FixTask):
        return FixNode(block, task)
    return _STEERED.get(task.type, WorkNode)(block, task)
