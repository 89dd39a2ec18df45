"""The body of an HTTP call that carries files between a runner and its publisher.

It is a series of parts, each a line `<name> <size>` and then that many bytes: a JSON `message`, a `bundle` if
there is one, and any LFS objects, which are named by their hashes.
"""

import re
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from aiohttp import StreamReader

from clawflow.publisher.exchange import PublisherError

CHUNK = 1 << 20
MESSAGE_LIMIT = 64 << 20

_HEADER = re.compile(rb"(message|bundle|[0-9a-f]{64}) (\d{1,15})\n")


async def encode(message: str, bundle: Path | None = None, lfs: Iterable[Path] = ()) -> AsyncIterator[bytes]:
    text = message.encode()
    yield b"message %d\n%s" % (len(text), text)
    for name, path in [*([("bundle", bundle)] if bundle else []), *((path.name, path) for path in lfs)]:
        yield f"{name} {path.stat().st_size}\n".encode()
        with path.open("rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk


async def receive(
    body: StreamReader, *, bundle: Path | None = None, lfs: Path | None = None
) -> tuple[bytes, list[Path]]:
    """Write the files to `bundle` and into the folder `lfs`. Returns the message and the LFS objects."""
    message, objects = b"", []
    while line := await body.readline():
        if not (header := _HEADER.fullmatch(line)):
            raise PublisherError("Refused", "the transfer is malformed")
        name, size = header[1].decode(), int(header[2])
        if name == "message" and size <= MESSAGE_LIMIT:
            message = b"".join([chunk async for chunk in _chunks(body, size)])
        elif name == "bundle" and bundle:
            await _save(body, size, bundle)
        elif name not in ("message", "bundle") and lfs:
            await _save(body, size, lfs / name)
            objects.append(lfs / name)
        else:
            raise PublisherError("Refused", f"the transfer has an unexpected part, {name}")
    return message, objects


async def _save(body: StreamReader, size: int, path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in _chunks(body, size):
            file.write(chunk)


async def _chunks(body: StreamReader, size: int) -> AsyncIterator[bytes]:
    while size:
        if not (chunk := await body.read(min(size, CHUNK))):
            raise PublisherError("Unreachable", "the transfer was cut short")
        size -= len(chunk)
        yield chunk
