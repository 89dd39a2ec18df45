"""No commit that is pushed gains the value of a Secret."""

import subprocess

import pytest

from clawflow.runner.git.committing import Refused
from tests.agents.scripted import Cast, on, task
from tests.support.flows import script, secret
from tests.support.repos import Repo, git, write_files

KEY = "made-up-key-0123456789"
PEM = f"-----BEGIN MADE-UP KEY-----\r\n{'QUJD' * 16}\r\n-----END MADE-UP KEY-----\r\n"
SECRETS = {KEY: "the key", PEM: "the key file", "postgres": "the user", "\0\ufffd": "the binary one"}


def everything_in(repo):
    argv = ["git", "-C", repo.url, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(argv, check=True, capture_output=True).stdout


@pytest.fixture
def rig(rigs, repo):
    return rigs(repo.url, secrets=SECRETS)


@pytest.mark.parametrize("others", [0, 150])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"KEY={KEY}"),
        (f"{KEY}.txt", "1"),
        ("a *\n[é]", f"\0{KEY}\0"),
        ("README.md", PEM.replace("\r", "")),
    ],
)
async def test_a_file_with_a_secret_stops_the_commit_and_the_rest_is_still_kept(
    rig, repo, name, content, others
):
    innocent = {f"file-{number}": "1" for number in range(others + 1)}
    with pytest.raises(Refused, match="since it holds the key") as leak:
        await rig.task("a", "one", {name: content, **innocent})
    assert "file-0" not in leak.value.message
    assert await rig.workspace.close() is None
    assert set(repo.files(f"{rig.prefix}failed/one")) == {"README.md", *innocent}
    assert KEY.encode() not in everything_in(repo) and b"QUJD" not in everything_in(repo)


@pytest.mark.parametrize("branch", [(), ("checkout", "-qb", "side")])
async def test_a_secret_that_an_agent_committed_and_removed_is_not_in_history(rig, repo, branch):
    worktree = await rig.begin("a", "one")
    git(worktree.path, *branch or ["status"])
    for files in ({"conf": KEY, "code": "1"}, {"conf": "from the environment"}):
        write_files(worktree.path, files)
        git(worktree.path, "add", "-A")
        git(worktree.path, "commit", "-qm", "Mine")
    delivery = await rig.deliver(await rig.finish(worktree, "one"))
    assert repo.files(delivery.branch) == ["README.md", "code", "conf"]
    assert KEY.encode() not in everything_in(repo)


async def test_a_secret_that_was_committed_between_two_tasks_is_not_in_history(rig, repo):
    async with rig.scripting("unasked", []) as place:
        write_files(place.path, {"conf": KEY})
        git(place.path, "add", "-A")
        git(place.path, "commit", "-qm", "Mine")
    later = await rig.script("later", {"code": "1"}, commit="Add code")
    assert await rig.files(later.commit) == ["README.md", "code"]
    assert await rig.workspace.close() is None
    assert KEY.encode() not in everything_in(repo)


async def test_short_values_common_lines_and_what_the_repository_has_already_are_no_leak(rig, repo):
    repo.commit({"fixture": KEY})
    commit = await rig.task("a", "one", {"more": KEY, "db": "postgres", "parser": PEM.splitlines()[0]})
    assert await rig.files(commit) == ["README.md", "db", "fixture", "more", "parser"]


async def test_a_home_is_saved_without_the_file_that_has_a_secret(rigs, tmp_path):
    home = Repo(tmp_path / "home.git", {})
    rig = rigs(None, homes={"a": home.url}, secrets=SECRETS)
    write_files(await rig.workspace.home("a"), {"MEMORY.md": "1", "auth.json": KEY})
    assert "auth.json" in (await rig.workspace.save_home("a", "Remember")).message
    await rig.workspace.close()
    assert home.files() == ["MEMORY.md"]


def test_an_agent_is_told_to_take_a_secret_out_and_a_script_fails(flows, repo, tmp_path):
    cast = Cast(tmp_path)
    spec = {
        "repo": on(repo),
        "envFrom": [{"secretRef": {"name": "keys"}}],
        "agents": [
            cast.agent("ann", "env > debug; touch code", "rm debug"),
            cast.agent("bob", "env > debug"),
        ],
        "defaults": {"onError": "continue"},
        "steps": [
            task("mends", "ann", "Go."),
            task("insists", "bob", "Go."),
            script("dump", "env > e", commit="E"),
        ],
    }
    run = flows.run(spec, extra=[secret("keys", KEY=KEY)]).succeeded()
    assert "debug cannot be committed, since it holds key 'KEY' of Secret 'keys'" in cast.prompts("ann")[1]
    assert [run.condition(it)["reason"] for it in run.tasks] == ["Completed", *["SecretInCommit"] * 2]
    assert (len(cast.prompts("bob")), repo.files(repo.run_branch())) == (3, ["README.md", "code"])
    assert KEY.encode() not in everything_in(repo)


def test_a_secret_in_a_scripts_commit_message_is_masked(landing, repo):
    steps = [script("edit", "touch a", commit="Use {{env.KEY}}", envFrom=[{"secretRef": {"name": "keys"}}])]
    landing.run([], steps=steps, extra=[secret("keys", KEY=KEY)]).succeeded()
    assert repo.subjects()[0] == "Use ***"
