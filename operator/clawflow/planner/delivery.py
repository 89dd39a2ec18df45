"""What becomes of a Run's result: pushed, reviewed, merged or proposed, and open to feedback.

    join ─▶ review (`manual`) ─▶ request to the operator ─▶ published ─▶ feedback window ─▶ course.wind_up

`repo.merge` says which of these are left out.
"""

from typing import TYPE_CHECKING, Any

from clawflow.api.reasons import Reason
from clawflow.api.status import Delivery, DeliveryState, PublishRequest
from clawflow.api.wire import Decided, Published
from clawflow.planner.jobs import DeliverTask, EvaluateTask, Failure
from clawflow.planner.node import decided_by
from clawflow.planner.scope import text_of

if TYPE_CHECKING:
    from clawflow.planner.course import Course

SAVE_SECONDS = 30.0  # for the result of a Run that has failed; its tasks' branches are pushed regardless
_PUBLISHED = ("Merged", "PullRequestOpen")


def _adds_nothing(joined: Delivery, earlier: Delivery) -> bool:
    """Whether feedback has left the result as it was published."""
    if earlier.state == "Merged" and joined.state == "NoChanges":
        return True
    return earlier.state in _PUBLISHED and earlier.commit == joined.commit


class Deliverer:
    def __init__(self, course: "Course") -> None:
        self._course = course
        self._repo = course.flow.repo
        self._ledger = course.ledger
        self._agents = [agent.name for agent in course.flow.agents]
        self._requested: str | None = None
        self._dismissal = ""
        self._merging_part = False
        self._landed: str | None = None  # the last result that was merged whole
        self._joined_work = 0  # how many commits there were when the result was last joined
        self.publishing = False  # the Run waits for the operator's answer to its request
        self.delivery: Delivery | None = None

    def summary(self) -> tuple[str, str]:
        """The reason and message of a Run that succeeded."""
        delivery, repo = self.delivery, self._repo
        if not (delivery and repo):
            return Reason.COMPLETED, "all tasks ended"
        if delivery.state == "NoChanges":
            return Reason.NO_CHANGES, "no file was changed"
        if delivery.state == "Merged":
            return (
                Reason.MERGED,
                f"merged into {repo.branch or 'main'} as {(delivery.merged_commit or '')[:7]}",
            )
        if delivery.state == "PullRequestOpen" and delivery.pull_request:
            return Reason.PULL_REQUEST_OPENED, f"proposed in {delivery.pull_request.url}"
        if delivery.state == "Dismissed":
            return Reason.DISMISSED, f"dismissed{self._dismissal}; the work stays on {delivery.branch}"
        return Reason.COMPLETED, f"the result is on {delivery.branch}"

    def begin(self) -> None:
        if self._repo:
            self._join(None)
        else:
            self._open_window()

    def save(self) -> None:
        """The Run has failed: push what there is, and deliver nothing."""
        self.close()
        if self._repo and self._ledger.commits and not self._already_joined():
            self._join(SAVE_SECONDS)
        else:
            self._course.wind_up()

    def close(self) -> None:
        self.publishing = False
        if self.delivery and self.delivery.state in ("AwaitingReview", "Publishing"):
            self._become("Pushed")

    def expects(self, answer: Published) -> bool:
        return answer.id == self._requested

    def published(self, answer: Published) -> None:
        """Also after a cancel: if the merge got in first, status must say so."""
        if not self.expects(answer):
            return
        self._requested, awaited, self.publishing = None, self.publishing, False
        if answer.reason:
            if awaited:
                self._failed(Failure(answer.reason, answer.message))
            return
        if answer.pull_request:
            self._become("PullRequestOpen", pull_request=answer.pull_request)
        else:
            self._become("Merged", merged_commit=answer.commit)
            if self.delivery and not self._merging_part:
                self._landed = self.delivery.commit
        self._ledger.tell(*self.summary())
        if awaited:
            self._open_window()

    def _already_joined(self) -> bool:
        return self.delivery is not None and self._joined_work == self._ledger.commits

    def _become(self, state: DeliveryState, **fields: Any) -> None:
        known = self.delivery or Delivery(state=state)
        self.delivery = known.model_copy(update={"state": state, "request": None, **fields})

    def _join(self, timeout: float | None) -> None:
        task = DeliverTask.model_construct(timeout=timeout, landed=self._landed)
        self._course.errand(task, self._joined, self._failed)

    def _joined(self, output: dict[str, Any]) -> None:
        assert self._repo
        earlier, self.delivery = self.delivery, Delivery.model_validate(output)
        self._joined_work = self._ledger.commits
        if earlier:
            self.delivery.pull_request = earlier.pull_request
            if _adds_nothing(self.delivery, earlier):
                self.delivery = earlier.model_copy(update={"commit": self.delivery.commit})
        if self._course.failure or self.delivery.state == "NoChanges":
            self._course.wind_up()
        elif self.delivery.state in _PUBLISHED or self._repo.merge == "never":
            self._open_window()
        elif self._repo.merge == "manual":
            self._ask_for_review()
        else:
            self._request(None)

    def _failed(self, failure: Failure) -> None:
        self._become("Failed")
        self._course.fail(failure, lambda skip: self.begin())
        self._course.wind_up()

    def _ask_for_review(self) -> None:
        assert self.delivery
        self._become("AwaitingReview")
        totals = (self.delivery.diff_stat or "").strip().rpartition("\n")[2].strip()
        message = f"review {self.delivery.branch} ({totals})"
        actions = ["merge", "dismiss", *(["feedback"] if self._agents else [])]
        wait = {
            "actions": actions,
            "message": message,
            "commit": self.delivery.commit,
            "agents": self._agents,
        }
        self._course.enter().ask("(review)", Reason.AWAITING_REVIEW, self._reviewed, None, **wait)
        self._ledger.tell(Reason.AWAITING_REVIEW, message)

    def _reviewed(self, decided: Decided) -> None:
        if decided.action == "merge":
            self._merging_part = bool(decided.agents)
            self._request(decided.uid)
        elif decided.action == "feedback":
            self._become("Pushed")
            self._course.take_feedback(decided)
        else:
            self._dismissal = decided_by(decided)
            self._become("Dismissed")
            self._course.wind_up()

    def _request(self, decision: str | None) -> None:
        assert self._repo
        wording = self._repo.pull_request

        def ask(rendered: list[Any]) -> None:
            title, body = map(text_of, rendered)
            self._requested, self.publishing = f"publish#{self._ledger.count('(publish)')}", True
            title = title or f"{self._course.brief.flow_name or 'Clawflow'}: {self._course.brief.name}"
            body = body or self._ledger.result or ""
            self._course.enter()
            self._become(
                "Publishing",
                request=PublishRequest(id=self._requested, decision=decision, title=title, body=body),
            )

        self._become("Pushed")
        task = EvaluateTask.model_construct(template=[wording.title, wording.body])
        self._course.errand(task, ask, self._failed, suspendable=True)

    def _open_window(self) -> None:
        course = self._course
        if not course.flow.feedback:
            course.wind_up()
            return
        stage, window = course.enter(), course.flow.feedback.window
        message = f"{self.summary()[1]}; open to feedback"
        wait = {"actions": ["feedback", "dismiss"], "message": message, "agents": self._agents}
        stage.ask("(feedback)", Reason.AWAITING_FEEDBACK, self._window_answered, window, **wait)
        stage.set_timer("(feedback)", window, course.wind_up)
        self._ledger.tell(Reason.AWAITING_FEEDBACK, message)

    def _window_answered(self, decided: Decided) -> None:
        if decided.action == "feedback":
            self._course.take_feedback(decided)
        else:
            self._course.wind_up()
