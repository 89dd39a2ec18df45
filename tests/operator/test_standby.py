"""A local standby has a folder of its own, and never begins a Run that the leader has begun."""

import json
from pathlib import Path

import pytest

from tests.support.control_plane import Kubectl


@pytest.fixture
def kubectl(control_plane):
    return Kubectl(control_plane.kubeconfig).in_new_namespace()


def lose_the_leader(leader, marks, **runner):
    """It dies after beginning a Run, and before status says so. Returns the Run's name."""
    name = leader.submit({"steps": [marks.held("once")]})
    marks.wait("once")
    leader.wait(name, phase="Running")
    leader.kill()
    patch = {"status": {"phase": "Pending", "startedAt": None, "tasks": None, "runner": runner}}
    leader.kubectl("patch", "crun", name, "--subresource=status", "--type=merge", "-p", json.dumps(patch))
    leader.kubectl("delete", "lease", "clawflow-operator")
    return name


def test_a_standby_takes_a_run_over_in_the_leaders_folder(start_operator, kubectl, marks):
    leader = start_operator()
    name = lose_the_leader(leader, marks)
    standby = start_operator()
    standby.wait(name, phase="Running")
    marks.let_go("once")
    status = standby.released(name)["status"]
    assert (status["phase"], marks.read()) == ("Succeeded", ["once"])
    folder = Path(status["runner"]["directory"])
    assert folder.is_relative_to(leader.directory)
    kubectl("delete", "crun", name)
    assert not folder.exists()


def test_a_standby_on_another_machine_fails_the_run_and_does_not_repeat_it(start_operator, marks, tmp_path):
    name = lose_the_leader(start_operator(), marks, node="elsewhere", directory=str(tmp_path / "absent"))
    status = start_operator().finished(name)["status"]
    assert (status["reason"], marks.read()) == ("VolumeLost", ["once"])
    assert "is on elsewhere" in status["message"]
