"""Deleting a Run loses no commit, whatever passing fault its last push meets."""

import contextlib
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from tests.support.control_plane import eventually
from tests.support.flows import script, secret
from tests.support.operator import task


class Doomed:
    """A Run with a finished task whose commit is only on its volume, and a second task under way."""

    def __init__(self, operator, marks, repo, git_server):
        self._kubectl, self._repo, self._server = operator.kubectl, repo, git_server
        self._kubectl.apply(secret("git", username=git_server.username, password=git_server.password))
        steps = [marks.held("gate"), script("write", "echo kept >kept", commit="Keep"), marks.held("long")]
        remote = {"url": git_server.url_of(repo), "secretRef": {"name": "git"}}
        self.name = operator.submit({"repo": remote, "steps": steps})
        marks.wait("gate")
        git_server.away = True
        marks.let_go("gate")
        marks.wait("long")
        run = operator.wait(self.name, progress="2/3")
        self._commit = task(run, "write")["commit"]
        self.folder = Path(run["status"]["runner"]["directory"])
        self.revision = run["status"]["flowRevision"]
        self.runner = psutil.Process(operator.runner_pid(run))

    def delete(self, *flags):
        self._kubectl("delete", "crun", self.name, "--wait=false", *flags)

    def outlast_the_first_try(self):
        eventually(lambda: not self.runner.is_running() or not self._has_a_task())
        time.sleep(2)

    def is_pushed(self):
        return self._commit in self._repo.git("rev-list", "--all").split()

    def check(self):
        self._server.away = False
        eventually(lambda: not self._kubectl.get("crun", self.name), 90)
        assert self.is_pushed()
        assert not self.folder.exists()

    def _has_a_task(self):
        found = (it.info for it in psutil.process_iter(["ppid", "cmdline"]))
        return any(it["ppid"] == self.runner.pid and "long.go" in str(it["cmdline"]) for it in found)


@pytest.fixture
def doomed(operator, marks, repo, git_server):
    return Doomed(operator, marks, repo, git_server)


@pytest.mark.parametrize("asked_by", ["the operator", "the kubelet"])
def test_a_last_push_outlasts_a_disk_that_takes_no_writes(doomed, operator, git_server, asked_by):
    limits = doomed.runner.rlimit(psutil.RLIMIT_FSIZE)
    doomed.runner.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    git_server.away = False
    if asked_by == "the kubelet":
        operator.kill()
        doomed.runner.terminate()
    doomed.delete()
    doomed.outlast_the_first_try()
    with contextlib.suppress(psutil.NoSuchProcess):
        doomed.runner.rlimit(psutil.RLIMIT_FSIZE, limits)
    if asked_by == "the kubelet":
        eventually(doomed.is_pushed)
        operator.start()
    doomed.check()


def test_a_last_push_outlasts_a_remote_that_refuses_it_for_a_while(doomed, repo, tmp_path):
    repo.hook("pre-receive", f"echo >>{tmp_path}/tries; [ $(wc -l <{tmp_path}/tries) -gt 4 ]")
    doomed.delete()
    doomed.check()


def test_a_runner_that_is_killed_during_its_last_push_is_replaced(doomed):
    doomed.delete()
    doomed.outlast_the_first_try()
    doomed.runner.kill()
    doomed.check()


def test_a_runner_that_hangs_is_replaced_for_the_last_push(doomed):
    os.kill(doomed.runner.pid, signal.SIGSTOP)
    doomed.delete()
    doomed.check()


@pytest.mark.parametrize("journal", ["", "damaged\n"])
def test_work_is_pushed_even_from_a_volume_whose_journal_is_unusable(doomed, operator, journal):
    operator.kill()
    doomed.runner.kill()
    (doomed.folder / "journal.jsonl").write_text(journal)
    doomed.delete()
    operator.start()
    doomed.check()


def test_a_new_operator_asks_for_the_last_push_after_the_pinned_flow_has_gone(doomed, operator, kubectl):
    operator.kill()
    doomed.delete("--cascade=foreground")  # as Argo CD prunes
    kubectl("delete", "controllerrevision", doomed.revision, "--ignore-not-found")
    operator.start()
    doomed.outlast_the_first_try()
    doomed.check()
