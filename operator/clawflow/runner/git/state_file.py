"""A small record that must outlast the runner, and that changes at every hand-off.

Each version is a line that is appended, because replacing a file makes some file systems write it out at once.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from clawflow.replacing import write_whole

_LARGEST = 256 * 2**10


class StateFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._last = ""

    def load(self) -> Any:
        """The last version that was written whole, or None."""
        for line in reversed(self._path.read_bytes().splitlines() if self._path.exists() else []):
            with contextlib.suppress(ValueError):
                return json.loads(line)
        return None

    def save(self, state: object) -> None:
        """`state` is JSON data and dataclasses."""
        if (text := json.dumps(state, default=vars)) == self._last:
            return
        with self._path.open("ab") as file:
            file.write(f"\n{text}".encode())  # the line break comes first, so a torn line spoils no other
            size = file.tell()
        if size > _LARGEST + 2 * len(text):
            write_whole(self._path, text)
        self._last = text
