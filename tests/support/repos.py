"""Real Git repositories for tests, and a smart-HTTP server that asks for a password."""

import base64
import os
import ssl
import subprocess
import tempfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.serving import BackgroundServer

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Tester",
    "GIT_AUTHOR_EMAIL": "tester@example.com",
    "GIT_COMMITTER_NAME": "Tester",
    "GIT_COMMITTER_EMAIL": "tester@example.com",
}


def git(cwd, *args, **env):
    command = ["git", *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env=GIT_ENV | env, capture_output=True, text=True)
    assert done.returncode == 0, f"git {args}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def write_files(folder, files):
    """Write {path: text or bytes}; None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit_files(checkout, files, message="Edit"):
    write_files(checkout, files)
    git(checkout, "add", "-A")
    git(checkout, "commit", "-q", "--allow-empty", "-m", message)
    return git(checkout, "rev-parse", "HEAD")


class Repo:
    """A user's repository. `files={}` makes an empty one; `bare=False` a checkout of `branch`."""

    def __init__(self, path, files=None, *, branch="main", bare=True):
        self.path, self.branch, self.bare = Path(path), branch, bare
        self.url = str(self.path)
        self.path.mkdir(parents=True)
        git(self.path, "init", "-q", "--template=", "-b", branch, *(["--bare"] if bare else []))
        files = {"README.md": "# Shop\n"} if files is None else files
        if files:
            self.commit(files, "Start")

    def git(self, *args):
        return git(self.path, *args)

    def commit(self, files, message="Edit", branch=None):
        """What a colleague does meanwhile. Returns the commit."""
        if not self.bare:
            return commit_files(self.path, files, message)
        branch = branch or self.branch
        with tempfile.TemporaryDirectory() as clone:
            git(clone, "clone", "-q", self.path, ".")
            if branch in self.branches():
                git(clone, "checkout", "-q", branch)
            commit = commit_files(clone, files, message)
            git(clone, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()

    def run_branch(self, name="result"):
        """The one branch `clawflow/<run>/<name>`."""
        found = [b for b in self.branches() if b.startswith("clawflow/") and b.split("/", 2)[2] == name]
        assert len(found) == 1, f"no single {name} among {self.branches()}"
        return found[0]

    def head(self, ref=None):
        return self.git("rev-parse", ref or self.branch)

    def files(self, ref=None):
        return self.git("ls-tree", "-r", "-z", "--name-only", ref or self.branch).split("\0")[:-1]

    def read(self, path, ref=None):
        """A file's text, without the surrounding white space."""
        return self.git("show", f"{ref or self.branch}:{path}")

    def subjects(self, ref=None):
        return self.git("log", "--format=%s", ref or self.branch).splitlines()

    def contains(self, commit, ref=None):
        return commit in self.git("rev-list", ref or self.branch).split()

    def hook(self, name, script):
        folder = self.path / ("hooks" if self.bare else ".git/hooks")
        write_files(folder, {name: f"#!/bin/sh\n{script}\n"})
        (folder / name).chmod(0o755)

    def protect(self, branch=None):
        """Refuse pushes to a branch, as a forge does."""
        ref = f"refs/heads/{branch or self.branch}"
        self.hook("update", f'[ "$1" != {ref} ] || {{ echo "Protected branch update failed" >&2; exit 1; }}')


class _GitHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.serve()

    def do_POST(self):
        self.serve()

    def serve(self):
        server, body = self.server, self.read_body()
        expected = base64.b64encode(f"{server.username}:{server.password}".encode()).decode()
        if server.away:
            return self.answer(503)
        if server.password and self.headers["Authorization"] != f"Basic {expected}":
            return self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = self.path.partition("?")
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": str(server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": server.username,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200").split()[0]), headers, content)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, status, headers=None, content=b""):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


class GitServer(BackgroundServer):
    """Serves the repositories under `root` inside a `with` block. Set `away` to answer 503.

    `tls` is (certificate file, key file).
    """

    handler = _GitHandler

    def __init__(self, root, *, username="git", password="s3cret-t0ken", host="127.0.0.1", port=0, tls=None):
        super().__init__((host, port), self.handler)
        self.root, self.username, self.password, self.away = Path(root), username, password, False
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def url_of(self, repo):
        return f"{self.url}/{repo.path.relative_to(self.root)}"


@pytest.fixture
def repo(tmp_path):
    """A bare repository with a README.md on `main`."""
    return Repo(tmp_path / "remotes" / "acme" / "shop.git")


@pytest.fixture
def git_server(tmp_path):
    """Serves `repo` at `git_server.url_of(repo)` to `git_server.username` and `.password`."""
    with GitServer(tmp_path / "remotes") as server:
        yield server
