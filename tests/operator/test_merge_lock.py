"""One Run at a time merges into a target."""

import itertools
import uuid

import pytest

from tests.support.control_plane import eventually


class Target:
    """A branch that counts its merges."""

    def __init__(self):
        self.url, self.landed = f"/unused/{uuid.uuid4()}", []


class Merger:
    """Plays a runner whose result passed on the target's first commit. A check lasts until `pass_check`."""

    def __init__(self, runner, target):
        self.runner, self.name, self.target = runner, runner.name, target
        self.checks, self.checked_at, self.checking, self.away = 0, 0, False, False
        self._requests = itertools.count()
        runner.publish, runner.on_orders = self._publish, self._obey

    def report(self, state, **fields):
        self.runner.report(delivery={"state": state, "commit": "a" * 40, "target": "trunk", **fields})

    def ask(self):
        self.report("Publishing", request={"id": str(next(self._requests))})
        return self

    def wait_for_check(self):
        eventually(lambda: self.checking)
        return self

    def pass_check(self):
        self.wait_for_check().checking = False
        self.ask()

    def _publish(self, order):
        if self.away:
            return {"reason": "RepoUnreachable"}
        if self.checked_at != len(self.target.landed):
            return {"reason": "TargetMoved"}
        self.target.landed.append(self.name)
        return {"commit": order["commit"]}

    def _obey(self, orders):
        answer = next((order for order in orders if order["type"] == "published"), None)
        if answer is None:
            self.runner.repeat()
        elif answer.get("reason"):
            self.checks, self.checked_at = self.checks + 1, len(self.target.landed)
            self.report("Checking")
            self.checking = True
        else:
            self.report("Merged")


@pytest.fixture
def target():
    """It has moved since the Runs started, so the first Run that asks must check."""
    target = Target()
    target.landed.append("a person")
    return target


@pytest.fixture
def merger(runner_of, target):
    def start(url=target.url, timeout=None, **repo):
        return Merger(runner_of(repo={"url": url, "merge": "auto", **repo}, timeout=timeout), target)

    return start


def queued_behind(operator, waiter, holder):
    operator.wait(waiter.name, reason="Queued", message=f"queued: Run {holder.name} is merging into trunk")


def test_ten_runs_land_oldest_first_with_one_check_each_across_restarts(operator, merger, target):
    runs = [merger() for _ in range(10)]
    order = [runs[-1].ask().wait_for_check(), *runs[:-1]]
    for run in reversed(runs[:-1]):
        run.ask()
    for place, holder in enumerate(order):
        holder.wait_for_check()
        if place in (0, 4):
            for waiter in order[place + 1 :]:
                queued_behind(operator, waiter, holder)
            operator.restart()
            for waiter in order[place + 1 :]:
                waiter.runner.wait_until_heard()
        holder.pass_check()
    eventually(lambda: len(target.landed) == 11)
    assert target.landed[1:] == [run.name for run in order]
    assert [run.checks for run in runs] == [1] * 10


def test_only_merges_into_the_same_branch_of_the_same_repository_wait(operator, merger, target):
    holder = merger().ask().wait_for_check()
    for other in (merger(branch="release"), merger(url="/unused/other"), merger(merge="pullRequest")):
        other.ask().wait_for_check()
    respelt = merger(url=f"file://{target.url}/.git", branch="trunk").ask()
    queued_behind(operator, respelt, holder)
    assert respelt.runner.published == []


@pytest.mark.parametrize("event", ["cancel", "suspend", "delete", "review", "end"])
def test_the_lock_goes_to_the_next_run_that_still_wants_it(operator, kubectl, merger, event):
    holder, leaver, waiter = merger().ask().wait_for_check(), merger().ask(), merger().ask()
    for run in (leaver, waiter):
        queued_behind(operator, run, holder)
    for run in (leaver, holder):
        if event == "delete":
            kubectl("delete", "crun", run.name)
        elif event == "review":
            run.report("AwaitingReview")
            operator.wait(run.name, lambda status: status["delivery"]["state"] == "AwaitingReview")
        elif event == "end":
            run.runner.report(result="x" * 600_000)  # the operator ends it, and its delivery stays as it was
            operator.finished(run.name)
        else:
            operator.patch(run.name, **{event: True})
            eventually(lambda run=run: run.runner.received("control")[event])
    waiter.wait_for_check()
    assert leaver.runner.published == []


def test_time_in_the_queue_counts_against_no_deadline(operator, merger):
    holder, waiter = merger().ask().wait_for_check(), merger(timeout="1s").ask()
    queued_behind(operator, waiter, holder)
    waiter.runner.last_ordered(seconds_ago=10**6)
    waiter.runner.wait_until_heard()
    holder.pass_check()
    waiter.pass_check()
    status = operator.wait(waiter.name, lambda status: status["delivery"]["state"] == "Merged")["status"]
    assert status["phase"] == "Running"


class TestWithLittlePatience:
    @pytest.fixture
    def kubectl(self, kubectl):
        return kubectl.in_new_namespace()

    @pytest.fixture
    def operator(self, start_operator):
        return start_operator(env={"CLAWFLOW_MERGE_LOCK_SECONDS": "1"})

    def test_a_stuck_runner_or_an_absent_remote_holds_nobody_up_for_ever(self, merger, target):
        stuck, cut_off, waiter = merger(), merger(), merger()
        stuck.ask().wait_for_check()
        cut_off.away = True
        cut_off.ask()
        eventually(lambda: cut_off.runner.published)
        waiter.ask().pass_check()
        eventually(lambda: waiter.name in target.landed)
        cut_off.away = False
        cut_off.pass_check()
        eventually(lambda: cut_off.name in target.landed)
