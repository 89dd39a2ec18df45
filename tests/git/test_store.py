"""The store, and the repository that it gives each workspace: the target, tags, `origin`, `depth`, `sparse`."""

import os
import re
import shutil
import subprocess

import pytest

from clawflow.api.wire import Publish
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.merging import join
from tests.support.repos import GIT_ENV, Repo, commit_files, git, write_files
from tests.support.stores import LFS_ATTRIBUTES, developer_clone, lfs_pointer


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


@pytest.mark.parametrize("lose_cache", [False, True])
async def test_a_shallow_run_merges_into_a_target_that_has_moved(stores, repo, tmp_path, lose_cache):
    repo.git("tag", "old")
    repo.git("branch", "side")
    for number in range(3):
        repo.commit({"history": str(number)})
    repo.git("tag", "recent", "main^")
    run = await stores(repo.url, depth=2)
    work = await run.workspace()
    assert (git(work, "rev-list", "--count", "HEAD"), git(work, "tag")) == ("2", "recent")

    for number in range(3):
        repo.commit({"meanwhile": str(number)})
    if lose_cache:
        await run.replace_pod()
    commit = await run.result({"ours": "1"})
    assert re.findall(r"diff --git a/(\w+)", run.config.diff.read_text()) == ["ours"]
    assert await run.store.refresh() == repo.head()
    assert git(work, "rev-list", "--count", repo.head()) == "5"

    # This merge brings in a branch that forked before the history that the Run has.
    repo.commit({"side": "1"}, branch="side")
    developer = developer_clone(repo.url, tmp_path / "developer")
    git(developer, "merge", "-q", "origin/side")
    git(developer, "push", "-q")
    if lose_cache:
        await run.replace_pod()
    joined = await join(run.store.git, [await run.store.refresh(), commit], "Join")
    await run.store.push({"result": joined}, [run.store.base, commit])
    await run.merge(joined)
    assert repo.files() == ["README.md", "history", "meanwhile", "ours", "side"]


async def test_a_shallow_run_replaces_an_older_runs_offer(stores, repo):
    earlier = await stores(repo.url)
    await earlier.result({"earlier": "1"})
    repo.git("branch", "-m", repo.run_branch(), "clawflow/store-2/result")
    repo.commit({"history": "1"})
    repo.commit({"history": "2"})
    run = await stores(repo.url, depth=1)
    assert await run.result({"ours": "1"}) == repo.head(repo.run_branch())
    tip = repo.commit({"history": "3"})
    assert await run.store.refresh() == tip
    git(await run.workspace(tip), "fsck", "--connectivity-only")


async def test_a_sparse_workspace_commits_without_losing_the_rest(stores, repo):
    repo.commit(dict.fromkeys(["apps/top", "apps/s[h]op/a", "apps/other/b", "docs/c"], "1"))
    run = await stores(repo.url, sparse=["apps/s[h]op/", "apps/s[h]op/deep"])
    work = await run.workspace()
    present = {str(path.relative_to(work)) for path in work.glob("[!.]*/**/*") if path.is_file()}
    assert present == {"apps/top", "apps/s[h]op/a"} and git(work, "status", "--porcelain") == ""
    assert git(work, "sparse-checkout", "list") == "apps/s[h]op"
    await run.merge(await run.result({"apps/s[h]op/a": "2", "docs/new": "1"}))
    assert repo.git("diff", "--name-status", "main^", "main").split() == [
        "M",
        "apps/s[h]op/a",
        "A",
        "docs/new",
    ]


async def test_a_clone_by_the_released_version_opens_without_its_remote(stores, repo):
    base = repo.commit(LFS_ATTRIBUTES | {"data.bin": lfs_pointer("never fetched")})
    run = await stores(repo.url, branch="main", opened=False)
    git(repo.path, "clone", "-q", "--no-checkout", repo.url, run.root / "repo")
    git(run.root / "repo", "remote", "remove", "origin")
    (run.root / "repo/.git/clawflow-base").write_text(f"{base} fetched")
    away = repo.path.rename(repo.path.with_name("away"))
    await run.replace_pod()
    assert (run.store.branch, run.store.base, run.store.fetched) == ("main", base, base)
    assert (await run.workspace() / "data.bin").read_text() == lfs_pointer("never fetched")
    away.rename(repo.path)
    assert repo.commit({"later": "1"}) == await run.store.refresh()
    await run.replace_pod()
    assert await run.merge(await run.result({"a": "1"})) == repo.head()


async def test_a_plain_repository_pays_nothing_for_submodules_or_lfs(stores, repo, tmp_path, monkeypatch):
    write_files(
        tmp_path, {"bin/git": f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\nexec {shutil.which("git")} "$@"'}
    )
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    run = await stores(repo.url)
    work = await run.workspace()
    run.store.absorb(work)
    assert await run.problems(work) == []
    publisher = ["init", "ls-remote", "fetch", "for-each-ref", "bundle"]
    assert (tmp_path / "calls").read_text().split() == [*publisher, "init", "bundle", "ls-tree", "read-tree"]


async def test_the_publisher_guards_the_remote_over_http(stores, repo):
    run = await stores(repo.url, http=True)
    await run.exchange.probe()
    with pytest.raises(PublisherError, match=r"repo\.protect forbids changing \.gitmodules"):
        await run.result({".gitmodules": ""})
    assert repo.branches() == ["main"]

    (run.root / "work/.gitmodules").unlink()
    commit = await run.result({"a": "1"})
    repo.commit({"meanwhile": "1"})
    order = Publish(id="1", mode="merge", commit=commit, passed=[repo.head(f"{commit}^{{tree}}")])
    assert (await run.publisher.publish(order)).reason == "TargetMoved"
    await run.merge(commit)
    assert (await run.exchange.tidy({"result": commit}), repo.branches()) == (["result"], ["main"])
    repo.hook("pre-receive", "echo Read-only >&2; exit 1")
    with pytest.raises(PublisherError, match="Read-only"):
        await run.exchange.probe()


async def test_tags_may_be_many_and_odd_and_may_move(stores, repo):
    head, blob = repo.head(), repo.head("main:README.md")
    lines = [f"{head} refs/tags/v{number}\n".encode() for number in range(3000)]
    (repo.path / "packed-refs").write_bytes(b"".join(lines) + f"{head} refs/tags/".encode() + b"\xff\n")
    repo.git("tag", "key", blob)
    run = await stores(repo.url, http=True)
    tip = repo.commit({"later": "1"})
    repo.git("tag", "-d", "v1")
    repo.git("tag", "v1/final")
    repo.git("tag", "-f", "v2")
    await run.store.refresh()
    work = await run.workspace()
    assert git(work, "rev-parse", "v1/final", "v2", "v2999", "key").split() == [tip, tip, head, blob]
