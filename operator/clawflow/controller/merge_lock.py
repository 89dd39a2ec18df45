"""Lets one Run at a time merge into a target, oldest first, across all namespaces.

The locks live in memory (lines.py). After a restart, each Run's status tells whether it had one.
"""

import time

from clawflow.api.base import timestamp
from clawflow.api.reasons import Reason
from clawflow.controller.run_record import RunRecord
from clawflow.publisher.locking import LONGEST_HOLD, MERGING_STATES, Target, waiting_message

# A holder keeps the lock for this long without its runner or its remote, so that a short outage costs no check.
OUTAGE_PATIENCE = min(60.0, LONGEST_HOLD)
# After a restart, a Run that had a lock holds this line until its Flow has been read and its target is known.
# No other Run takes a lock until then.
RESTORING = ("merge locks", "restoring")


def had_lock(run: RunRecord) -> bool:
    """Whether status shows a Run that is merging, and is not waiting for its turn or for a runner."""
    merging = run.status.get("delivery", {}).get("state") in MERGING_STATES
    waiting = run.status.get("reason") in (Reason.QUEUED, Reason.RUNNER_LOST, Reason.RUNNER_UNREACHABLE)
    return merging and run.active and not run.finished and not waiting


class MergeLock:
    """One Run's hold on its target, or its place in the queue for it."""

    def __init__(self, run: RunRecord, target: Target | None) -> None:
        """`target` is what the Run was merging into when status was last written."""
        self.rank = run.rank
        self.target: Target | None = None
        self._run, self._lines = run, run.shared.lines
        self._held_since: float | None = None
        if target and had_lock(run):
            self._take(target)
        self._lines.leave(RESTORING, run)

    @property
    def held(self) -> bool:
        return self._held_since is not None

    @property
    def waiting_message(self) -> str | None:
        """Whom the Run waits for, if it is in the queue."""
        if not self.target or self.held:
            return None
        first, holder = self._lines.first(self.target), "another Run"
        if isinstance(first, MergeLock) and first is not self:
            # A Run's name is not for other namespaces to read.
            near = first._run.namespace == self._run.namespace
            holder = f"Run {first._run.name}" if near else "a Run of another namespace"
        return waiting_message(holder, self.target)

    def wake(self) -> None:
        self._run.wake()

    def acquire(self, target: Target) -> bool:
        """Take the lock, or join the queue. The Run is woken when it is worth calling this again."""
        if self.target not in (None, target):
            self.release()
        self.target = target
        if not self.held and self._lines.take(RESTORING, self._run, 1):
            self._lines.leave(RESTORING, self._run)
            self._take(target)
        return self.held

    def release(self) -> None:
        """Give up the lock, or leave the queue."""
        self._lines.leave(RESTORING, self._run)
        self._lines.leave(self.target, self)
        self.target = self._held_since = None

    def expire(self, failing_since: float | None) -> None:
        """Send a holder to the back of the queue once it has held the lock, or been failing, for too long."""
        if self._held_since is None:
            return
        failed = failing_since and self._run.reached(failing_since + OUTAGE_PATIENCE)
        if failed or self._run.reached(self._held_since + LONGEST_HOLD):
            self.release()
            # Creation times have no fraction, so the next second is after all of them.
            self.rank = (timestamp(time.time() + 1), self.rank[1])

    def _take(self, target: Target) -> None:
        self.target = target
        if self._lines.take(target, self, 1):
            self._held_since = time.time()
            self._lines.wake_waiting(target)  # their messages name the holder
