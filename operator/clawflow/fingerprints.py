"""Finds a Secret's old value in text, without the value having been stored.

A fingerprint holds a value's length, its last two characters and a salted hash. The first two say where in a
text to look, and the hash says whether the value is there. Like a password's hash it is written as a string,
so it can stand in any list of values to mask.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_TAIL = 2
_WRITTEN = re.compile(r"\$fingerprint\$([1-9]\d{1,7})\$([0-9a-f]{16})\$([0-9a-f]{32})\$(..)", re.DOTALL)


class Fingerprint(NamedTuple):
    length: int
    salt: str
    digest: str
    tail: str

    @classmethod
    def of(cls, value: str) -> "Fingerprint":
        """`value` must be too long to be guessed, and have at least ten characters."""
        salt = os.urandom(8).hex()
        return cls(len(value), salt, _digest(salt, value), value[-_TAIL:])

    @classmethod
    def parse(cls, text: str) -> "Fingerprint | None":
        match = _WRITTEN.fullmatch(text)
        return cls(int(match[1]), match[2], match[3], match[4]) if match else None

    def __str__(self) -> str:
        return f"$fingerprint${self.length}${self.salt}${self.digest}${self.tail}"

    def matches(self, value: str) -> bool:
        alike = len(value) == self.length and value.endswith(self.tail)
        return alike and _digest(self.salt, value) == self.digest

    def find(self, text: str) -> str | None:
        """The value, if `text` holds it."""
        start = text.find(self.tail, self.length - _TAIL)
        while start >= 0:
            if self.matches(candidate := text[start + _TAIL - self.length : start + _TAIL]):
                return candidate
            start = text.find(self.tail, start + 1)
        return None


def values_in(text: str, secrets: Iterable[str]) -> Iterator[str]:
    """Each plain value among `secrets`, and the value of each fingerprint among them that `text` holds."""
    for secret in secrets:
        fingerprint = Fingerprint.parse(secret)
        if value := fingerprint.find(text) if fingerprint else secret:
            yield value


def _digest(salt: str, value: str) -> str:
    import hashlib  # It loads OpenSSL, which most session hosts never need.

    return hashlib.blake2b((salt + value).encode(errors="surrogatepass"), digest_size=16).hexdigest()
