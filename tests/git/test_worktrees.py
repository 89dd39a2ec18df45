"""What a task sees in its worktree, and what is committed after it."""

import os
import shutil

import pytest

from clawflow import processes
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.checks import Exactly
from clawflow.runner.git.place import Visitor
from clawflow.runner.git.workspace import Workspace
from tests.support.repos import Repo, commit_files, git, write_files


async def test_a_task_sees_all_its_upstream_commits(rig):
    left = await rig.task("a", "left", {"left.txt": "l"})
    right = await rig.task("b", "right", {"right.txt": "r"})
    joined = await rig.task("c", "join", {"join.txt": "j"}, after=[left, right])
    assert await rig.files(joined) == ["README.md", "join.txt", "left.txt", "right.txt"]


async def test_a_task_that_changes_nothing_makes_no_commit(rig):
    assert await rig.task("a", "idle", {}) is None
    first = await rig.task("a", "one", {"a": "1"})
    assert await rig.task("b", "look", {}, after=[first]) == first


async def test_a_hand_off_takes_four_light_git_processes_and_three_within_one_agent(rig, monkeypatch):
    first = await rig.begin("a", "one")
    await (await rig.workspace.worktree("b")).warm()
    commands, run = [], processes.run

    async def counted(argv, **options):
        commands.append(argv[1])
        return await run(argv, **options)

    monkeypatch.setattr("clawflow.runner.git.pusher.GATHER_SECONDS", 60)
    monkeypatch.setattr(processes, "run", counted)
    write_files(first.path, {"a": "1"})
    second = await rig.begin("b", "two", [await rig.finish(first)])
    committing = ["status", "update-index", "write-tree"]
    assert commands == [*committing, "read-tree"]
    write_files(second.path, {"b": "2"})
    await rig.begin("b", "three", [await rig.finish(second)])
    assert commands[4:] == committing


async def test_an_agent_resolves_a_conflict(rig):
    ours = await rig.task("a", "one", {"f": "one\n"})
    theirs = await rig.task("b", "two", {"f": "two\n"})
    worktree = await rig.workspace.worktree("c")

    async def resolve(files, number):
        assert files == ["f"] and "<<<<<<<" in (worktree.path / "f").read_text()
        write_files(worktree.path, {"f": "both\n"})

    await rig.begin("c", "join", [ours, theirs], resolve)
    delivery = await rig.deliver(ours, theirs, await rig.finish(worktree, "join"))
    assert await rig.git("show", f"{delivery.commit}:f") == "both"
    assert {work.name: work.needs for work in delivery.agents} == {"a": [], "b": [], "c": ["a", "b"]}


@pytest.mark.parametrize("commands", [[], [("merge", "--abort")], [("commit", "-qam", "markers and all")]])
async def test_a_conflict_that_remains_fails_the_task_and_leaves_a_clean_worktree(rig, commands):
    ours = await rig.task("a", "one", {"f": "one\n"})
    theirs = await rig.task("b", "two", {"f": "two\n"})
    worktree = await rig.workspace.worktree("a")

    async def resolve(files, number):
        for command in commands:
            git(worktree.path, *command)

    with pytest.raises(TaskFailure, match="conflicts in f, and the agent did not resolve it") as failure:
        await rig.begin("a", "join", [ours, theirs], resolve)
    assert failure.value.reason == "MergeConflict"
    assert (git(worktree.path, "status", "--porcelain"), git(worktree.path, "rev-parse", "HEAD")) == (
        "",
        ours,
    )


MISCHIEF = {
    "commits itself": "echo 1 > own; git add own; git commit -qm mine",
    "switches branch": "git checkout -qb feature; echo 1 > own; git add own; git commit -qm mine",
    "branches from main": "git checkout -qb feature main; echo 1 > own; git add own; git commit -qm mine",
    "detaches": "git checkout -q --detach; echo 1 > own",
    "starts an orphan": "git checkout -q --orphan fresh; echo 1 > own",
    "amends upstream": "echo 1 > own; git add own; git commit -q --amend -m mine",
    "packs refs": "echo 1 > own; git pack-refs --all",
    "deletes .git": "rm -rf .git; echo 1 > own",
    "runs git init": "rm -rf .git; git init -q; echo 1 > own",
    "is killed in git": 'echo 1 > own; touch -t 202001010000 "$(git rev-parse --git-dir)/index.lock"',
    "installs a hook": "d=$(git rev-parse --git-dir)/h; mkdir $d;"
    " printf '#!/bin/sh\\nexit 1' > $d/pre-commit; chmod +x $d/pre-commit;"
    " git config core.hooksPath $d; git config commit.gpgSign true; echo 1 > own",
}


