"""Private repositories on a real Gitea."""

import base64
import json
import os

import pytest

from clawflow.publisher.exchange import PublisherError
from tests.support.repos import commit_files, git, write_files
from tests.support.sshd import ssh_programs, ssh_server
from tests.support.stores import LFS_ATTRIBUTES, developer_clone, lfs_pointer, record_submodule


async def test_an_empty_repository_gets_the_default_branch_that_the_forge_names(stores, gitea):
    url = gitea.create(default_branch="trunk")
    run = await stores(url, secret=gitea.secret)
    commit = await run.merge(await run.result({"a": "1"}))
    assert git(run.root, "ls-remote", gitea.signed_in(url), "trunk").split()[0] == commit


@pytest.mark.usefixtures("git_lfs")
async def test_a_private_repository_with_a_private_submodule_and_lfs(stores, gitea, tmp_path):
    urls, clones = {}, {}
    for name in ("lib", "shop"):
        urls[name] = gitea.create(name, auto_init=True, default_branch="master")
        clones[name] = developer_clone(gitea.signed_in(urls[name]), tmp_path / name)
        commit_files(clones[name], LFS_ATTRIBUTES | {"data.bin": f"of {name}"})
        git(clones[name], "push", "-q")
    relative, commit = f"../{urls['lib'].rpartition('/')[2]}", git(clones["lib"], "rev-parse", "HEAD")
    record_submodule(gitea.signed_in(urls["shop"]), "vendor", relative, commit)

    run = await stores(urls["shop"], secret=gitea.secret, http=True, depth=1)
    work = await run.workspace()
    assert [(work / name).read_text() for name in ("data.bin", "vendor/data.bin")] == ["of shop", "of lib"]
    await run.merge(await run.result({"new.bin": "new"}))
    git(clones["shop"], "pull", "-q")
    assert (clones["shop"] / "new.bin").read_text() == "new"
    files = [path for name in ("repo", "work", "publisher") for path in (run.root / name).rglob("*")]
    assert not [path for path in files if path.is_file() and gitea.token.encode() in path.read_bytes()]

    commit_files(clones["shop"], {"lost.bin": "never uploaded", "found.bin": "new"})
    git(clones["shop"], "push", "-q", "--no-verify")
    with pytest.raises(PublisherError, match=r"no Git LFS content for lost\.bin\. ") as refusal:
        await run.store.refresh()
    assert refusal.value.kind == "Denied"


@pytest.mark.usefixtures("git_lfs")
async def test_an_lfs_server_on_another_host_never_gets_the_credential(
    stores, gitea, repo, git_server, tmp_path
):
    url = gitea.create(auto_init=True)
    clone = developer_clone(gitea.signed_in(url), tmp_path / "clone")
    commit_files(clone, LFS_ATTRIBUTES | {"data.bin": "content"})
    git(clone, "push", "-q")
    # The repository's own server takes Gitea's token, so the download would succeed if that were sent on.
    git_server.username, git_server.password = "x-access-token", gitea.token
    settings = f"[lfs]\nurl = {url}/info/lfs\n"
    repo.commit(LFS_ATTRIBUTES | {"data.bin": lfs_pointer("content"), ".lfsconfig": settings})
    with pytest.raises(PublisherError, match=r"no Git LFS content for data\.bin"):
        await stores(git_server.url_of(repo), secret=gitea.secret)
    gitea.api("PATCH", f"/repos/{gitea.project(url)}", {"private": False})
    run = await stores(git_server.url_of(repo), secret=gitea.secret)
    assert (await run.workspace() / "data.bin").read_text() == "content"


@pytest.mark.usefixtures("git_lfs")
async def test_over_ssh_the_key_opens_submodules_and_the_lfs_server(
    stores, gitea, repo, tmp_path, monkeypatch
):
    # A forge's SSH server has this command, which says where LFS content is and how to sign in there.
    login = base64.b64encode(f"{gitea.username}:{gitea.token}".encode()).decode()
    answer = {"href": f"{gitea.create()}/info/lfs", "header": {"Authorization": f"Basic {login}"}}
    write_files(tmp_path, {"bin/git-lfs-authenticate": f"#!/bin/sh\necho '{json.dumps(answer)}'"})
    (tmp_path / "bin/git-lfs-authenticate").chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{ssh_programs()}:{tmp_path}/bin")
    record_submodule(repo.url, "vendor", "../shop.git", repo.head())
    with ssh_server(tmp_path) as (server, secret):
        first = await stores(f"{server}{repo.path}", secret=secret)
        await first.merge(await first.result(LFS_ATTRIBUTES | {"data.bin": "content"}))
        work = await (await stores(f"{server}{repo.path}", secret=secret)).workspace()
    assert (work / "data.bin").read_text() == "content" and (work / "vendor/README.md").exists()
