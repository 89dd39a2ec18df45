"""Tags a process in a way that all its descendants inherit, and that none has a reason to remove.

A daemon such as redis-server or nginx leaves its session, its parent and its pipes, and overwrites its
environment. It keeps its resource limits, though. Linux has not enforced RLIMIT_LOCKS since 2.4.25, so that
limit can hold a number of ours. Unlike a subreaper, this tells one task's daemons from another's, and still
finds them after the runner was killed. On other systems nothing is tagged.
"""

import asyncio
import contextlib
import re
import resource
import sys
import zlib
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_RLIMIT_LOCKS = 10
_SOFT_LIMIT = re.compile(rb"^Max file locks +(\d+)", re.MULTILINE)
_TREE_BITS = 20
_OWNER_BITS = 42
_TAGGED = 1 << (_OWNER_BITS + _TREE_BITS)  # No limit that a person sets is this large.


def tag_for(owner: str, tree: str = "") -> int:
    """The high bits stand for `owner`, which is a Run's UID, and the low bits for one of its process trees."""
    name = owner.encode(errors="replace")
    owner_bits = (zlib.crc32(name) << 32 | zlib.crc32(name[::-1])) % (1 << _OWNER_BITS)
    return _TAGGED | owner_bits << _TREE_BITS | zlib.crc32(tree.encode()) % (1 << _TREE_BITS)


def has_tag(pid: int, tag: int, *, any_tree: bool = False) -> bool:
    try:
        found = _SOFT_LIMIT.search(Path(f"/proc/{pid}/limits").read_bytes())
    except OSError:
        return False
    ignored = _TREE_BITS if any_tree else 0
    return found is not None and int(found[1]) >> ignored == tag >> ignored


def spawn_tagged(tag: int, spawn: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Run `spawn`, which must start its process before it first waits, as asyncio's subprocess calls do.

    The child inherits the tag from this process. A `preexec_fn` could set it too, but would make every spawn
    a full fork. The loop runs callbacks in order, so no other task's child is started in between.
    """
    loop = asyncio.get_running_loop()
    if sys.platform != "linux":
        return loop.create_task(spawn)
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    loop.call_soon(_set_limit, tag, hard)
    task = loop.create_task(spawn)
    loop.call_soon(_set_limit, soft, hard)
    return task


def _set_limit(soft: int, hard: int) -> None:
    with contextlib.suppress(ValueError, OSError):  # An administrator has set a hard limit.
        resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))
