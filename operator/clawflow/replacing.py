"""Replaces a file so that a reader finds the old content or the new, whenever the writer dies."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, *, durable: bool = False, shared: bool = False) -> Iterator[BinaryIO]:
    """With `shared`, others may be writing the same file at the same time."""
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}.new" if shared else f"{path.name}.new")
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_whole(path: Path, text: str, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as file:
        file.write(os.fsencode(text))


def link_or_copy(source: Path, path: Path) -> None:
    """Give `path` the content of a file that never changes. A file that is already there is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, path)
    except FileExistsError:
        pass
    except OSError:  # another file system, or one without hard links
        with source.open("rb") as original, replacing(path, durable=True, shared=True) as copy:
            shutil.copyfileobj(original, copy)
