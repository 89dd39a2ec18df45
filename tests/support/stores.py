"""A Run's store and publisher, with workspaces that are checked out and committed in the plainest way."""

import contextlib
import hashlib
import itertools
import os
import shutil
import tempfile

import pytest

from clawflow import toolchain
from clawflow.api.repo import Repo
from clawflow.api.wire import Publish
from clawflow.publisher import local
from clawflow.publisher.client import PublisherClient
from clawflow.publisher.config import PublisherConfig
from clawflow.publisher.server import listening, runner_app
from clawflow.runner.git.store import Store
from tests.support.repos import GIT_ENV, git, write_files

LFS_ATTRIBUTES = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def lfs_pointer(text):
    oid = hashlib.sha256(text.encode()).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text)}\n"


def developer_clone(url, path):
    """A person's clone, with Git LFS set up if the test has asked for `git_lfs`."""
    git(path.parent, "clone", "-q", url, path)
    if shutil.which("git-lfs", path=GIT_ENV["PATH"]):
        git(path, "lfs", "install", "--local")
    return path


def record_submodule(repository, path, url, commit, files=None):
    """Push a commit that has one submodule, without contacting its address."""
    with tempfile.TemporaryDirectory() as clone:
        git(clone, "clone", "-q", repository, ".")
        write_files(
            clone, {".gitmodules": f'[submodule "{path}"]\npath = {path}\nurl = {url}\n', **(files or {})}
        )
        git(clone, "add", ".gitmodules", *(files or {}))
        git(clone, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        git(clone, "commit", "-qm", "Record a submodule")
        git(clone, "push", "-q", "origin", "HEAD")


@pytest.fixture
def git_lfs(monkeypatch):
    """Puts git-lfs on the PATH of Clawflow and of the test's own git commands."""
    monkeypatch.setenv("PATH", os.environ["PATH"])
    toolchain.ensure_on_path("git-lfs")
    monkeypatch.setitem(GIT_ENV, "PATH", os.environ["PATH"])


class StoreRig:
    def __init__(self, root, url, servers, *, secret=None, homes=None, http=False, **fields):
        self.root, self._servers, self._http = root, servers, http
        write_files(root / "secrets" / "git", secret or {})
        self.config = PublisherConfig(
            prefix=f"clawflow/{root.name}/",
            secrets=root / "secrets",
            diff=root / "review" / "result.diff",
            repo=Repo(url=url, secret_ref={"name": "git"} if secret else None, **fields),
            homes=homes or {},
        )

    async def replace_pod(self, *, opened=True):
        """Start a publisher that has lost its cache, and open the store again."""
        shutil.rmtree(self.root / "publisher", ignore_errors=True)
        self.publisher = self.exchange = local.Publisher(self.config, self.root / "publisher")
        if self._http:
            self.root.mkdir(exist_ok=True)
            server = listening(runner_app(self.publisher, self.root), "127.0.0.1", 0)
            port = await self._servers.enter_async_context(server)
            self.exchange = PublisherClient(f"http://127.0.0.1:{port}")
        if opened:
            self.store = await Store.open(self.exchange, self.root / "repo", self.config.repo)

    def git_in(self, path):
        return self.store.git_in(path, path.with_suffix(".index"))

    async def workspace(self, commit=None, name="work"):
        """Check `commit` out, in a new folder or over what is there."""
        path, commit = self.root / name, commit or self.store.base
        path.mkdir(exist_ok=True)
        await self.git_in(path)("read-tree", "--reset", "-u", commit)
        self.store.make_repository(path, "work")
        write_files(path / ".git", {"refs/heads/work": f"{commit}\n"})
        shutil.copy2(path.with_suffix(".index"), path / ".git" / "index")
        await self.store.sync_submodules(path, commit)
        return path

    async def commit(self, path, parent=None):
        git = self.git_in(path)
        await git("add", "-A", "--sparse")
        return await git.commit_tree(await git("write-tree"), [parent or self.store.base], "Work")

    async def result(self, files):
        """Push a result that writes these files."""
        path = await self.workspace()
        write_files(path, files)
        commit = await self.commit(path)
        await self.store.push({"result": commit}, [self.store.fetched] if self.store.fetched else [])
        return commit

    async def merge(self, commit):
        """The target's new tip."""
        published = await self.publisher.publish(Publish(id="1", mode="merge", commit=commit))
        assert published.commit, published.message
        return published.commit

    async def problems(self, path):
        return await self.store.submodule_problems(path, self.git_in(path))


@pytest.fixture
async def stores(tmp_path, monkeypatch):
    """`await stores(url, **fields of repo)` gives a StoreRig. With `http=True` its publisher is behind HTTP."""
    monkeypatch.setattr(local, "FETCH_PATIENCE", 0)
    monkeypatch.setattr(local, "PUBLISH_PATIENCE", 0)
    numbers = itertools.count(1)
    async with contextlib.AsyncExitStack() as servers:

        async def make(url, *, opened=True, **options):
            rig = StoreRig(tmp_path / f"store-{next(numbers)}", url, servers, **options)
            await rig.replace_pod(opened=opened)
            return rig

        yield make
