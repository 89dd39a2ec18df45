"""Which of a finished Run's branches are deleted."""

import pytest

from clawflow.publisher import cleanup

PREFIX = "clawflow/run-1/"


def push_a_run(bench, repo):
    """Two agents' work is in the result, and a failed task's is found nowhere else."""
    branches = {"failed/x": bench.commit({"x": "1"})}
    branches["agents/a"] = bench.commit({"a": "1"}, on=repo.head())
    branches["agents/b"] = branches["result"] = bench.commit({"b": "1"})
    bench.git("push", "-q", "origin", *(f"{it}:refs/heads/{PREFIX}{name}" for name, it in branches.items()))
    return branches


async def left_after_tidying(bench, repo, branches):
    before = repo.branches()
    deleted = await cleanup.tidy(bench.mirror, PREFIX, branches, bench.spec)
    assert sorted(PREFIX + name for name in deleted) == [it for it in before if it not in repo.branches()]
    return [name.removeprefix(PREFIX) for name in repo.branches() if name != "main"]


async def test_an_unmerged_result_and_work_found_nowhere_else_stay(bench, repo):
    assert await left_after_tidying(bench, repo, push_a_run(bench, repo)) == ["failed/x", "result"]


@pytest.mark.parametrize("how", ["merge", "squash"])
async def test_a_result_that_landed_goes_too_even_if_the_publisher_lost_its_folder(benches, repo, how):
    branches = push_a_run(await benches(repo), repo)
    if how == "merge":
        repo.git("update-ref", "refs/heads/main", branches["result"])
    else:
        repo.commit({"a": "1", "b": "1"})
    repo.commit({"later": "1"})
    assert await left_after_tidying(await benches(repo), repo, branches) == ["failed/x"]


async def test_a_branch_that_a_person_moved_stays_whatever_the_runner_says(bench, repo):
    branches = push_a_run(bench, repo)
    repo.git("update-ref", "refs/heads/main", branches["result"])
    repo.commit({"note": "1"}, branch=f"{PREFIX}agents/a")
    branches["result"] = repo.commit({"note": "2"}, branch=f"{PREFIX}result")
    branches |= {"../../main": repo.head(), "gone": "--all"}
    assert await left_after_tidying(bench, repo, branches) == ["agents/a", "failed/x", "result"]


async def test_commits_that_undo_each_other_have_not_landed(bench, repo):
    bench.commit({"a": "1"})
    undone = bench.commit({"a": None})
    bench.git("push", "-q", "origin", f"HEAD:refs/heads/{PREFIX}agents/a")
    assert await left_after_tidying(bench, repo, {"agents/a": undone}) == ["agents/a"]


async def test_a_branch_that_moves_after_it_was_judged_stays(bench, repo):
    branches = {PREFIX + name: commit for name, commit in push_a_run(bench, repo).items()}
    repo.commit({"note": "1"}, branch=f"{PREFIX}result")
    assert len(await cleanup.delete(bench.mirror, branches)) == 3
    assert repo.branches() == [f"{PREFIX}result", "main"]


async def test_a_remote_that_refuses_deletions_fails_nothing(bench, repo):
    branches = push_a_run(bench, repo)
    repo.git("config", "receive.denyDeletes", "true")
    assert await left_after_tidying(bench, repo, branches) == sorted(branches)


async def test_a_probe_that_was_left_behind_goes(bench, repo):
    repo.git("branch", f"{PREFIX}preflight")
    assert await left_after_tidying(bench, repo, {}) == []


@pytest.mark.parametrize("kind", ["github", "gitlab"])
async def test_the_head_of_an_open_pull_request_stays(benches, repo, forge, kind):
    bench = await benches(repo, url=forge.url_of(repo), token=forge.password, pull_request={"forge": kind})
    branches = push_a_run(bench, repo)
    repo.commit({"a": "1", "b": "1"})
    forge.page_size = 1
    forge.open("acme/shop", f"{PREFIX}agents/a", "main")
    forge.open("acme/shop", f"{PREFIX}agents/b", "main")["open"] = False
    forge.open("acme/shop", f"{PREFIX}result", "main")
    assert await left_after_tidying(bench, repo, branches) == ["agents/a", "failed/x", "result"]
