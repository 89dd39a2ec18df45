"""A runner that dies after any one git command is replaced, and the Run ends with the same files."""

import pytest

from clawflow import processes
from tests.support.repos import Repo, write_files


class Crash(BaseException):
    pass


async def test_a_run_that_crashes_again_and_again_lands_the_same_files(rigs, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "shop", {"f": "0\n", "lock": "0\n"}, bare=False)
    countdown, run = 0, processes.run

    async def mortal(argv, **options):
        nonlocal countdown
        done = await run(argv, **options)
        countdown -= 1
        if countdown == 0:
            raise Crash
        return done

    async def surviving(step):
        """Crash after the first command, then after the second, and so on until the step gets through."""
        nonlocal countdown
        for allowed in range(1, 100):
            countdown = allowed
            try:
                return await step()
            except Crash:
                await rig.abandon()
                countdown = 0
                rig.replace_runner()
        pytest.fail("the step never got through")

    async def setup(path):
        write_files(path, {"built": "1", "lock": "setup\n"})

    async def join():
        worktree = await rig.workspace.worktree("a")

        async def resolve(files, number):
            write_files(worktree.path, {"f": "both\n"})

        return await rig.task("a", "join", {"joined": "1"}, after=[one, two], resolve=resolve)

    monkeypatch.setattr(processes, "run", mortal)
    monkeypatch.setattr("clawflow.runner.git.pusher.GATHER_SECONDS", 600)
    rig = rigs(repo.url, setup=setup)
    one = await surviving(lambda: rig.task("a", "one", {"f": "one\n"}))
    await surviving(lambda: rig.begin("b", "bad"))
    write_files((await rig.workspace.worktree("b")).path, {"bad": "1"})
    two = await surviving(lambda: rig.task("b", "two", {"f": "two\n", "lock": "two\n"}))
    joined = await surviving(join)
    await surviving(lambda: rig.script("scratch", {"scratch": "1"}))
    script = await surviving(lambda: rig.script("keep", {"kept": "1"}, after=[joined], commit="Keep"))
    delivery = await surviving(lambda: rig.deliver(script.commit))
    repo.commit({"colleague": "1"})
    published = await surviving(lambda: rig.publish(delivery.commit))
    countdown = 0

    assert (published.commit, await rig.workspace.close()) == (repo.head(), None)
    assert repo.files() == ["colleague", "f", "joined", "kept", "lock"]
    assert (repo.read("f"), repo.read("lock"), (script.path / "scratch").read_text()) == ("both", "two", "1")
    assert repo.read("bad", rig.prefix + "failed/bad") == "1"
    assert {work.name: work.needs for work in delivery.agents} == {"a": ["b"], "b": []}
