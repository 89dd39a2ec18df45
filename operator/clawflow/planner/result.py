"""The Run's result: the work that belongs in it, the checks that it must pass, and how far it has got."""

from typing import Any

from clawflow.api.env import HasEnv
from clawflow.api.flow import FlowSpec
from clawflow.api.reasons import Reason
from clawflow.api.status import Delivery, DeliveryState, ScriptWork
from clawflow.api.wire import Published
from clawflow.planner.jobs import Check
from clawflow.planner.ledger import Ledger
from clawflow.planner.lineage import (
    Work,
    Works,
    commits_of,
    contained,
    final_gates,
    newest,
    only_by,
    script_commits,
    union,
)
from clawflow.planner.revision import Fix
from clawflow.planner.scope import Scope


class RunResult:
    def __init__(self, flow: FlowSpec, ledger: Ledger) -> None:
        self._flow = flow
        self._ledger = ledger
        self.work: Works = ()  # as of the last time that all tasks passed, or else what they had done
        self.fixes: list[Fix] = []  # made since, and yet to pass the gates
        self.published: Works = ()  # the part of it that others may have by now, and so must stay in its history
        self.landed: Works = ()  # the part of it that the target has
        self.proposed: str | None = None  # its commit when a pull request was last opened or updated
        self.base: str | None = None  # the target's newest commit in it, if a repair has merged one
        self.delivery: Delivery | None = None
        self.passed: list[str] = []  # the trees that have passed its checks
        self.failures = 0  # how often it has failed them, or conflicted, since a person last acted
        self.joined_commits = 0  # how many commits tasks had made when it was last joined
        self.chosen: list[str] = []  # the agents whose work is being merged, if not all
        self.requested: str | None = None  # the id of the request that the operator has yet to answer
        self.dismissal = ""

    @property
    def target(self) -> str:
        named = (self.delivery and self.delivery.target) or (self._flow.repo and self._flow.repo.branch)
        return named or "the default branch"

    @property
    def landing(self) -> Works:
        """The work that the target has after a merge. Leaving an agent out cannot refuse what has landed before."""
        return newest(union([only_by(self.work, self.chosen), self.landed])) if self.chosen else self.work

    def checks(self, works: Works, scope: Scope) -> list[Check]:
        if command := self._flow.check:
            return [Check(command, self._flow.check_attempts, HasEnv(), scope, self._flow.defaults.timeout)]
        return [check for gate in final_gates(works) for check in gate.checks()]

    def authors(self) -> dict[str, str]:
        authored = (work for work in contained(self.work) if work.authored)
        return {
            it.commit: it.agent for it in sorted(authored, key=lambda it: it.number) if it.commit and it.agent
        }

    def scripts(self) -> list[ScriptWork]:
        """The scripts' commits, by whose work they build on. A merge of some agents takes those that it can."""
        groups: dict[frozenset[str], list[Work]] = {}
        for work, agents in script_commits(self.work).items():
            groups.setdefault(agents, []).append(work)
        return [
            ScriptWork(commits=list(commits_of(works)), needs=sorted(agents))
            for agents, works in groups.items()
        ]

    def become(self, state: DeliveryState, **fields: Any) -> None:
        known = self.delivery or Delivery(state=state)
        self.delivery = known.model_copy(update={"state": state, "request": None, **fields})

    def withdraw(self) -> None:
        """Nothing more is asked of a person or of the operator."""
        if self.delivery and self.delivery.state in ("AwaitingReview", "Publishing", "Checking"):
            self.become("Pushed")

    def drop_unchosen(self) -> None:
        """A merge of some agents' work refuses the rest, so no later task or result has it."""
        self.work, self.chosen = self.landing, []
        self.forget_own_work()

    def forget_own_work(self) -> None:
        """Agents go on from the result. Only one whose work is never in it needs its own remembered."""
        own = self._ledger.own_work
        self._ledger.own_work = {it: own[it] for it in own if self._flow.agent(it.agent).merge == "never"}

    def note_published(self, answer: Published | None) -> None:
        """With no `answer`, the result is left on its branch for people to take."""
        if self.chosen:
            self.drop_unchosen()
        elif self.delivery and self.delivery.commit:
            self.work = (self._ledger.lineage.add(commit=self.delivery.commit, also=self.work),)
        self.published = self.work
        if answer and answer.pull_request:
            self.proposed = self.delivery.commit if self.delivery else None
            self.become("PullRequestOpen", pull_request=answer.pull_request)
        elif answer:
            self.landed = self.work
            self.become("Merged", merged_commit=answer.commit)

    def take_target(self, commit: str) -> None:
        """A repair works on the merge with the target, so the result holds the target's commit from now on."""
        self.base = commit
        target = (self._ledger.lineage.add(commit=commit),)
        self.work, self.landed = union([self.work, target]), union([self.landed, target])

    def summary(self) -> tuple[str, str]:
        """The reason and message of a Run that succeeded."""
        delivery = self.delivery
        if not (delivery and self._flow.repo):
            return Reason.COMPLETED, "all tasks ended"
        unchecked = ", with no check" if delivery.check == "None" else ""
        if delivery.state == "NoChanges":
            return Reason.NO_CHANGES, "no file was changed"
        if delivery.state == "Merged":
            return (
                Reason.MERGED,
                f"merged into {self.target} as {(delivery.merged_commit or '')[:7]}{unchecked}",
            )
        if delivery.state == "PullRequestOpen" and delivery.pull_request:
            return Reason.PULL_REQUEST_OPENED, f"proposed in {delivery.pull_request.url}{unchecked}"
        if delivery.state == "Dismissed":
            return Reason.DISMISSED, f"dismissed{self.dismissal}; the work stays on {delivery.branch}"
        return Reason.COMPLETED, f"the result is on {delivery.branch}{unchecked}"
