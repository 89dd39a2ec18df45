"""Keeps the values of Secrets out of status, Events, logs and transcripts."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from clawflow.fingerprints import Fingerprint
from clawflow.showing import MASK

SHORTEST = 4  # masking "1" or "no" everywhere would hide nothing and garble everything
SHORTEST_LINE = 12  # of a value with several lines, such as a key file, which may be printed in part


def _parsed(text: str) -> Any:
    """The object, array or number that `text` becomes within a script's output, if any."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if type(value) in (dict, list, int, float) and value else None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def spellings(secret: str) -> Iterator[str]:
    """The forms in which a program may print a value."""
    whole = secret.strip()
    if len(whole) < SHORTEST:
        return
    yield from (
        whole,
        json.dumps(whole)[1:-1],
        json.dumps(whole, ensure_ascii=False)[1:-1],
        repr(whole)[1:-1],
    )
    yield from (quote(whole, safe=""), quote_plus(whole), base64.b64encode(secret.encode()).decode())
    yield from (line.strip() for line in whole.splitlines() if len(line.strip()) >= SHORTEST_LINE)
    if parsed := _parsed(whole):
        parts = (json.dumps(parsed, ensure_ascii=False), *_strings(parsed))
        yield from (text for text in parts if len(text) >= SHORTEST_LINE)


def longest_line(secret: str) -> str:
    """What to search files for. Git searches line by line, and all key files have the same short lines."""
    return max(map(str.strip, re.split("[\0\r\n\ufffd]", secret)), key=len)


class Masker:
    """Call it on text. Mask before you cut text short, or half a secret gets through.

    A secret is a value or its fingerprint. `current` gives more of them, and is asked again at each use.
    """

    def __init__(
        self, secrets: Iterable[str] = (), current: Callable[[], frozenset[str]] = frozenset
    ) -> None:
        self._current = current
        self._secrets: set[str] = set()
        self._spellings: set[str] = set()
        self._fingerprints: set[Fingerprint] = set()
        self._pattern: re.Pattern[str] | None = None
        self._parsed: list[tuple[Any, str]] = []
        self._add(set(secrets))

    @property
    def values(self) -> list[str]:
        """The values and fingerprints that are masked, for a session host."""
        self._add(self._current())
        return [*self._spellings, *map(str, self._fingerprints)]

    def __call__(self, text: str) -> str:
        self._add(self._current())
        return self._text(text)

    def within(self, value: Any) -> Iterator[str]:
        """What would be masked in JSON data."""
        self._add(self._current())
        return self._within(value) if self._secrets else iter(())

    def data(self, value: Any) -> Any:
        """JSON data with every string masked."""
        self._add(self._current())
        return self._data(value) if self._secrets else value

    def _add(self, secrets: set[str] | frozenset[str]) -> None:
        if new := secrets - self._secrets:
            self._secrets |= new
            self._fingerprints.update(filter(None, map(Fingerprint.parse, new)))
            self._add_spellings(
                it for secret in new if not Fingerprint.parse(secret) for it in spellings(secret)
            )

    def _add_spellings(self, texts: Iterable[str]) -> None:
        self._spellings.update(texts)
        ordered = sorted(self._spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, ordered))) if ordered else None
        self._parsed = [(value, text) for text in ordered if (value := _parsed(text))]

    def _recover_values(self, text: str) -> None:
        """Replace each fingerprint whose value is in `text` by that value."""
        if found := {it: value for it in self._fingerprints if (value := it.find(text))}:
            self._fingerprints -= found.keys()
            self._add_spellings(found.values())

    def _parsed_from(self, value: Any) -> str | None:
        """The secret that `value` is the parsed form of."""
        if self._fingerprints and type(value) in (dict, list, int, float):
            self._recover_values(json.dumps(value, ensure_ascii=False, default=str))
        return next((text for it, text in self._parsed if type(it) is type(value) and it == value), None)

    def _text(self, text: str) -> str:
        self._recover_values(text)
        return self._pattern.sub(MASK, text) if self._pattern else text

    def _within(self, value: Any) -> Iterator[str]:
        if secret := self._parsed_from(value):
            yield secret
        elif isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                yield from self._within(item)
        elif isinstance(value, str):
            self._recover_values(value)
            yield from self._pattern.findall(value) if self._pattern else ()

    def _data(self, value: Any) -> Any:
        if (self._parsed or self._fingerprints) and self._parsed_from(value):
            return MASK
        if isinstance(value, dict):
            return {self._text(key): self._data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._data(item) for item in value]
        return self._text(value) if isinstance(value, str) else value
