"""Lets one `clawflow run` process at a time merge into a target. The kernel frees the lock of one that dies."""

import contextlib
import fcntl
import hashlib
import os
import time
from pathlib import Path
from typing import TextIO

from clawflow.publisher.locking import LONGEST_HOLD, Target, waiting_message
from clawflow.runner.folder import state_folder


class FileMergeLock:
    def __init__(self, run: str) -> None:
        self.waiting_message: str | None = None
        self._run = run
        self._may_merge = False
        self._locked: TextIO | None = None
        self._waiting_since = 0.0  # for the Run that `waiting_message` names

    def acquire(self, target: Target) -> bool:
        """Whether the Run may merge now. It does not block, so call it again until it may."""
        if not self._may_merge:
            # A state folder that cannot be written to costs some checks at worst, so it stops no merge.
            with contextlib.suppress(OSError):
                holder = self._try(target)
                if holder is not None and self._worth_waiting(holder, target):
                    return False
            self._may_merge, self.waiting_message = True, None
        return True

    def release(self) -> None:
        if self._locked:
            with self._locked, contextlib.suppress(OSError):
                Path(self._locked.name).unlink()
        self._may_merge, self.waiting_message, self._locked = False, None, None

    def _try(self, target: Target) -> str | None:
        """Take the lock, or else give the name that its holder wrote in the file."""
        path = state_folder() / "locks" / hashlib.sha256(repr(tuple(target)).encode()).hexdigest()
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(path.open("a+"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.seek(0)
                return file.read()
            if os.fstat(file.fileno()).st_nlink == 0:
                return ""  # its last holder has just removed this file, and the next try makes another
            file.truncate(0)
            print(self._run, end="", file=file, flush=True)
            stack.pop_all()
            self._locked = file
            return None

    def _worth_waiting(self, holder: str, target: Target) -> bool:
        """A lock cannot be taken from a process that is stuck, so in the end the Run merges without it."""
        message = waiting_message(f"Run {holder}" if holder else "another Run", target)
        if message != self.waiting_message:
            self.waiting_message, self._waiting_since = message, time.monotonic()
        return time.monotonic() < self._waiting_since + LONGEST_HOLD
