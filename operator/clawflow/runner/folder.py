"""Where things are in a Run's folder, which is the volume in a pod."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from clawflow.runner import sockets


def state_folder() -> Path:
    """Where a user's local Runs are kept."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "clawflow"


@dataclass(frozen=True)
class RunFolder:
    root: Path
    review: Path | None = None  # in a pod, the publisher's part of the volume

    @property
    def diff(self) -> Path:
        """A line that names the result's commit, and then its diff."""
        return (self.review or self.root) / "result.diff"

    @property
    def journal(self) -> Path:
        return self.root / "journal.jsonl"

    @property
    def audit(self) -> Path:
        return self.root / "audit.jsonl"

    @property
    def passed(self) -> Path:
        """Which trees have passed which checks."""
        return self.root / "passed"

    @property
    def reserve(self) -> Path:
        return self.root / "reserve"

    @property
    def exposed(self) -> Path:
        """The Secrets' values that are in the journal, which must stay masked after a Secret changes."""
        return self.root / "exposed.jsonl"

    @property
    def home(self) -> Path:
        """HOME for scripts."""
        return self.root / "home"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def log(self, task: str) -> Path:
        # A nested task's path can be longer than a file's name may be.
        name = task if len(task) <= 200 else hashlib.sha256(task.encode()).hexdigest()
        return self.logs / f"{name}.log"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @contextmanager
    def holding_temporary_files(self) -> Iterator[None]:
        """For the holder of the journal's lock. They can hold Secrets, so a killed runner's must be found again."""
        self.remove_temporary_files()
        self.scratch.mkdir(mode=0o700, exist_ok=True)
        tempfile.tempdir = str(self.scratch)
        try:
            yield
        finally:
            tempfile.tempdir = None
            self.remove_temporary_files()

    def remove_temporary_files(self) -> None:
        sockets.remove_all(self.scratch)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def create(self) -> None:
        for folder in (self.root, self.home, self.logs):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove(self) -> None:
        """The folders go before the files, so that what an interruption leaves is still known as a Run's."""
        # Some tools, Go among them, make their caches read-only.
        for parent, names, _ in os.walk(self.root):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        with suppress(FileNotFoundError):
            for path in self.root.iterdir():
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
            shutil.rmtree(self.root)
