"""`clawflow run` processes take turns to merge into one target."""

import subprocess

import pytest

from tests.support.control_plane import eventually
from tests.support.flows import CLAWFLOW, script


@pytest.mark.parametrize("holder_is", ["slow", "killed", "stuck"])
def test_a_second_run_waits_for_the_first_and_says_so(flows, repo, tmp_path, monkeypatch, holder_is):
    def flow(name):
        steps = [script("write", f"touch {name}", commit="Add a file")]
        return {"repo": {"url": repo.url, "merge": "auto"}, "steps": steps}

    begun, go = tmp_path / "begun", tmp_path / "go"
    hold = f"touch {begun}; until [ -e {go} ]; do sleep 0.1; done"
    repo.hook("update", f'[ "$1" != refs/heads/main ] || [ -e {begun} ] || {{ {hold}; }}')
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("CLAWFLOW_MERGE_LOCK_SECONDS", "0.5" if holder_is == "stuck" else "3600")
    first = flows.start(flow("first"))
    eventually(begun.exists)
    told = f"queued: Run {first.name} is merging into main"
    try:
        with subprocess.Popen(
            [*CLAWFLOW, "run", flows.write(flow("second"))], stdout=subprocess.PIPE, text=True
        ) as second:
            assert any(told in line for line in second.stdout)
            if holder_is == "slow":
                assert repo.files() == ["README.md"]
                go.touch()
            elif holder_is == "killed":
                first.process.kill()
            second.communicate()
        assert second.returncode == 0 and "second" in repo.files()
    finally:
        go.touch()
    if holder_is != "killed":
        first.wait().succeeded()
        assert repo.files() == ["README.md", "first", "second"]
    assert list((tmp_path / "state/clawflow/locks").iterdir()) == []
