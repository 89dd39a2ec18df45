"""`clawflow run` removes finished Runs' folders in time, and nothing else."""

import fcntl
import shutil

from tests.support.flows import script, shell_agent

QUICK = {"steps": [script("a", "true")]}
AT_ONCE = ("--retain-for", "0s")


def test_finished_runs_are_removed_once_their_time_is_up(flows):
    read_only = script("a", "mkdir -p ~/cache/deep && chmod -R a-w ~/cache && false")
    talker = {"agents": [shell_agent("ann")], "steps": [{"type": "agent", "prompt": "echo hello"}]}
    earlier = [flows.run(spec) for spec in ({"steps": [read_only]}, talker)]
    assert all(run.folder.exists() for run in earlier)
    last = flows.run(QUICK, args=AT_ONCE).succeeded()
    assert list(flows.runs.iterdir()) == [last.folder]


def test_a_run_with_something_to_lose_is_kept(flows, repo):
    repo.hook("pre-receive", 'while read old new ref; do ! git cat-file -e "$new:work" || exit 1; done')
    unpushed = flows.run({"repo": {"url": repo.url}, "steps": [script("a", "echo a >work", commit="Add")]})
    no_repo = flows.run({"agents": [shell_agent("ann")], "steps": [{"type": "agent", "prompt": "echo a >a"}]})
    retried = flows.run({"steps": [script("a", "false"), {"type": "approval"}]})
    assert flows.resume(retried.name, "--decide", "skip").phase == "Waiting"
    locked = flows.run(QUICK)
    with (locked.folder / "journal.jsonl").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        flows.run(QUICK, args=AT_ONCE)
    assert [run.folder.exists() for run in (unpushed, no_repo, retried, locked)] == [True] * 4


def test_only_a_runs_own_folder_is_removed(flows, tmp_path):
    run = flows.run(QUICK)
    copy = shutil.copytree(run.folder, flows.runs / "a-copy")
    moved = run.folder.rename(tmp_path / run.name)
    run.folder.symlink_to(moved)
    (foreign := flows.runs / "notes").mkdir()
    for name in ("removable", "journal.jsonl"):
        (foreign / name).write_text("Mine.")
    flows.run(QUICK, args=AT_ONCE)
    assert [(it / "journal.jsonl").exists() for it in (copy, moved, foreign)] == [True] * 3
    assert (moved / "logs").is_dir()
