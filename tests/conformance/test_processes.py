"""Process trees end whole, and a normal exit never hangs."""

import asyncio
import os
import subprocess
import uuid

import psutil
import pytest

from clawflow import processes

ENV = {"PATH": os.environ["PATH"]}


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_a_command_gets_its_stdin_and_only_the_given_environment():
    data = os.urandom(1_000_000)
    done = await processes.run(["sh", "-c", 'cat; echo "[$HOME]" >&2; exit 3'], env=ENV, stdin=data)
    assert done == processes.Completed(3, data, b"[]\n")


async def test_a_command_that_ignores_a_large_stdin_still_completes():
    assert (await processes.run(["true"], env=ENV, stdin=b"x" * 1_000_000)).returncode == 0


@pytest.mark.parametrize(
    "escape",
    [
        "CHILD &",
        "setsid CHILD &",
        "(setsid CHILD 2>/dev/null >&2 &)",
        "(env -i CHILD 2>/dev/null >&2 &)",
        "env -i setsid CHILD 2>/dev/null >&2 &",
        "(env -i setsid CHILD &)",
        "(env -i setsid CHILD >/dev/null 2>&1 &)",
    ],
)
async def test_cancelling_ends_children_however_they_detached(escape, tmp_path):
    child = "sh -c 'trap \"\" TERM HUP; echo $$ > pid; exec sleep 600'"
    script = f"mkfifo pid\n{escape.replace('CHILD', child)}\ncat pid; sleep 600"
    printed = asyncio.Queue()
    running = asyncio.create_task(
        processes.run(
            ["sh", "-c", script], env=ENV, cwd=tmp_path, on_output=lambda _, data: printed.put_nowait(data)
        )
    )
    pid = int(await printed.get())
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not alive(pid)


async def test_a_background_child_holding_the_pipe_lives_until_the_sweep():
    uid = uuid.uuid4().hex
    done = await processes.run(["sh", "-c", "sleep 600 & echo $!"], env={**ENV, processes.RUN_MARKER: uid})
    assert alive(int(done.stdout))
    assert processes.sweep(uid) == 1
    assert not alive(int(done.stdout))
    await asyncio.sleep(0.05)


async def test_trees_that_start_together_end_only_their_own_daemons():
    uids = [uuid.uuid4().hex for _ in range(2)]
    daemon = "(env -i setsid sleep 600 >/dev/null 2>&1 & echo $!)"
    printed = [asyncio.Queue() for _ in range(3)]
    trees = await asyncio.gather(
        *(
            processes.start(
                ["sh", "-c", daemon],
                env={**ENV, processes.RUN_MARKER: uid},
                on_output=lambda _, data, queue=queue: queue.put_nowait(data),
            )
            for uid, queue in zip([uids[0], *uids], printed, strict=True)
        )
    )
    pids = [int(await queue.get()) for queue in printed]
    await asyncio.gather(*(tree.wait() for tree in trees))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        await trees[0].end()
        assert [alive(pid) for pid in pids] == [False, True, True]
        processes.sweep(uids[0])
        assert [alive(pid) for pid in pids] == [False, False, True]
        processes.sweep(uids[1])
        assert not alive(pids[2]) and alive(bystander.pid)


async def test_endless_output_is_refused_at_the_limit():
    with pytest.raises(processes.OutputLimitExceeded, match="1,000 bytes"):
        await processes.run(["yes"], env=ENV, limit=1000)


async def test_keep_tail_holds_the_end_of_a_long_output():
    done = await processes.run(["seq", "100000"], env=ENV, limit=7, keep_tail=True)
    assert done.stdout == b"100000\n"


async def test_a_missing_program_is_an_os_error():
    with pytest.raises(FileNotFoundError):
        await processes.run(["no-such-program"], env=ENV)
