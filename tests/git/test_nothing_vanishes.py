"""What an agent made is committed, or it is refused by name."""

import os
import subprocess

import pytest

from clawflow.runner.attempt import TaskFailure
from clawflow.runner.git.committing import Refused
from tests.support.flows import script
from tests.support.landing import do
from tests.support.repos import Repo, git, write_files

COMMIT = "git add -A; git commit -qm mine"


def sh(worktree, source):
    subprocess.run(["sh", "-ec", source], cwd=worktree.path, env={"PATH": os.environ["PATH"]}, check=True)


@pytest.mark.parametrize(
    ("source", "named", "mend"),
    [
        ("touch lost; git stash -qu", "a stash", "git stash pop -q"),
        ("echo 1 > lost; git add lost; git stash -q; git gc -q", "a stash", "git stash apply -q"),
        (
            f"git checkout -qb side; touch lost; {COMMIT}; git checkout -q -",
            "the branch side",
            "git merge -q side",
        ),
        (
            f"git checkout -qb x/y; touch lost; {COMMIT}; git checkout -q -; git pack-refs --all",
            "the branch x/y",
            "git cherry-pick x/y",
        ),
        (
            f"git checkout -q --detach; touch lost; {COMMIT}; git checkout -q -",
            "the detached commit",
            "git merge -q HEAD@{1}",
        ),
        (
            "git commit -qm x --allow-empty; touch lost; git add lost; ! git rebase -q --autostash -x false HEAD~",
            "a stash",
            "git rebase --continue",
        ),
        ("git worktree add -q --detach inner; touch inner/lost", "the worktree", "mv inner/lost ."),
    ],
)
async def test_work_that_is_not_in_the_folder_goes_back_until_it_is(rig, source, named, mend):
    worktree = await rig.begin("a", "one")
    sh(worktree, source)
    with pytest.raises(Refused, match=f"{named}.* holds changes that this folder lacks"):
        await worktree.commit("one")
    sh(worktree, mend)
    assert await rig.files(await rig.finish(worktree)) == ["README.md", "lost"]


async def test_a_side_branch_of_a_failed_task_is_pushed_and_is_gone_from_the_next_task(rig, repo):
    worktree = await rig.begin("a", "one")
    sh(worktree, f"git checkout -qb side; touch lost; {COMMIT}; git checkout -q -")
    side = git(worktree.path, "rev-parse", "side")
    await rig.begin("a", "two")
    assert git(worktree.path, "branch", "--format=%(refname:short)").split() == ["clawflow/agents/a", "main"]
    await rig.workspace.close()
    assert repo.contains(side, rig.prefix + "failed/one")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("git update-index --assume-unchanged README.md; echo 1 > README.md", "M README.md"),
        ("git update-index --skip-worktree README.md; echo 1 > README.md", "M README.md"),
        ("echo new >> .git/info/exclude; touch new", "A new"),
        ("git config core.fileMode false; chmod +x README.md", "M README.md"),
        ("echo '*.lock' > .gitignore; touch a.lock b.lock; git add -f a.lock", "A .gitignore A a.lock"),
        ("echo README.md > .gitignore; git rm -q --cached README.md", "A .gitignore D README.md"),
        ("rm README.md; mkdir README.md; touch README.md/inside", "D README.md A README.md/inside"),
        ("git checkout -q --orphan z; git rm -qf README.md; touch new; " + COMMIT, "D README.md A new"),
        ("mv README.md real; ln -s real README.md", "T README.md A real"),
        ("touch new; git add new; git gc -q --prune=now; git reset -q; git gc -q --prune=now", "A new"),
    ],
)
async def test_no_setting_of_the_agents_own_git_hides_a_change(rig, source, expected):
    worktree = await rig.begin("a", "one")
    sh(worktree, source)
    head = await rig.finish(worktree)
    assert (
        await rig.git("diff", "--name-status", "--no-renames", rig.workspace.base, head)
    ).split() == expected.split()


