"""Copies a program's output to a log as it comes, in whole lines so that a secret is masked whole."""

from collections.abc import Callable

from clawflow import processes

_LOG_BYTES = 4 * 2**20


class OutputLog:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._unfinished = {"stdout": bytearray(), "stderr": bytearray()}
        self._room = _LOG_BYTES

    def add(self, stream: processes.Stream, data: bytes) -> None:
        if self._room < 0:
            return
        self._room -= len(data)
        pending = self._unfinished[stream]
        lines, newline, rest = data.rpartition(b"\n")
        if newline:
            self._write((pending + lines + newline).decode(errors="replace"))
            pending.clear()
        pending += rest
        if self._room < 0:
            self._unfinished.clear()
            self._write(f"[the log keeps only the first {_LOG_BYTES >> 20} MiB that an attempt prints]\n")

    def flush(self) -> None:
        for pending in self._unfinished.values():
            if pending:
                self._write(pending.decode(errors="replace") + "\n")
