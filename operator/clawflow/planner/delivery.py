"""The states from the join of the result to its merge or pull request. course.py has the map."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from clawflow.api.reasons import Reason
from clawflow.api.status import Delivery, PublishRequest
from clawflow.api.wire import Decided, Published
from clawflow.planner.jobs import CheckMergeTask, DeliverTask, EvaluateTask, Failure, Fault
from clawflow.planner.lineage import commits_of
from clawflow.planner.node import decided_by
from clawflow.planner.scope import text_of
from clawflow.planner.states import JobState, State, WaitingState

if TYPE_CHECKING:
    from clawflow.planner.course import Course

SAVE_SECONDS = 30.0  # for the result of a Run that has failed; its tasks' branches are pushed regardless
MAX_RACES = 5  # how often a merge is checked before a target that keeps moving is given up
UNCHECKED_NOTE = "No check was run on this change, as its Flow has none for the result."
_PUBLISHED = ("Merged", "PullRequestOpen")


def _adds_nothing(joined: Delivery, earlier: Delivery) -> bool:
    """Whether feedback has left the result as it was published."""
    if earlier.state == "Merged" and joined.state == "NoChanges":
        return True
    return earlier.state in _PUBLISHED and earlier.commit == joined.commit


class _Delivering(State):
    """After a failure in any of these states, a `retry` joins the result again."""

    def failed(self, failure: Failure) -> State:
        if self.course.result.chosen:  # a `retry` must not bring back the work that was refused
            self.course.result.drop_unchosen()
        self.course.result.become("Failed")
        self.course.fail(failure, self)
        return self.course.wind_up()

    def retried(self, skip: Collection[str]) -> State:
        return Join(self.course)

    def repair(self, fault: Fault) -> State:
        if repair := self.course.repair(fault):
            return repair
        self.course.takes_feedback = True
        return self.failed(Failure(fault.reason, fault.message))


class Join(_Delivering, JobState):
    """Joins the kept work into one commit, checks it and pushes it."""

    activity = "checking and pushing the result"

    def enter(self) -> None:
        result, saving = self.course.result, bool(self.course.failure)
        proposed = result.proposed
        result.chosen = []
        self.works = result.published if saving and proposed else result.work
        task = DeliverTask.model_construct(
            timeout=SAVE_SECONDS if saving else None,
            landed=list(commits_of(result.landed)),
            authors=result.authors(),
            proposed=proposed,
        )
        self._checks = [] if saving else result.checks(result.work, self.course.scope)
        self.ask_for(task, self._checks)

    def finished(self, output: dict[str, Any]) -> State:
        course, result, output = self.course, self.course.result, dict(output)
        tree, fault = output.pop("tree", None), output.pop("fault", None)
        earlier, joined = result.delivery, Delivery.model_validate(output)
        joined.scripts = result.scripts() if joined.agents else []
        joined.base = result.base or joined.base
        result.joined_commits = len(self.ledger.lineage.commits)
        if joined.state != "NoChanges" and not course.failure and not self._checks:
            joined.check = "None"
        result.passed = [tree] if joined.check == "Passed" else []
        if earlier:
            joined.pull_request = earlier.pull_request
            if _adds_nothing(joined, earlier):
                joined = earlier.model_copy(update={"commit": joined.commit})
            elif not joined.commit and fault:  # the branch is as it was
                joined = earlier.model_copy(update={"state": joined.state, "check": joined.check})
        result.delivery = joined
        if fault:
            fault = Fault(**fault)
            return self.failed(Failure(fault.reason, fault.message)) if course.failure else self.repair(fault)
        if course.failure or joined.state == "NoChanges":
            return course.wind_up()
        assert self.flow.repo
        if joined.state in _PUBLISHED:
            return course.after_delivery()
        if self.flow.repo.merge == "never":
            result.note_published(None)
            return course.after_delivery()
        return Review(course) if self.flow.repo.merge == "manual" else Describe(course, None)


class Review(WaitingState):
    def enter(self) -> None:
        result = self.course.result
        result.become("AwaitingReview")
        delivery, agents = result.delivery, [agent.name for agent in self.flow.agents]
        assert delivery
        totals = (delivery.diff_stat or "").strip().rpartition("\n")[2].strip()
        remark = (
            "; it has no check"
            if delivery.check == "None"
            else "; an agent has repaired a failed check or a conflict" * bool(result.failures)
        )
        message = f"review {delivery.branch} ({totals}{remark}){self.course.losses}"
        actions = ["merge", "dismiss", *(["feedback"] if agents else [])]
        wait = {"actions": actions, "message": message, "commit": delivery.commit, "agents": agents}
        self.ask("(review)", Reason.AWAITING_REVIEW, None, **wait)
        self.ledger.tell(Reason.AWAITING_REVIEW, message)

    def decided(self, decision: Decided) -> State:
        course, result = self.course, self.course.result
        if decision.action == "merge":
            result.chosen, result.failures = decision.agents, 0
            return Describe(course, decision.uid)
        if decision.action == "feedback":
            result.become("Pushed")
            return course.feedback(decision)
        result.dismissal = decided_by(decision)
        result.become("Dismissed")
        return course.wind_up()


class Describe(_Delivering, JobState):
    """Works out the pull request's title and description."""

    suspendable = True
    activity = "working out the result"

    def __init__(self, course: "Course", decision: str | None) -> None:
        super().__init__(course)
        self._decision = decision

    def enter(self) -> None:
        assert self.flow.repo
        wording = self.flow.repo.pull_request
        self.course.result.become("Pushed")
        self.ask_for(EvaluateTask.model_construct(template=[wording.title, wording.body]))

    def finished(self, output: list[Any]) -> State:
        brief, delivery = self.course.brief, self.course.result.delivery
        title, body = map(text_of, output)
        body = body or self.ledger.result or ""
        if delivery and delivery.check == "None":
            body = f"{body}\n\n{UNCHECKED_NOTE}".lstrip()
        title = title or f"{brief.flow_name or 'Clawflow'}: {brief.name}"
        return Publish(
            self.course, PublishRequest(id="", decision=self._decision, title=title, body=body), races=0
        )


