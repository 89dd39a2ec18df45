"""Git LFS content, from and to repositories that are paths."""

import hashlib
import os
import shutil

import pytest

from clawflow import toolchain
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.lfs import object_path
from clawflow.runner.git.leaks import Guard
from tests.support.repos import Repo, commit_files, git, write_files
from tests.support.stores import LFS_ATTRIBUTES, developer_clone, lfs_pointer

pytestmark = pytest.mark.usefixtures("git_lfs")


@pytest.fixture
def developer(repo, tmp_path):
    """A clone that has pushed two LFS files, and a file that only looks like a pointer."""
    clone = developer_clone(f"file://{repo.path}", tmp_path / "developer")
    files = {"data.bin": "one", "deep/more.bin": "two", "example.txt": lfs_pointer("absent")}
    commit_files(clone, LFS_ATTRIBUTES | files)
    git(clone, "-c", "lfs.allowincompletepush=true", "push", "-q")
    return clone


def stored(repo, text):
    return object_path(repo.path, hashlib.sha256(text.encode()).hexdigest())


@pytest.mark.parametrize("http", [False, True])
async def test_content_is_downloaded_and_uploaded(stores, repo, developer, http):
    run = await stores(f"file://{repo.path}" if http else repo.url, http=http)
    work = await run.workspace()
    assert (work / "deep/more.bin").read_text() == "two"
    assert git(work, "status", "--porcelain") == ""
    assert "* deep/more.bin" in git(work, "lfs", "ls-files")
    (work / "data.bin").unlink()
    git(work, "checkout", "data.bin")
    assert (work / "data.bin").read_text() == "one"

    large = os.urandom(3 << 20)
    own = commit_files(work, {"own.bin": "by the agent"})
    run.store.absorb(work)
    write_files(work, {"data.bin": large, "another.txt": lfs_pointer("absent too")})
    commit = await run.commit(work, own)
    await run.store.push({"result": commit}, [run.store.base])
    await run.merge(commit)
    git(developer, "pull", "-q")
    assert git(developer, "diff", "--name-only", "HEAD~2").split() == ["another.txt", "data.bin", "own.bin"]
    assert [(developer / name).read_bytes() for name in ("data.bin", "own.bin")] == [large, b"by the agent"]

    commit_files(developer, {"later.bin": "three"})
    git(developer, "push", "-q")
    await run.replace_pod()
    assert (await run.workspace(await run.store.refresh()) / "later.bin").read_text() == "three"


async def test_a_checkout_gets_content_and_its_other_files_are_not_rewritten(stores, developer):
    before = (developer / "deep/more.bin").stat().st_ctime_ns
    run = await stores(str(developer))
    await run.merge(await run.result({"data.bin": "changed", "new.bin": "new"}))
    assert [(developer / name).read_text() for name in ("data.bin", "new.bin")] == ["changed", "new"]
    assert git(developer, "status", "--porcelain") == ""
    assert (developer / "deep/more.bin").stat().st_ctime_ns == before


async def test_a_task_may_be_the_first_to_use_lfs(stores, repo):
    run = await stores(repo.url)
    await run.merge(await run.result(LFS_ATTRIBUTES | {"new.bin": "new"}))
    assert (repo.read("new.bin"), stored(repo, "new").read_text()) == (lfs_pointer("new").strip(), "new")


async def test_missing_content_is_named_unless_it_is_not_needed(stores, repo, developer):
    stored(repo, "two").unlink()
    with pytest.raises(PublisherError, match=r"no Git LFS content for deep/more\.bin\. "):
        await stores(repo.url)
    sparse = await stores(repo.url, sparse=["other"])
    assert (await sparse.workspace() / "data.bin").read_text() == "one"

    run = await stores(repo.url, lfs=False)
    assert (await run.workspace() / "data.bin").read_text() == lfs_pointer("one")
    await run.merge(await run.result({"new.bin": "new"}))
    assert repo.git("diff", "--name-only", "main^", "main") == "new.bin" and stored(repo, "new").exists()


async def test_no_branch_moves_without_the_right_content(stores, repo, developer):
    run = await stores(repo.url, http=True)
    with pytest.raises(PublisherError, match=r"no Git LFS content for new\.bin") as refusal:
        await run.result({"new.bin": lfs_pointer("nowhere")})
    assert refusal.value.kind == "Refused"

    write_files(run.root / "work", {"new.bin": "right"})
    commit = await run.commit(run.root / "work")
    object_path(run.store.git.directory, stored(repo, "right").name).write_text("wrong")
    with pytest.raises(PublisherError, match=r"content of new\.bin does not match its hash"):
        await run.store.push({"result": commit}, [run.store.base])
    assert repo.branches() == ["main"] and not stored(repo, "right").exists()


async def test_only_the_targets_lfsconfig_says_where_content_is(stores, repo, developer, tmp_path):
    server, other = Repo(tmp_path / "server.git", {}), Repo(tmp_path / "other.git", {})
    shutil.move(repo.path / "lfs", server.path / "lfs")
    repo.commit({".lfsconfig": f"[lfs]\nurl = file://{server.path}\n"})
    run = await stores(repo.url, protect=[])
    await run.result({".lfsconfig": f"[lfs]\nurl = file://{other.path}\n", "new.bin": "new"})
    assert stored(server, "new").exists() and not (other.path / "lfs").exists()


async def test_git_lfs_is_fetched_only_for_a_repository_that_uses_it(
    stores, repo, developer, tmp_path, monkeypatch
):
    plain, programs = Repo(tmp_path / "plain.git"), tmp_path / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    tasks_path = toolchain.path_with("git-lfs", str(programs))
    await stores(plain.url)
    assert not shutil.which("git-lfs")
    run = await stores(repo.url)
    assert (await run.workspace() / "data.bin").read_text() == "one"
    assert shutil.which("git-lfs", path=tasks_path) == shutil.which("git-lfs")


async def test_a_secret_in_an_lfs_file_is_found_unless_the_repository_has_it(stores, repo, developer):
    commit_files(developer, {"data.bin": "a-public-long-name"})
    git(developer, "push", "-q")
    run = await stores(repo.url)
    work, base = await run.workspace(), run.store.base
    guard = Guard({"a-made-up-password": "the password", "a-public-long-name": "the name"})
    write_files(work, {"leak.bin": "is a-made-up-password", "fine.bin": "is a-public-long-name"})
    assert await guard.in_commits(run.store.git, await run.commit(work), base) == "the password"
    leak = await guard.withhold(run.git_in(work), base)
    assert leak.message == "leak.bin cannot be committed, since it holds the password"
    assert await run.git_in(work)("diff", "--cached", "--name-only", base) == "fine.bin"
