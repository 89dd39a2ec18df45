"""The checkout that scripts share."""

import asyncio

import pytest

from clawflow.runner.attempt import TaskFailure
from tests.support.repos import Repo, commit_files, git, write_files


async def test_files_last_from_step_to_step_and_only_a_scripts_own_edits_are_committed(rig):
    first = await rig.script("build", {"junk.o": "1", "rewritten": "1", "README.md": "scratch"})
    git(first.path, "add", "junk.o")
    second = await rig.script("keep", {"kept": "1", "rewritten": "1"}, commit="Keep")
    assert first.commit is None and (second.path / "junk.o").exists()
    changed = git(second.path, "diff", "--name-only", rig.workspace.base, second.commit)
    assert changed.split() == ["kept", "rewritten"]


async def test_a_repository_that_an_earlier_script_cloned_stays_out_of_the_commit(rig):
    place = await rig.script("clone", {"theirs/a": "1"})
    git(place.path / "theirs", "init", "-q")
    async with rig.scripting("keep", [], commit="Keep") as place:
        write_files(place.path, {"ours/b": "1"})
        git(place.path / "ours", "init", "-q")
    assert await rig.files(place.commit) == ["README.md", "ours/b"]


async def test_a_merge_keeps_uncommitted_files_and_upstream_wins_where_they_clash(rigs, tmp_path):
    rig = rigs(Repo(tmp_path / "r.git", {"f": "1\n2\n3\n4\n5\n"}).url)
    await rig.script("one", {"f": "1\n2\n3\n4\nscript\n", "clash": "script", "scratch": "1"})
    upstream = await rig.task("a", "edit", {"f": "agent\n2\n3\n4\n5\n", "clash": "agent"})
    place = await rig.script("two", {}, after=[upstream])
    found = [(place.path / name).read_text() for name in ("f", "clash", "scratch")]
    assert found == ["agent\n2\n3\n4\nscript\n", "agent", "1"]


async def test_scripts_run_together_but_commits_are_merged_only_when_none_runs(rig):
    upstream = await rig.task("a", "edit", {"new": "1"})
    async with rig.scripting("one", []) as one, rig.scripting("two", []):
        later = asyncio.ensure_future(rig.script("three", {}, after=[upstream]))
        await asyncio.sleep(0.3)
        assert not later.done() and not (one.path / "new").exists()
    assert ((await later).path / "new").exists()


async def test_scripts_that_commit_at_once_each_commit_their_own_edits(rig):
    async def step(name):
        async with rig.scripting(name, [], commit=name) as place:
            write_files(place.path, {name: "1"})
            await asyncio.sleep(0.05)
        return git(place.path, "show", "--format=%s", "--name-only", place.commit).split()

    assert await asyncio.gather(step("a"), step("b")) == [["a", "a"], ["b", "b"]]


async def test_rival_branches_can_each_be_tested_but_not_both_at_once(rig, repo):
    one, two = await rig.task("a", "one", {"f": "one", "g": "1"}), await rig.task("b", "two", {"f": "two"})
    await rig.script("notes", {"notes": "1"})
    kept = (await rig.script("test-one", {"kept": "1"}, after=[one], commit="Keep")).commit
    place = await rig.script("test-two", {}, after=[two])
    assert sorted(path.name for path in place.path.iterdir()) == [".git", "README.md", "f", "notes"]
    assert (place.path / "f").read_text() == "two"
    await rig.script("more", {"more": "1"}, after=[two], commit="More")
    with pytest.raises(TaskFailure, match=r"conflicts in f$"):
        await rig.script("test-both", {}, after=[one, two])
    assert (place.path / "notes").exists()
    await rig.workspace.close()
    assert repo.git("branch", "--contains", kept)


async def test_a_failed_scripts_edits_are_committed_by_its_retry_and_by_no_other_script(rig, repo):
    async def fail(task, name):
        with pytest.raises(SystemError):
            async with rig.scripting(task, [], commit="Keep") as place:
                write_files(place.path, {name: "1"})
                if task == "bad":
                    commit_files(place.path, {})
                raise SystemError
        await rig.workspace.set_aside(task)

    await fail("flaky", "flaky")
    flaky = (await rig.script("flaky", {}, commit="Keep")).commit
    assert await rig.files(flaky) == ["README.md", "flaky"]
    await fail("bad", "bad")
    last = await rig.script("good", {"good": "1"}, [flaky], commit="Keep")
    assert await rig.files(last.commit) == ["README.md", "flaky", "good"]
    await rig.workspace.close()
    assert "bad" in repo.files(rig.prefix + "failed/bad")


async def test_a_script_can_run_and_commit_in_an_agents_worktree(rig):
    head = await rig.task("a", "one", {"a": "1"})
    worktree = await rig.workspace.worktree("a")
    async with rig.scripting("format", [head], commit="Format", worktree=worktree) as place:
        write_files(place.path, {"a": "2"})
    assert place.path == worktree.path
    assert git(place.path, "log", "--format=%s", place.commit).split() == ["Format", "one", "Start"]