class _Merging(_Delivering):
    """The states that pass one request to and fro. `races` counts the checks of its merge so far."""

    def __init__(self, course: "Course", request: PublishRequest, races: int) -> None:
        super().__init__(course)
        self._request = request
        self._races = races


class Publish(_Merging):
    """Waits for the operator to have the result merged or proposed."""

    suspendable = True  # the operator orders no merge for a suspended Run
    answer: Published | None = None

    def enter(self) -> None:
        result = self.course.result
        result.requested = f"publish#{self.ledger.count('(publish)')}"
        passed = result.passed if result.checks(result.landing, self.course.scope) else None
        result.become(
            "Publishing", request=self._request.model_copy(update={"id": result.requested, "passed": passed})
        )

    def following(self) -> State | None:
        if not (answer := self.answer):
            return None
        if not answer.reason:
            return self.course.after_delivery()
        if answer.reason == Reason.TARGET_MOVED and self._races == MAX_RACES:
            message = f"{self.course.result.target} moved during each of {MAX_RACES} checks of the merge"
            return self.failed(Failure(Reason.TARGET_BUSY, message))
        if answer.reason == Reason.TARGET_MOVED:
            return CheckMerge(self.course, self._request, self._races + 1)
        return self.failed(Failure(answer.reason, answer.message))


class CheckMerge(_Merging, JobState):
    """Checks the result in the form in which it would land: some agents' work, or a merge with a moved target."""

    activity = "checking the merge with the target"

    def enter(self) -> None:
        result = self.course.result
        result.become("Checking")
        assert result.delivery and result.delivery.commit
        task = CheckMergeTask.model_construct(
            commits=result.delivery.commits_of(result.chosen) or [result.delivery.commit]
        )
        self._checks = result.checks(result.landing, self.course.scope)
        self.ask_for(task, self._checks)
        self.ledger.tell(Reason.TARGET_MOVED, f"checking the merge with {result.target}")

    def finished(self, output: dict[str, Any]) -> State:
        if fault := output.get("fault"):
            return self.repair(Fault(**fault))
        self.course.result.passed.append(output["tree"])
        if self._checks:
            self.course.result.become("Checking", check="Passed")
        return Publish(self.course, self._request, self._races)


class Window(WaitingState):
    """The time after a delivery in which a person can still send feedback."""

    _closed = False

    def enter(self) -> None:
        assert self.flow.feedback
        window, agents = self.flow.feedback.window, [agent.name for agent in self.flow.agents]
        message = f"{self.course.result.summary()[1]}{self.course.losses}; open to feedback"
        self.ask(
            "(feedback)",
            Reason.AWAITING_FEEDBACK,
            window,
            actions=["feedback", "dismiss"],
            message=message,
            agents=agents,
        )
        self.stage.set_timer("(feedback)", window, self._close)
        self.ledger.tell(Reason.AWAITING_FEEDBACK, message)

    def following(self) -> State | None:
        return self.course.wind_up() if self._closed else super().following()

    def decided(self, decision: Decided) -> State:
        return self.course.feedback(decision) if decision.action == "feedback" else self.course.wind_up()

    def _close(self) -> None:
        self._closed = True
