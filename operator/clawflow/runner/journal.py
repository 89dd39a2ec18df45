"""The Run's journal: one JSON line per event (planner/events.py). It is the truth, and its lock is the Run's."""

import dataclasses
import fcntl
import json
import os
from collections.abc import Iterator
from typing import Any

from clawflow.api.migration import FORMAT, migrate_pinned_flow
from clawflow.planner.events import EVENTS, Begun, Event
from clawflow.runner.appending import LineFile
from clawflow.runner.folder import RunFolder


class Damaged(Exception):
    """The journal cannot be read. Starting over would repeat finished work, so nothing does."""


class Journal:
    def __init__(self, folder: RunFolder) -> None:
        self.length = 0  # in events
        self._folder = folder
        self._file = LineFile(folder.journal, folder.reserve)

    def lock(self, *, wait: bool) -> None:
        """Held until this process ends. Raises BlockingIOError if another holds it and we don't `wait`."""
        fcntl.flock(self._file.descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    def close(self) -> None:
        self._file.close()

    def read(self) -> Iterator[Event]:
        for line in self._file.read():
            try:
                event = _decode(line)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise Damaged(f"line {self.length + 1} of the Run's journal is not a record") from None
            if isinstance(event, Begun) and event.format > FORMAT:
                raise Damaged(f"the Run's journal has format {event.format}, from a newer Clawflow; upgrade")
            self.length += 1
            yield event

    @staticmethod
    def encode(event: Event) -> tuple[bytes, Event]:
        """Its line, and the event as that line reads back, so that a live Run and its replay cannot differ."""
        record: dict[str, Any] = {"event": type(event).__name__}
        for field in dataclasses.fields(event):
            value = getattr(event, field.name)
            if value is not None and not (value == {} and field.default_factory is dict):
                record[field.name] = value
        line = json.dumps(record, separators=(",", ":"), allow_nan=False).encode() + b"\n"
        return line, _decode(line)

    def write(self, line: bytes) -> None:
        self._file.add(line)
        self.length += 1

    def flush(self, *, durably: bool) -> None:
        self._file.flush()
        if durably:
            os.fsync(self._file.descriptor)

    def sync_folders(self) -> None:
        """A new file is only as durable as the folder entries that lead to it."""
        for folder in (self._folder.root, self._folder.root.parent):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _decode(line: bytes) -> Event:
    record = json.loads(line)
    event = EVENTS[record.pop("event")](**record)
    if isinstance(event, Begun):
        event.run["flow"] = migrate_pinned_flow(event.run["flow"], event.format)
    return event