async def test_an_agents_filters_and_hooks_are_never_run_by_clawflow(rig, tmp_path):
    worktree = await rig.begin("a", "one")
    sh(worktree, f"git config filter.x.clean 'touch {tmp_path}/ran; cat'; echo '* filter=x' > .gitattributes")
    assert await rig.files(await rig.finish(worktree)) == [".gitattributes", "README.md"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("attributes", ["*.txt text eol=lf", "*.txt text eol=crlf"])
async def test_a_file_that_nobody_touched_is_in_no_commit_whatever_its_line_ends(rigs, tmp_path, attributes):
    repo = Repo(tmp_path / "r", {"old.txt": b"a\r\nb\n"}, bare=False)
    write_files(repo.path, {".gitattributes": attributes})
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Attributes")
    rig = rigs(repo.url)
    head = await rig.task("a", "one", {"work": "1"})
    assert await rig.git("diff", "--name-only", repo.head(), head) == "work"
    assert (await rig.script("look", {}, [head], commit="Look")).commit == head


CONFLICTS = {"binary": ({"f": b"a\0"}, {"f": b"b\0"}), "deleted": ({"f": b"a\n"}, {"f": None})}


@pytest.mark.parametrize("sides", CONFLICTS.values(), ids=CONFLICTS)
@pytest.mark.parametrize("source", ["true", "git add f", "git checkout --ours f"])
async def test_a_conflict_with_no_markers_is_settled_only_by_a_choice(rigs, tmp_path, sides, source):
    rig, tries = rigs(Repo(tmp_path / "r.git", {"f": b"base\0"}).url), []
    commits = [await rig.task(name, name, files) for name, files in zip("ab", sides, strict=True)]
    worktree = await rig.workspace.worktree("c")

    async def resolve(files, number):
        tries.append(files)
        sh(worktree, source)
        return number < 2

    if source == "true":
        with pytest.raises(TaskFailure, match="conflicts in f"):
            await rig.begin("c", "join", commits, resolve)
        assert tries == [["f"], ["f"]]
    else:
        head = await rig.task("c", "join", {}, commits, resolve=resolve)
        assert (tries, await rig.git("rev-parse", f"{head}:f")) == (
            [["f"]],
            await rig.git("rev-parse", f"{commits[0]}:f"),
        )


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"big": "x" * 2000}, "big"),
        (dict.fromkeys("abcd", "1"), "4 new files"),
        ({".gitlab-ci.yml": "1"}, ".gitlab-ci.yml"),
    ],
)
async def test_work_past_the_rules_is_refused_and_never_pushed_even_from_history(rigs, repo, files, named):
    rig = rigs(repo.url, limits={"fileSize": "1Ki", "newFiles": 3})
    worktree = await rig.begin("a", "one")
    write_files(worktree.path, files)
    sh(worktree, COMMIT)
    with pytest.raises(Refused, match=named):
        await worktree.commit("one")
    await rig.workspace.set_aside("one")
    write_files(worktree.path, dict.fromkeys(files) | {"fine": "1"})
    await rig.deliver(await rig.finish(worktree))
    assert await rig.workspace.close() is None
    assert set(repo.git("log", "--all", "--format=", "--name-only").split()) == {"README.md", "fine"}


def test_an_agent_is_told_what_cannot_be_saved_and_a_merged_run_leaves_no_branch(landing, repo):
    agent = landing.agent("a", saved="git stash pop -q")
    landing.run(
        [agent, "b"], tasks=[do("a", "a", "touch a; git stash -qu"), do("b", "b", "touch b")]
    ).succeeded()
    assert (landing.landed(), repo.branches()) == ({"a", "b"}, ["main"])


@pytest.fixture
def library(repo, tmp_path):
    """The submodule `vendor` of `repo`."""
    library = Repo(repo.path.parent / "lib.git", {"lib.c": "1"})
    git(tmp_path, "clone", "-q", repo.url, "clone")
    git(
        tmp_path / "clone",
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        "../lib.git",
        "vendor",
    )
    git(tmp_path / "clone", "commit", "-qm", "Add the library")
    git(tmp_path / "clone", "push", "-q")
    return library


def test_what_setup_a_script_or_a_check_builds_in_a_submodule_is_held_against_no_agent(landing, library):
    check = "test -f vendor/built.o && touch vendor/cache"
    steps = [
        script("build", "touch vendor/script.o", workspace="a"),
        *(do(name, "a", f"touch {name}", check=check) for name in ("one", "two")),
    ]
    landing.run(setup="touch vendor/built.o", steps=steps).succeeded()
    assert landing.landed() == {".gitmodules", "vendor", "one", "two"}


def test_an_edit_in_a_submodule_fails_the_task_by_name(landing, repo, library):
    run = landing.run(
        steps=[script("build", "test -f vendor/lib.c"), do("work", "a", "touch vendor/patch.c main.c")]
    )
    assert (run.reason, library.files(), "vendor" in run.message) == ("WorkRefused", ["lib.c"], True)
    assert "main.c" in repo.files(repo.run_branch("failed/work"))


def test_a_remote_that_refuses_pushes_is_found_out_before_the_first_turn(landing, repo):
    repo.hook("pre-receive", "echo 'commits must be signed' >&2; exit 1")
    run = landing.run(steps=[do("work", "a", "touch work")])
    assert (run.reason, landing.prompts("a")) == ("PushRejected", []) and "must be signed" in run.message
    assert landing.run(steps=[{"type": "llm", "prompt": "Look."}]).succeeded().reason == "NoChanges"


@pytest.mark.parametrize("source", ["git stash -q; git stash pop -q", "git merge --abort; echo both > f"])
async def test_a_resolution_counts_for_as_long_as_the_other_sides_changes_are_in_the_folder(rig, source):
    commits = [await rig.task("a", "a", {"f": "a"}), await rig.task("b", "b", {"f": "b", "g": "b"})]
    worktree = await rig.workspace.worktree("c")

    async def resolve(files, number):
        sh(worktree, f"echo both > f; git add f; {source}")

    if "abort" in source:
        with pytest.raises(TaskFailure, match="conflicts in f"):
            await rig.begin("c", "join", commits, resolve)
    else:
        assert await rig.files(await rig.task("c", "join", {}, commits, resolve=resolve)) == [
            "README.md",
            "f",
            "g",
        ]
