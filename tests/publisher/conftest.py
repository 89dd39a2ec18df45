import pytest

from clawflow.api.repo import Repo
from clawflow.publisher.mirror import Mirror
from tests.support.repos import commit_files, git, write_files


class Bench:
    """A publisher's mirror of a remote, and a clone in which a test makes the Run's commits."""

    prefix = "clawflow/run-1/"

    def __init__(self, root, remote, url=None, token=None, **settings):
        write_files(root / "secrets" / "git", {"token": token} if token else {})
        secret = {"name": "git"} if token else None
        self.spec = Repo(url=url or remote.url, branch=remote.branch, secret_ref=secret, **settings)
        self.mirror = Mirror(self.spec, root / "secrets", root / "mirror.git", "repo")
        self.clone = root / "clone"
        git(root, "clone", "-q", remote.path, self.clone)

    def git(self, *args):
        return git(self.clone, *args)

    def commit(self, files, on=None, committer="clawflow@clawflow.invalid"):
        """A commit that the mirror has and the remote does not."""
        if on:
            self.git("fetch", "-q")
            self.git("checkout", "-q", "--detach", on)
        commit_files(self.clone, files)
        git(
            self.clone, "commit", "-q", "--amend", "--allow-empty", "--no-edit", GIT_COMMITTER_EMAIL=committer
        )
        return self.hand_over()

    def hand_over(self):
        self.git("push", "-qf", self.mirror.git.directory, "HEAD:refs/test/received")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def benches(tmp_path_factory):
    async def make(remote, **options):
        bench = Bench(tmp_path_factory.mktemp("bench"), remote, **options)
        await bench.mirror.prepare()
        return bench

    return make


@pytest.fixture
async def bench(benches, repo):
    return await benches(repo)