@pytest.mark.parametrize("command", MISCHIEF.values(), ids=MISCHIEF)
async def test_work_is_committed_on_top_of_upstream_whatever_the_agent_does_with_git(rig, command):
    upstream = await rig.task("a", "one", {"upstream": "1"})
    worktree = await rig.begin("b", "two", [upstream])
    done = await processes.run(["sh", "-ec", command], cwd=worktree.path, env={"PATH": os.environ["PATH"]})
    assert done.returncode == 0, done.stderr
    write_files(worktree.path, {"last": "1"})
    head = await rig.finish(worktree, "two")
    assert await rig.files(head) == ["README.md", "last", "own", "upstream"]
    assert await rig.git.is_ancestor(upstream, head)
    await rig.begin("b", "three", [head])
    assert git(worktree.path, "status", "--porcelain") == ""
    assert git(worktree.path, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split() == [
        head,
        "refs/heads/clawflow/agents/b",
    ]


@pytest.mark.parametrize("state", ["empty", "with commits", "committed by the agent"])
async def test_a_nested_repository_is_committed_as_its_files(rig, state):
    worktree = await rig.begin("a", "scaffold")
    write_files(worktree.path, {"app/main.py": "1"})
    git(worktree.path / "app", "init", "-q")
    if state != "empty":
        commit_files(worktree.path / "app", {})
    if state == "committed by the agent":
        commit_files(worktree.path, {})
    assert await rig.files(await rig.finish(worktree, "scaffold")) == ["README.md", "app/main.py"]


async def test_any_file_name_and_message_stay_as_they_are(rig):
    names = ["-rf", "*", "a\nb", ":(top)x", "汉字", os.fsdecode(b"\xff")]
    worktree = await rig.begin("a", "each[0].odd")
    write_files(worktree.path, dict.fromkeys(names, "1"))
    head = await rig.finish(worktree, "--amend $(touch x)\n\n# kept\0")
    assert set(await rig.files(head)) == {*names, "README.md"}
    assert git(worktree.path, "log", "-1", "--format=%an %B", head) == "Clawflow --amend $(touch x)\n\n# kept"


@pytest.mark.parametrize("ending", ["failed", "rejected after its commit", "runner killed"])
async def test_a_failed_tasks_work_is_pushed_and_stays_out_of_the_next_task(rig, repo, ending):
    good = await rig.task("a", "good", {"good": "1"})
    worktree = await rig.begin("a", "bad", [good])
    commit_files(worktree.path, {"bad1": "1"})
    write_files(worktree.path, {"bad2": "2"})
    if ending == "rejected after its commit":
        await rig.finish(worktree, "bad")
    await (rig.restart() if ending == "runner killed" else rig.workspace.set_aside("bad"))
    assert await rig.files(await rig.task("a", "next", {"next": "1"}, [good])) == [
        "README.md",
        "good",
        "next",
    ]
    assert await rig.workspace.close() is None
    assert repo.files(rig.prefix + "failed/bad") == ["README.md", "bad1", "bad2", "good"]


async def test_a_retry_goes_on_from_the_last_attempts_files(rig):
    write_files((await rig.begin("a", "fix")).path, {"first": "1"})
    await rig.workspace.set_aside("fix")
    assert await rig.files(await rig.task("a", "fix", {"second": "2"})) == ["README.md", "first", "second"]


async def test_a_retry_gets_its_files_back_after_another_task_has_used_the_worktree(rig):
    write_files((await rig.begin("a", "fix")).path, {"first": "1"})
    await rig.workspace.set_aside("fix")
    other = await rig.task("a", "other", {"other": "1"})
    assert await rig.files(other) == ["README.md", "other"]
    assert await rig.files(await rig.task("a", "fix", {}, [other])) == ["README.md", "first", "other"]


async def test_work_that_a_task_is_not_given_is_not_in_its_files_and_stays_on_a_branch(rig, repo):
    risky = await rig.task("a", "risky", {"risky": "1"})
    worktree = await rig.workspace.worktree("a")
    assert not worktree.take_rewound()
    safe = await rig.task("a", "safe", {"safe": "1"})
    assert (await rig.files(safe), worktree.take_rewound()) == (["README.md", "safe"], True)
    await rig.workspace.close()
    assert repo.head(rig.prefix + "held/risky") == risky
    both = await rig.task("a", "risky", {"fix": "1"}, [safe, risky])
    assert (await rig.files(both), worktree.take_rewound()) == (["README.md", "fix", "risky", "safe"], False)


async def test_what_a_reviewer_merged_or_edited_is_dropped(rig, repo):
    reviewed = await rig.task("a", "fix", {"fix": "1"})
    write_files((await rig.begin("b", "fix", [reviewed], keep=False)).path, {"scribble": "1"})
    assert await rig.files(await rig.task("b", "own", {"own": "1"})) == ["README.md", "own"]
    await rig.workspace.close()
    assert repo.branches() == [rig.prefix + "agents/a", rig.prefix + "agents/b", "main"]


async def test_a_crash_in_the_middle_of_a_merge_is_undone(rig):
    ours = await rig.task("a", "one", {"f": "one\n"})
    theirs = await rig.task("b", "two", {"f": "two\n"})

    async def die(files, number):
        raise SystemError

    with pytest.raises(SystemError):
        await rig.begin("a", "join", [ours, theirs], resolve=die)
    (rig.git.directory / "workspaces/agents.a/index.lock").touch()
    await rig.restart()
    worktree = await rig.workspace.worktree("a")

    async def resolve(files, number):
        write_files(worktree.path, {"f": "both\n"})

    await rig.begin("a", "join", [ours, theirs], resolve)
    assert await rig.git("show", f"{await rig.finish(worktree, 'join')}:f") == "both"


async def test_a_restart_keeps_the_base_and_needs_no_remote(rig, repo):
    commit = await rig.task("a", "one", {"a": "1"})
    base = repo.head()
    shutil.rmtree(repo.path)
    await rig.restart()
    assert (rig.workspace.base, await rig.task("a", "one", {}, [commit])) == (base, commit)


async def test_a_clone_that_a_crash_interrupted_starts_again(rig, repo):
    write_files(rig.root / "run/repo/.git", {"config.lock": "", "HEAD": "", "clone.bundle": "half"})
    await rig.workspace.open()
    assert rig.workspace.base == repo.head()


async def test_setup_runs_once_and_what_it_makes_is_nobodys_work(rigs, tmp_path):
    repo, runs = Repo(tmp_path / "r.git", {"lock": "1\n2\n3\n4\n5\n", "conf": "a\n"}), []

    async def setup(path):
        runs.append(path)
        made = {f"deps/{n}": "x" for n in range(150)} | {"gen/a [1]*": "x", ".env": "KEY=1"}
        write_files(path, made | {"lock": (path / "lock").read_text() + "setup\n", "conf": "setup\n"})

    rig = rigs(repo.url, setup=setup)
    upstream = await rig.task("a", "one", {"lock": "0\n1\n2\n3\n4\n5\n", "gen/mine": "1", "deps/more": "1"})
    assert await rig.files(upstream) == ["conf", "gen/mine", "lock"]

    write_files((await rig.begin("b", "bad", [upstream])).path, {"conf": "bad\n"})
    await rig.restart()
    head = await rig.task("b", "two", {"b": "1"}, after=[upstream])
    path = (await rig.workspace.worktree("b")).path
    assert git(path, "diff", "--name-only", upstream, head) == "b"
    assert git(path, "diff", "--name-only", repo.head(), upstream).split() == ["gen/mine", "lock"]
    assert [(path / name).read_text() for name in ("lock", "conf", ".env")] == [
        "0\n1\n2\n3\n4\n5\nsetup\n",
        "setup\n",
        "KEY=1",
    ]
    assert len(runs) == 2


async def test_a_shelved_worktree_takes_no_space_and_comes_back_set_up(rigs, repo):
    async def setup(path):
        write_files(path, {"deps/lib": "1", "README.md": "set up"})

    rig = rigs(repo.url, setup=setup)
    one = await rig.task("a", "one", {"src/one": "1"})
    done, busy = await rig.workspace.worktree("a"), await rig.begin("b", "two")
    for name in ("a", "b", "unknown"):
        await rig.workspace.shelve(name)
    assert not any(done.path.iterdir()) and (busy.path / "deps/lib").exists()
    await rig.restart()
    head = await rig.task("a", "again", {"two": "2"}, [one])
    assert git(done.path, "diff", "--name-only", repo.head(), head).split() == ["src/one", "two"]
    assert (done.path / "deps/lib").exists()


async def test_what_setup_made_is_not_committed_even_by_the_agent(rigs, repo):
    async def setup(path):
        write_files(path, {".claude/settings.json": "{}", "local.env": "1"})

    rig = rigs(repo.url, setup=setup)
    worktree = await rig.begin("a", "one")
    commit_files(worktree.path, {"work": "1", "__pycache__/a.pyc": "1"})
    assert await rig.files(await rig.finish(worktree)) == ["README.md", "work"]


async def test_with_no_repository_there_are_plain_folders(tmp_path):
    async def setup(path):
        (path / "ready").touch()

    workspace = Workspace(tmp_path, None)
    folder = await workspace.worktree("a")
    await folder.begin(Visitor("one", Exactly(None), setup))
    async with workspace.script(Visitor("s", Exactly(None), setup), commit="Keep") as place:
        assert (place.path / "ready").exists() and (folder.path / "ready").exists()
    assert (await folder.commit("one"), place.commit, await workspace.close()) == (None, None, None)
