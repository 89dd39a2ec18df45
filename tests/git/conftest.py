import itertools

import pytest

from clawflow.api.agent import Remote
from clawflow.api.repo import Repo
from clawflow.api.status import Delivery
from clawflow.api.wire import Publish
from clawflow.planner.jobs import DeliverTask
from clawflow.publisher import local
from clawflow.publisher.config import PublisherConfig
from clawflow.publisher.local import Publisher
from clawflow.runner.git.place import Visitor
from clawflow.runner.git.workspace import Workspace
from clawflow.runner.steps.deliver import deliver
from tests.support.repos import write_files


class Given:
    """What the planner would tell a job. Every script is upstream of it, but those that are `unrelated`."""

    def __init__(self, commits, undo=(), unrelated=(), dropped=()):
        self._commits, self._undo, self._unrelated, self._dropped = commits, undo, unrelated, dropped

    def commits(self):
        return [commit for commit in self._commits if commit]

    def undo(self):
        return self._undo

    def scripts(self):
        return self

    def __contains__(self, script):
        return script not in (*self._unrelated, *self._dropped)

    def is_dropped(self, script):
        return script in self._dropped


class Rig:
    """One Run's publisher and workspace, driven as the runner and the operator would."""

    def __init__(
        self,
        root,
        url,
        secret=None,
        homes=None,
        setup=None,
        branch="main",
        pull_request=None,
        secrets=None,
        **repo,
    ):
        self.root, self.setup, self.secrets = root, setup, secrets
        self.authors = {}
        self.prefix = f"clawflow/{root.name}/"
        reference = {"name": "git"} if secret else None
        write_files(root / "secrets" / "git", secret or {})
        self.config = PublisherConfig(
            prefix=self.prefix,
            secrets=root / "secrets",
            diff=root / "result.diff",
            masked=[root / "secrets" / "tasks"],
            repo=url
            and Repo(url=url, branch=branch, secret_ref=reference, pull_request=pull_request or {}, **repo),
            homes={agent: Remote(url=home) for agent, home in (homes or {}).items()},
            pull_request=pull_request or {},
        )
        self.replace_runner()

    def replace_runner(self):
        self.publisher = Publisher(self.config, self.root / "publisher")
        self.workspace = Workspace(self.root / "run", self.publisher, self.config.repo, self.secrets)

    async def restart(self):
        """As after `kill -9`: nothing is flushed, and only the folders remain."""
        await self.abandon()
        self.replace_runner()
        await self.workspace.open()

    async def abandon(self):
        for pusher in self.workspace.pushers:
            await pusher.stop()

    @property
    def git(self):
        return self.workspace.shared.store.git

    def visitor(self, task, after=(), **given):
        return Visitor(task, Given(after, **given), self.setup)

    async def begin(self, agent, task, after=(), resolve=None, keep=True, **given):
        worktree = await self.workspace.worktree(agent)
        await worktree.begin(self.visitor(task, after, **given), resolve, keep=keep)
        return worktree

    async def finish(self, worktree, message="Work"):
        head = await worktree.commit(message)
        worktree.finish()
        if worktree.changed:
            self.authors[head] = worktree.path.name
        return head

    async def task(self, agent, task, files, after=(), **options):
        worktree = await self.begin(agent, task, after, **options)
        write_files(worktree.path, files)
        return await self.finish(worktree, task)

    def scripting(self, task, after=(), commit=None, worktree=None, **given):
        return self.workspace.script(self.visitor(task, after, **given), commit=commit, worktree=worktree)

    async def script(self, task, files, after=(), commit=None, **given):
        async with self.scripting(task, after, commit, **given) as place:
            write_files(place.path, files)
        return place

    async def files(self, commit):
        return await self.git.paths("ls-tree", "-rz", "--name-only", commit)

    async def deliver(self, *commits):
        await self.workspace.open()
        history = (await self.git("rev-list", self.workspace.base, *filter(None, commits))).split()
        task = DeliverTask(authors={it: agent for it, agent in self.authors.items() if it in history})
        output = (await deliver(self.workspace, task, Given(commits), None)).output
        self.fault = output.pop("fault")
        return Delivery.model_validate({name: it for name, it in output.items() if name != "tree"})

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
