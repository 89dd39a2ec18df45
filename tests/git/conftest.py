import itertools

import pytest

from clawflow.api.agent import Remote
from clawflow.api.repo import Repo
from clawflow.api.wire import Publish
from clawflow.publisher import local
from clawflow.publisher.config import PublisherConfig
from clawflow.publisher.local import Publisher
from clawflow.runner.git.workspace import Workspace
from clawflow.runner.steps.deliver import deliver
from tests.support.repos import write_files


class Rig:
    """One Run's publisher and workspace, driven as the runner and the operator would."""

    def __init__(
        self, root, url, secret=None, homes=None, setup=None, branch="main", pull_request=None, secrets=None
    ):
        self.root, self.setup, self.secrets = root, setup, secrets
        self.prefix = f"clawflow/{root.name}/"
        reference = {"name": "git"} if secret else None
        write_files(root / "secrets" / "git", secret or {})
        self.config = PublisherConfig(
            prefix=self.prefix,
            secrets=root / "secrets",
            diff=root / "result.diff",
            masked=[root / "secrets" / "tasks"],
            repo=url and Repo(url=url, branch=branch, secret_ref=reference),
            homes={agent: Remote(url=home) for agent, home in (homes or {}).items()},
            pull_request=pull_request or {},
        )
        self.replace_runner()

    def replace_runner(self):
        self.publisher = Publisher(self.config, self.root / "publisher")
        self.workspace = Workspace(self.root / "run", self.publisher, self.setup, self.secrets)

    async def restart(self):
        """As after `kill -9`: nothing is flushed, and only the folders remain."""
        await self.abandon()
        self.replace_runner()
        await self.workspace.open()

    async def abandon(self):
        for pusher in self.workspace.pushers:
            await pusher.stop()

    async def begin(self, agent, task, after=(), **options):
        worktree = await self.workspace.worktree(agent)
        await worktree.begin(task, after, **options)
        return worktree

    async def task(self, agent, task, files, after=(), **options):
        worktree = await self.begin(agent, task, after, **options)
        write_files(worktree.path, files)
        return await worktree.commit(task)

    async def script(self, task, files, after=(), commit=None):
        async with self.workspace.script(task, after, commit=commit) as place:
            write_files(place.path, files)
        return place

    async def files(self, commit):
        return await self.workspace.git.paths("ls-tree", "-rz", "--name-only", commit)

    async def deliver(self, *commits):
        return await deliver(self.workspace, list(commits))

    async def result(self, files):
        """The commit under review after one task."""
        return (await self.deliver(await self.task("coder", "edit", files))).commit

    async def publish(self, commit, mode="merge", **fields):
        await self.workspace.open()
        order = Publish(id="1", mode=mode, commit=commit, **fields)
        return await self.publisher.publish(order)


@pytest.fixture
async def rigs(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "FETCH_PATIENCE", 0)
    monkeypatch.setattr(local, "PUBLISH_PATIENCE", 0)
    made, numbers = [], itertools.count(1)

    def make(url, **options):
        made.append(Rig(tmp_path / f"run-{next(numbers)}", url, **options))
        return made[-1]

    yield make
    for rig in made:
        await rig.abandon()


@pytest.fixture
def rig(rigs, repo):
    return rigs(repo.url)
