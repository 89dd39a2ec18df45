"""Removes the folders of `clawflow run`'s finished Runs, once they have been kept for long enough.

A Run that ends with nothing left to lose marks its own folder. No folder is removed without that mark, so
whatever else shares the directory is safe.
"""

import contextlib
import fcntl
import time
from pathlib import Path

from clawflow.api.flow import FlowSpec
from clawflow.runner.folder import RunFolder

_MARK = "removable"


def holds_only_copy(folder: RunFolder, flow: FlowSpec) -> bool:
    """Whether agents left files that no remote has, because the Flow has no repository."""
    return not flow.repo and any(folder.root.glob("clawteam/data/workspaces/*/*/*"))


def mark_removable(folder: RunFolder) -> None:
    with contextlib.suppress(OSError):  # on a full disk the folder merely stays
        (folder.root / _MARK).write_text(_mark_for(folder))


def remove_expired(runs: Path, retain_for: float) -> None:
    """A folder that cannot be removed now is left for the next call."""
    for mark in runs.glob(f"*/{_MARK}"):
        with contextlib.suppress(OSError, UnicodeError):
            if mark.stat().st_mtime + retain_for < time.time() and not mark.parent.is_symlink():
                _remove_unless_in_use(RunFolder(mark.parent))


def _remove_unless_in_use(folder: RunFolder) -> None:
    with folder.journal.open("rb") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (folder.root / _MARK).read_text() == _mark_for(folder):
            folder.remove()


def _mark_for(folder: RunFolder) -> str:
    """It no longer fits once the Run has been resumed, or the folder has been given another name."""
    return f"Run {folder.root.name} finished with a journal of {folder.journal.stat().st_size} bytes.\n"
