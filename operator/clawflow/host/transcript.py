"""What a person sees of a session: in its tmux pane, and in the files that `clawflow logs` reads.

Agents' text is masked, stripped of terminal control sequences and indented, so that it can neither leak a
Secret, drive the reader's terminal, nor pass for one of the host's own lines.
"""

import contextlib
import os
import re
import sys
import time
from pathlib import Path

from clawflow.fingerprints import values_in
from clawflow.host.protocol import Turn, TurnResult
from clawflow.showing import CONTROL, masked

_TURN_LIMIT = 4 * 1024 * 1024
_PREVIEW_LINES = 20
_PREVIEW_CHARACTERS = 2000
_CONTROLS = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    f"|{CONTROL}"
)


class Transcript:
    def __init__(self, title: str, path: str | None, mask: list[str]) -> None:
        self.tool_calls = 0
        self._outputs = [sys.stdout.fileno(), *_open(path)]
        self._turn_outputs: list[int] = []
        self._mask = set(mask)
        self._partial: dict[str, list[str]] = {}
        self._room = _TURN_LIMIT
        self._began = time.monotonic()
        self._write(f"=== {self.clean(title)}\n")

    def clean(self, text: str) -> str:
        # Masked on both sides of the stripping, which could break a value up or join one together.
        return self._masked(_CONTROLS.sub("", self._masked(text)))

    def begin_turn(self, turn: Turn) -> None:
        self._mask.update(turn.mask)
        self._turn_outputs = _open(turn.transcript)
        self._room, self._began = _TURN_LIMIT, time.monotonic()
        self._write(f"\n--- {self.clean(turn.label) or 'turn'}\n")
        self._preview("> ", turn.prompt)

    def end_turn(self, result: TurnResult) -> None:
        self._flush()
        facts = [f"{time.monotonic() - self._began:.1f}s"]
        if result.usage.input_tokens is not None:
            facts.append(f"{result.usage.input_tokens:,} tokens in, {result.usage.output_tokens or 0:,} out")
        if result.usage.cost_usd is not None:
            facts.append(f"${result.usage.cost_usd:.4f}")
        self._write(_indented("! ", result.error))
        self._write(f"--- {'done' if result.ok else 'failed'} ({', '.join(facts)})\n")
        for output in self._turn_outputs:
            os.close(output)
        self._turn_outputs = []

    def say(self, text: str, stream: str = "answer") -> None:
        """Add a piece of the agent's text. It shows by whole lines, so that no Secret is split."""
        if self._spend(len(text)):
            lines, newline, rest = text.rpartition("\n")
            if newline:
                self._write(
                    _indented("  ", self.clean("".join([*self._partial.pop(stream, []), lines, "\n"])))
                )
            self._partial.setdefault(stream, []).append(rest)

    def tool(self, call: str) -> None:
        self.tool_calls += 1
        self._preview("  $ ", call)

    def tool_output(self, output: str) -> None:
        self._preview("  | ", output)

    def note(self, text: str) -> None:
        self._preview("* ", text)

    def _masked(self, text: str) -> str:
        return masked(text, values_in(text, self._mask))

    def _preview(self, prefix: str, text: str) -> None:
        self._flush()
        text = self.clean(text).strip("\n")
        shown = "\n".join(text[:_PREVIEW_CHARACTERS].split("\n")[:_PREVIEW_LINES])
        if len(shown) < len(text):
            shown += f"\n... {len(text) - len(shown):,} more characters"
        if self._spend(len(shown)):
            self._write(_indented(prefix, shown))

    def _flush(self) -> None:
        for pieces in self._partial.values():
            self._write(_indented("  ", self.clean("".join(pieces))))
        self._partial.clear()

    def _spend(self, size: int) -> bool:
        if 0 <= self._room < size:
            self._partial.clear()  # it may end in half a Secret
            self._write(f"* the rest of this turn is not shown: it passed {_TURN_LIMIT:,} characters\n")
        self._room -= size
        return self._room >= 0

    def _write(self, text: str) -> None:
        for output in (*self._outputs, *self._turn_outputs) if text else ():
            # A closed pane or a full disk must not fail the agent's work.
            with contextlib.suppress(OSError), open(output, "wb", closefd=False) as file:
                file.write(text.encode())


def _indented(prefix: str, text: str) -> str:
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


def _open(path: str | None) -> list[int]:
    if path is None:
        return []
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return [os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)]
