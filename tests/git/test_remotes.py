"""Signing in over real HTTP, HTTPS and SSH, and what a wrong address or credential is told."""

import os
import socket
import subprocess

import pytest

from clawflow import processes
from clawflow.runner.attempt import TaskFailure
from tests.support.repos import GitServer, Repo, write_files
from tests.support.sshd import ssh_programs, ssh_server


async def refusal(rig):
    with pytest.raises(TaskFailure) as failure:
        await rig.workspace.open()
    assert failure.value.reason == "RepoUnreachable"
    return failure.value.message


@pytest.fixture
def silent():
    """A port of ours that takes connections once it listens, and never answers."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


async def test_a_password_over_https_is_in_no_argv_or_file(rigs, repo, tmp_path, monkeypatch):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=git -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    password, argvs, run = "p@ss $(x) \\n'%s\"", [], processes.run

    async def recorded(argv, **options):
        argvs.append(" ".join(map(str, argv)))
        return await run(argv, **options)

    monkeypatch.setattr(processes, "run", recorded)
    with GitServer(tmp_path / "remotes", password=password, tls=(certificate, key)) as server:
        secret = {"username": "git", "password": password}
        assert "certificate" in await refusal(rigs(server.url_of(repo), secret=secret))
        rig = rigs(server.url_of(repo), secret=secret | {"ca.crt": certificate.read_text()})
        assert (await rig.publish(await rig.result({"a": "1"}))).commit == repo.head()
    stored = [p for name in ("run", "publisher") for p in (rig.root / name).rglob("*") if p.is_file()]
    assert not [path for path in stored if password.encode() in path.read_bytes()]
    assert not [argv for argv in argvs if password in argv]


async def test_a_wrong_or_missing_credential_says_which(rigs, repo, git_server):
    url = git_server.url_of(repo)
    assert (
        await refusal(rigs(url)) == f"repo.url: cannot use {url}: it asks for a password; set repo.secretRef"
    )
    assert "with `token`, or `username` and `password`" in await refusal(rigs(url, secret={"pat": "x"}))
    message = await refusal(rigs(url, secret={"token": "wr0ng"}))
    assert "Authentication failed" in message and "wr0ng" not in message


async def test_a_rotated_password_is_used_at_once(rigs, repo, git_server):
    rig = rigs(git_server.url_of(repo), secret={"username": "git", "password": git_server.password})
    await rig.workspace.open()
    git_server.password = "rotated"
    write_files(rig.root / "secrets/git", {"password": "rotated"})
    assert await rig.result({"a": "1"}) == repo.head(rig.prefix + "result")


async def test_a_repository_or_branch_that_is_not_there_is_named(rigs, repo, tmp_path, silent, monkeypatch):
    assert f"repo.url: cannot use {tmp_path}/nope" in await refusal(rigs(f"{tmp_path}/nope"))
    assert "repo.url: cannot" in await refusal(rigs("http://["))
    old = Repo(tmp_path / "old.git", branch="master")
    assert await refusal(rigs(old.url)) == f"repo.branch: {old.url} has no branch main, only master"
    url = f"http://127.0.0.1:{silent.getsockname()[1]}/shop.git"
    assert f"repo.url: cannot reach {url}" in await refusal(rigs(url))
    silent.listen()
    monkeypatch.setattr("clawflow.publisher.remote.ANSWER_SECONDS", 1)
    assert await refusal(rigs(url)) == f"repo.url: cannot reach {url}: no answer in 1 s"


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{ssh_programs()}")
    with ssh_server(tmp_path) as server:
        yield server


async def test_ssh_needs_the_right_key_and_a_known_host(rigs, repo, sshd, tmp_path):
    server, secret = sshd
    url = f"{server}{repo.path}"
    rig = rigs(url, secret=secret)
    assert (await rig.publish(await rig.result({"a": "1"}))).commit == repo.head()

    stranger = tmp_path / "stranger"
    wrong_host = secret["known_hosts"].split()[0] + " " + stranger.with_suffix(".pub").read_text()
    assert "Host key verification failed" in await refusal(
        rigs(url, secret=secret | {"known_hosts": wrong_host})
    )
    assert "Permission denied" in await refusal(
        rigs(url, secret=secret | {"ssh-privatekey": stranger.read_text()})
    )
    assert "`ssh-privatekey` and `known_hosts`" in await refusal(rigs(url, secret={"identity": "key"}))


async def test_a_token_of_two_lines_is_refused_and_neither_is_shown(rigs, repo, git_server):
    rig = rigs(git_server.url_of(repo), secret={"token": "a line of a log\nmade-up-token-0123456789"})
    with pytest.raises(TaskFailure) as failure:
        await rig.workspace.open()
    assert failure.value.message == "repo.secretRef: the token is not one line of ASCII"
