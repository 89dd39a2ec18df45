"""A real Gitea on loopback, with Git LFS and one made-up account."""

import contextlib
import itertools
import os
import socket
import subprocess
import time

import httpx
import pytest

from clawflow import toolchain

_SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""
_START_SECONDS = 120


class Gitea:
    username = "bot"

    def __init__(self, url, token, folder):
        self.url, self.token, self.folder = url, token, folder
        self.secret = {"token": token}  # the keys of a Secret that opens every repository
        self._numbers = itertools.count(1)

    def api(self, method, path, body=None, **query):
        """Call `/api/v1<path>` as the account, and return the JSON of a successful answer."""
        response = httpx.request(
            method,
            f"{self.url}/api/v1{path}",
            json=body,
            params=query or None,
            headers={"Authorization": f"token {self.token}"},
            timeout=60,
            trust_env=False,
        )
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def create(self, name="shop", *, private=True, **fields):
        """Make an empty repository whose name starts with `name`, and return its clone URL."""
        body = {"name": f"{name}-{next(self._numbers)}", "private": private, **fields}
        return self.api("POST", "/user/repos", body)["clone_url"]

    def project(self, url):
        """The `owner/name` of a clone URL."""
        return url.removeprefix(f"{self.url}/").removesuffix(".git")

    def signed_in(self, url):
        """A clone URL with the password in it, for a test's own git commands."""
        return url.replace("://", f"://{self.username}:{self.token}@")


@contextlib.contextmanager
def gitea_server(folder):
    programs = toolchain.fetch("gitea==1.25.5") / "bin"
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    (folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port))
    command = [programs / "gitea", "--config", folder / "app.ini", "--work-path", folder]
    if not os.getuid():  # Gitea refuses to run as root
        command = ["unshare", "--user", "--map-user=1000", "--map-group=1000", *command]
    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": folder, "USER": "git"}

    def administer(*arguments):
        done = subprocess.run([*command, *arguments], env=env, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"gitea {arguments}: {done.stdout}{done.stderr}"
        return done.stdout

    administer("migrate")
    account = ("--username", Gitea.username)
    details = ("--password=made-up-pass-1", "--email=bot@example.invalid", "--must-change-password=false")
    administer("admin", "user", "create", "--admin", *account, *details)
    token = administer("admin", "user", "generate-access-token", *account, "--scopes=all", "--raw").split()[
        -1
    ]
    log = folder / "web.log"
    with log.open("w") as output:
        process = subprocess.Popen([*command, "web"], env=env, cwd=folder, stdout=output, stderr=output)
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_SECONDS
        while not _is_healthy(url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield Gitea(url, token, folder)
    finally:
        process.kill()
        process.wait()


def _is_healthy(url):
    try:
        return httpx.get(f"{url}/api/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    """One server for all tests, so each makes its own repositories with `gitea.create()`."""
    with gitea_server(tmp_path_factory.mktemp("gitea")) as server:
        yield server
