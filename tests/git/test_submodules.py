"""Submodules: where they are fetched from, how they are checked out, and what a task may do in them."""

import shutil
import subprocess

import pytest

from clawflow.publisher.address import Address
from clawflow.publisher.exchange import PublisherError, Wanted
from tests.support.repos import GIT_ENV, GitServer, Repo, commit_files, git, write_files
from tests.support.stores import LFS_ATTRIBUTES, developer_clone, record_submodule


@pytest.fixture
def lib(repo):
    """The submodule at `vendor/lib` of `repo`. It has one of its own at `inner`."""
    inner = Repo(repo.path.parent / "inner.git", {"inner.c": "inner"})
    lib = Repo(repo.path.parent / "lib.git", {"lib.c": "1", "old.txt": "a\r\n", ".gitignore": "*.o\n"})
    record_submodule(lib.url, "inner", "../inner.git", inner.head(), {".gitattributes": "*.txt text eol=lf"})
    lib.git("tag", "v1")
    record_submodule(repo.url, "vendor/lib", "../lib.git", lib.head())
    return lib


def shell(folder, command):
    subprocess.run(["sh", "-ec", command], cwd=folder, env=GIT_ENV, check=True)


@pytest.mark.parametrize("http", [False, True])
async def test_nested_submodules_are_checked_out_and_need_no_remote(stores, repo, lib, http):
    run = await stores(repo.url, http=http)
    shutil.rmtree(repo.path.parent)
    await run.replace_pod()
    work = await run.workspace()
    git(work, "submodule", "update", "--init", "--recursive")
    status = [line.split() for line in git(work, "submodule", "status", "--recursive").splitlines()]
    assert [(len(commit), path) for commit, path, _ in status] == [
        (40, "vendor/lib"),
        (40, "vendor/lib/inner"),
    ]
    assert status[0][2] == "(v1)" and (work / "vendor/lib/inner/inner.c").read_text() == "inner"
    assert git(work / "vendor/lib/inner", "status", "--porcelain") == ""
    assert await run.problems(work) == []


async def test_work_in_a_submodule_is_named_and_then_dropped(stores, repo, lib):
    run = await stores(repo.url)
    work = await run.workspace()
    for command, problem in {
        "echo 2 > lib.c": "vendor/lib has uncommitted changes to lib.c",
        "chmod +x lib.c": "vendor/lib has uncommitted changes to lib.c",
        "git update-index --assume-unchanged lib.c; rm lib.c": "vendor/lib has uncommitted changes to lib.c",
        "touch inner/new.c": "vendor/lib/inner has untracked files: new.c",
        "echo 2 > lib.c; git stash -q": "vendor/lib has a stash",
        "echo 2 > lib.c; git commit -qam Mine": "vendor/lib has a commit that its remote does not have, at HEAD",
        "git branch side $(git commit-tree -m Mine HEAD^{tree})": "its remote does not have, at side",
        "cd ..; git submodule -q absorbgitdirs; touch lib/new.c": "vendor/lib has untracked files: new.c",
        "rm -rf .git": "vendor/lib is not checked out, but holds",
    }.items():
        shell(work / "vendor/lib", f"touch built.o; {command}")
        [found] = await run.problems(work)
        assert problem in found and not found.endswith("."), "the prompt that quotes it ends the sentence"
        await run.workspace()
        assert await run.problems(work) == []
        assert (work / "vendor/lib/lib.c").read_text() == "1" and (work / "vendor/lib/built.o").exists()


@pytest.mark.usefixtures("git_lfs")
async def test_a_submodule_may_move_to_a_commit_that_its_remote_has(stores, repo, lib, tmp_path):
    developer = developer_clone(f"file://{lib.path}", tmp_path / "developer")
    newer = commit_files(developer, LFS_ATTRIBUTES | {"data.bin": "content"})
    git(developer, "push", "-q", "origin", "HEAD:refs/heads/next")
    run = await stores(repo.url, http=True)
    work = await run.workspace()
    git(work / "vendor/lib", "checkout", "-qf", "next")
    assert await run.problems(work) == []
    commit = await run.commit(work)
    await run.replace_pod()
    other = await run.workspace(commit, "other")
    assert git(other / "vendor/lib", "rev-parse", "HEAD") == newer
    assert (other / "vendor/lib/data.bin").read_text() == "content"


