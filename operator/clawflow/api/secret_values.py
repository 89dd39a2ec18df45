"""Every value that a Run's Secrets have had, so that one stays hidden after its Secret is rotated."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from clawflow.api.env import read_mounted
from clawflow.fingerprints import Fingerprint
from clawflow.masking import SHORTEST_LINE, Masker, longest_line, spellings
from clawflow.replacing import write_whole


class SecretValues(Mapping[str, str]):
    """Maps each value to its name in messages, and follows the mounted `folders` as the kubelet updates them.

    A value that only an earlier process saw is known by its fingerprint, which that process left in a file
    in `state_folder`.
    """

    def __init__(self, folders: Iterable[Path], state_folder: Path) -> None:
        self._folders = list(folders)
        self._history = state_folder / "fingerprints.json"
        self._versions: list[tuple[int, int] | None] | None = None
        self._values: dict[str, str] = {}
        # Each encoding of a value has a fingerprint. Only that of its longest line is named.
        self._fingerprints = _read_history(self._history)
        self._retired: dict[str, str] = {}
        self._to_mask: frozenset[str] = frozenset()
        self._refresh()

    def masker(self, others: Iterable[str] = ()) -> Masker:
        return Masker(others, self._refresh)

    def __getitem__(self, value: str) -> str:
        return self._values.get(value) or self._retired[value]

    def __iter__(self) -> Iterator[str]:
        self._refresh()
        return iter([*self._values, *self._retired])

    def __len__(self) -> int:
        return len(self._values) + len(self._retired)

    def _refresh(self) -> frozenset[str]:
        """Read the Secrets again if they have changed. Returns the values and fingerprints to mask."""
        if (versions := [_version(folder) for folder in self._folders]) != self._versions:
            self._versions = versions
            for folder in self._folders:
                # If the kubelet replaces the folder under us, the next call finds its new version.
                with contextlib.suppress(FileNotFoundError):
                    for key, value in (read_mounted(folder) or {}).items():
                        self._values[value] = f"key {key!r} of Secret {folder.name!r}"
            self._update_history()
        return self._to_mask

    def _update_history(self) -> None:
        # A short value could be guessed from its fingerprint, so it gets none, in any encoding.
        values = {value: name for value, name in self._values.items() if len(value.strip()) >= SHORTEST_LINE}
        known = dict.fromkeys((it for value in values for it in spellings(value)), "")
        known |= {longest_line(value): name for value, name in values.items()}
        unrecorded = {text: name for text, name in known.items() if len(text) >= SHORTEST_LINE}
        retired = {}
        for fingerprint, name in self._fingerprints.items():
            if text := next(filter(fingerprint.matches, known), None):
                unrecorded.pop(text, None)
            else:
                retired[str(fingerprint)] = name
        self._retired = {text: f"an earlier value of {name}" for text, name in retired.items() if name}
        self._to_mask = frozenset([*self._values, *retired])
        if unrecorded:
            self._fingerprints |= {Fingerprint.of(text): name for text, name in unrecorded.items()}
            written = json.dumps({str(it): name for it, name in self._fingerprints.items()})
            with contextlib.suppress(OSError):  # A runner must start on a full volume, if only to report it.
                self._history.parent.mkdir(parents=True, exist_ok=True)
                write_whole(self._history, written, durable=True)


def _version(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _read_history(file: Path) -> dict[Fingerprint, str]:
    try:
        entries = json.loads(file.read_bytes()).items()
    except (OSError, ValueError, AttributeError):
        return {}
    return {fingerprint: str(name) for text, name in entries if (fingerprint := Fingerprint.parse(text))}
