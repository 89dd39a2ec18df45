"""The store, and the repository that it gives each workspace: the target, tags, `origin`, `depth`, `sparse`."""

import shutil
import subprocess

import pytest

from clawflow.publisher.exchange import PublisherError
from tests.support.repos import GIT_ENV, Repo, commit_files, git


async def test_a_workspace_has_tags_and_an_origin_that_can_only_be_read(stores, repo):
    repo.git("tag", "-am", "Release", "v1.0")
    repo.commit({"later": "1"})
    run = await stores(repo.url)
    work = await run.workspace()
    assert git(work, "describe").startswith("v1.0-1-g")
    assert git(work, "status", "--porcelain") == git(work, "diff", "origin/main") == ""
    assert git(work, "rev-parse", "origin/HEAD", "main").split() == [repo.head()] * 2
    pushed = subprocess.run(["git", "push", "origin", "HEAD"], cwd=work, env=GIT_ENV, capture_output=True)
    assert pushed.returncode and b"origin is read-only" in pushed.stderr

    base, tip = repo.head(), repo.commit({"newer": "1"})
    repo.git("tag", "v2.0")
    assert [await run.store.refresh(), await run.store.refresh(), run.store.base] == [tip, tip, base]
    git(work, "pull", "-q")
    assert git(work, "describe", "--tags") == "v2.0"
    untagged = await stores(repo.url, tags=False)
    assert git(await untagged.workspace(), "tag") == ""


@pytest.mark.parametrize("repack", [False, True])
async def test_an_agents_own_commits_are_absorbed_and_pushed(stores, repo, repack):
    run = await stores(repo.url)
    work = await run.workspace()
    commit = commit_files(work, {"a": "1"})
    if repack:
        git(work, "gc", "-q")
    run.store.absorb(work)
    shutil.rmtree(work / ".git")
    run.store.absorb(work)
    await run.store.push({"result": commit}, [run.store.base])
    assert repo.head(repo.run_branch()) == commit


async def test_the_target_is_the_remotes_default_branch_as_it_first_was(stores, tmp_path):
    repo = Repo(tmp_path / "shop.git", branch="develop")
    repo.git("branch", "main")
    run = await stores(repo.url)
    commit = await run.result({"a": "1"})
    repo.git("symbolic-ref", "HEAD", "refs/heads/main")
    await run.replace_pod()
    assert (run.store.branch, await run.merge(commit)) == ("develop", repo.head("develop"))
    assert repo.files("main") == ["README.md"]


@pytest.mark.parametrize(
    ("head", "branches", "target"),
    [
        ("trunk", [], "trunk"),
        ("clawflow/other/result", ["clawflow/other/result"], "main"),
        ("master", ["main", "topic"], "main"),
        ("master", ["trunk"], "trunk"),
    ],
)
async def test_a_remote_whose_head_names_no_branch_of_its_own(stores, tmp_path, head, branches, target):
    repo = Repo(tmp_path / "shop.git", {}, branch=head)
    for branch in branches:
        repo.commit({"a": branch}, branch=branch)
    run = await stores(repo.url)
    assert (run.store.branch, bool(run.store.fetched)) == (target, target in branches)
    assert await run.merge(await run.result({"b": "1"})) == repo.head(target)


async def test_a_checkout_gives_the_branch_that_it_is_on(stores, tmp_path):
    repo = Repo(tmp_path / "shop", branch="one", bare=False)
    repo.git("checkout", "-qb", "two")
    repo.commit({"a": "1"})
    assert (await stores(repo.url)).store.branch == "two"
    repo.git("checkout", "-q", "--detach", "one")
    assert (await stores(repo.url)).store.branch == "one"
    repo.commit({"b": "1"})
    with pytest.raises(PublisherError, match=r"repo\.branch: .* has no default branch; name one of one"):
        await stores(repo.url)


async def test_a_home_cannot_be_the_default_branch(stores, repo, tmp_path):
    run = await stores(repo.url, homes={"a": {"url": repo.url}}, opened=False)
    with pytest.raises(PublisherError, match="cannot be the Flow's target"):
        await run.publisher.fetch(tmp_path / "bundle", "a")