async def test_a_workspace_follows_submodules_that_move_or_go(stores, repo, lib, tmp_path):
    run = await stores(repo.url)
    work = await run.workspace()
    unlisted = lib.commit({"lib.c": "2"}, branch="gone")
    lib.git("update-ref", "refs/pull/1/head", unlisted)
    lib.git("branch", "-D", "gone")
    record_submodule(repo.url, "vendor/lib", "../lib.git", unlisted)
    await run.workspace(await run.store.refresh())
    assert (work / "vendor/lib/lib.c").read_text() == "2"

    developer = developer_clone(repo.url, tmp_path / "developer")
    shell(developer, "git rm -q vendor/lib; git commit -qm Remove; git push -q")
    await run.workspace(await run.store.refresh())
    assert not (work / "vendor").exists()

    await run.workspace()
    repo.commit({"vendor/lib/copied.c": "3"})
    await run.workspace(await run.store.refresh())
    assert [path.name for path in (work / "vendor/lib").iterdir()] == ["copied.c"]


@pytest.mark.parametrize("fields", [{"submodules": False}, {"sparse": ["src"]}])
async def test_a_submodule_that_is_left_out_is_not_fetched_and_holds_no_work(stores, repo, lib, fields):
    shutil.rmtree(lib.path)
    run = await stores(repo.url, **fields)
    work = await run.workspace()
    assert await run.problems(work) == []
    write_files(work, {"vendor/lib/patch.c": "1"})
    [problem] = await run.problems(work)
    assert "vendor/lib is not checked out, but holds patch.c" in problem
    await run.workspace()
    assert not (work / "vendor/lib/patch.c").exists()


async def test_a_checkout_lends_its_own_clone_of_a_submodule(stores, repo, lib, tmp_path):
    flags = ("-c", "protocol.file.allow=always", "clone", "-q", "--recurse-submodules")
    git(tmp_path, *flags, repo.url, "checkout")
    shutil.rmtree(repo.path.parent)
    run = await stores(str(tmp_path / "checkout"))
    assert (await run.workspace() / "vendor/lib/inner/inner.c").exists()


async def test_a_submodule_that_cannot_be_had_is_named(stores, repo, lib, git_server, tmp_path):
    secret = {"username": "git", "password": git_server.password}
    for url, commit, problem in [
        (lib.url, lib.head(), "a path is followed only from a repository that is itself a path"),
        ("../lib.git", "1" * 40, "it lacks commit 111111111111"),
        ("git@127.0.0.2:lib.git", lib.head(), "SSH needs a key, and the credential .* is sent only"),
    ]:
        record_submodule(repo.url, "vendor/lib", url, commit)
        with pytest.raises(PublisherError, match=f"submodule vendor/lib: .*{problem}.*repo.submodules"):
            await stores(git_server.url_of(repo), secret=secret)

    record_submodule(repo.url, "vendor/lib", "git@127.0.0.1:acme/lib.git", lib.head())
    run = await stores(git_server.url_of(repo), secret=secret)
    assert (await run.workspace() / "vendor/lib/inner/inner.c").exists()
    with pytest.raises(PublisherError, match="the target has no submodule other"):
        await run.publisher.fetch(tmp_path / "bundle", None, Wanted(submodule=["other"]))


async def test_a_submodule_on_another_host_never_gets_the_credential(stores, repo, lib, git_server, tmp_path):
    secret = {"username": "git", "password": git_server.password}
    # This server takes the same password, so the fetch would succeed if it were sent.
    with GitServer(tmp_path / "remotes", host="127.0.0.2") as other:
        record_submodule(repo.url, "vendor/lib", other.url_of(lib), lib.head())
        with pytest.raises(PublisherError, match=r"asks for a password; .* only to the host of repo\.url"):
            await stores(git_server.url_of(repo), secret=secret)
        other.password = None
        run = await stores(git_server.url_of(repo), secret=secret)
    assert (await run.workspace() / "vendor/lib/inner/inner.c").exists()


@pytest.mark.parametrize(
    ("base", "url", "resolved"),
    [
        ("https://git.test/acme/shop.git/", "../lib.git", "https://git.test/acme/lib.git"),
        ("https://git.test/acme/shop", "../../../../other/lib", "https://git.test/other/lib"),
        ("git@git.test:acme/shop.git", "../../other/lib.git", "git@git.test:other/lib.git"),
        ("ssh://git@git.test:22/acme/shop", "./lib", "ssh://git@git.test:22/acme/shop/lib"),
        ("file:///my%20code/shop/.git", "../lib", "/my code/lib"),
    ],
)
def test_a_relative_address_stays_on_its_host(base, url, resolved):
    assert Address.parse(base).resolve(url) == resolved
