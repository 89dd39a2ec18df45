"""Pushing a Run's branches, joining its result, and landing that on the target."""

import asyncio
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import Git
from clawflow.publisher.merging import independent
from clawflow.runner.attempt import TaskFailure
from clawflow.runner.git.pusher import branch_name
from tests.support.repos import Repo, git, write_files


async def test_the_result_joins_every_task_and_says_whose_work_needs_whose(rig, repo):
    base = repo.head()
    a = await rig.task("a", "one", {"a": "1\n"})
    b = await rig.task("b", "two", {"b": "1\n"}, after=[a])
    c = await rig.task("c", "three", {"c": "1\n"})
    looked = await rig.task("lead", "look", {}, after=[b, c])
    delivery = await rig.deliver(looked)
    assert (delivery.state, delivery.diff_stat) == ("Pushed", "3 files changed, 3 insertions(+)")
    assert [(w.name, w.commits, w.needs) for w in delivery.agents] == [
        ("a", [a], []),
        ("b", [b], ["a"]),
        ("c", [c], []),
    ]
    assert (repo.head(delivery.branch), repo.head(), delivery.base) == (delivery.commit, base, base)
    assert "+++ b/c" in rig.config.diff.read_text()


async def test_delivering_again_gives_the_same_commit_and_after_feedback_a_later_one(rig, repo):
    a, b = await rig.task("a", "one", {"a": "1"}), await rig.task("b", "two", {"b": "1"})
    first = await rig.deliver(a, b)
    await rig.restart()
    assert await rig.deliver(a, b) == first
    second = await rig.deliver(await rig.task("a", "feedback", {"a": "2"}, [a]), b)
    assert repo.contains(a, second.branch) and repo.read("a", second.branch) == "2"


async def test_the_diff_for_reviewers_is_masked(rig):
    write_files(rig.config.masked[0], {"password": "hunter2"})
    await rig.result({"conf": b"caf\xe9 hunter2\n"})
    assert rig.config.diff.read_bytes().endswith(b"+caf\xe9 ***\n")


async def test_the_diff_names_its_commit_and_no_attribute_in_the_work_hides_a_file(rig):
    commit = await rig.result({".gitattributes": "* -diff\n", "code": "plain to see\n"})
    shown = rig.config.diff.read_text()
    assert shown.startswith(f"commit {commit}\n") and "+plain to see" in shown


async def test_the_diff_shows_the_undoing_of_what_the_target_gained_after_the_run_began(rig, repo):
    worktree = await rig.begin("a", "one")
    repo.commit({"fix": "important\n"})
    git(worktree.path, "pull", "-q", repo.url, "main")
    write_files(worktree.path, {"fix": None, "other": "1\n"})
    await rig.deliver(await rig.finish(worktree, "one"))
    assert "-important" in rig.config.diff.read_text()


async def test_work_that_was_undone_is_no_change(rig, repo):
    added = await rig.task("a", "add", {"a": "1"})
    assert (await rig.deliver(await rig.task("a", "undo", {"a": None}, after=[added]))).state == "NoChanges"
    assert (await rig.deliver()).state == "NoChanges"
    assert rig.prefix + "result" not in repo.branches()


async def test_a_conflict_between_tasks_names_the_files_and_keeps_the_branches(rig, repo):
    a, b = await rig.task("a", "one", {"f": "1"}), await rig.task("b", "two", {"f": "2"})
    assert (await rig.deliver(a, b)).state == "Failed"
    assert rig.fault["message"].endswith("conflict in f. They are kept under clawflow/run-1/")
    await rig.workspace.close()
    assert [repo.head(f"{rig.prefix}agents/{name}") for name in "ab"] == [a, b]


async def test_work_is_pushed_in_the_background_once_the_remote_is_back(rigs, repo, git_server, monkeypatch):
    monkeypatch.setattr("clawflow.runner.git.pusher.GATHER_SECONDS", 0.05)
    rig = rigs(git_server.url_of(repo), secret={"username": "git", "password": git_server.password})
    await rig.workspace.open()
    git_server.away = True
    commit = await rig.task("a", "one", {"a": "1"})
    async with asyncio.timeout(60):
        while not rig.workspace.shared.pusher.failure:
            await asyncio.sleep(0.02)
        git_server.away = False
        while rig.prefix + "agents/a" not in repo.branches():
            await asyncio.sleep(0.05)
    assert repo.head(rig.prefix + "agents/a") == commit


async def test_the_last_push_says_why_it_failed_and_the_next_runner_makes_it(rigs, repo, git_server):
    rig = rigs(git_server.url_of(repo), secret={"username": "git", "password": git_server.password})
    write_files((await rig.begin("a", "each[1].cut")).path, {"half": "1"})
    git_server.away = True
    assert f"cannot reach {git_server.url_of(repo)}" in await rig.workspace.close(timeout=2)
    git_server.away = False
    await rig.restart()
    assert await rig.workspace.close() is None
    assert repo.read("half", f"{rig.prefix}failed/{branch_name('each[1].cut')}") == "1"


async def test_a_branch_that_the_remote_refuses_does_not_hold_back_the_result(rig, repo):
    repo.hook("pre-receive", "if grep -q failed/; then echo 'file too large' >&2; exit 1; fi")
    write_files((await rig.begin("a", "bad")).path, {"huge": "1"})
    await rig.workspace.set_aside("bad")
    assert await rig.result({"b": "1"}) == repo.head(rig.prefix + "result")
    assert "file too large" in await rig.workspace.close()


async def test_a_publisher_that_lost_its_folder_goes_on(rig, repo):
    await rig.result({"a": "1"})
    for branch in repo.branches()[:-1]:
        repo.git("branch", "-D", branch)
    shutil.rmtree(rig.root / "publisher")
    await rig.restart()
    commit = await rig.result({"b": "1"})
    shutil.rmtree(rig.root / "publisher")
    await rig.restart()
    assert (await rig.publish(commit)).commit == commit == repo.head()


@pytest.mark.parametrize(
    "name", ["../../main", "", "a:refs/heads/main", "a b", "-f", "x.lock", "a/../b", "a\n"]
)
async def test_a_runner_can_name_no_branch_outside_its_prefix(rig, repo, name):
    await rig.workspace.open()
    with pytest.raises(PublisherError, match="a Run cannot push to"):
        await rig.publisher.push(None, {name: repo.head()})
    assert repo.branches() == ["main"]


async def test_a_runner_cannot_push_to_a_target_that_is_under_its_prefix(rigs, tmp_path):
    repo = Repo(tmp_path / "r.git", branch="clawflow/run-1/result")
    with pytest.raises(TaskFailure, match="a Run cannot push to"):
        await rigs(repo.url, branch=repo.branch).result({"a": "1"})
    assert repo.files() == ["README.md"]


async def test_what_lands_is_the_reviewed_commit_even_if_both_branches_have_moved(rig, repo):
    reviewed = await rig.result({"reviewed": "1"})
    await rig.result({"sneaked": "1"})
    colleague = repo.commit({"colleague": "1"})
    published = await rig.publish(reviewed)
    assert (published.reason, published.commit) == (None, repo.head())
    assert repo.files() == ["README.md", "colleague", "reviewed"]
    assert repo.git("log", "-1", "--format=%P").split() == [colleague, reviewed]
    await rig.restart()
    assert (await rig.publish(reviewed)).commit == published.commit == repo.head()


async def test_some_agents_work_can_land_alone_if_it_is_part_of_the_result(rig, repo):
    a, b, c, stray = [await rig.task(name, name, {name: "1"}) for name in ("a", "b", "c", "stray")]
    reviewed = (await rig.deliver(a, b, c)).commit
    assert "is not part of the reviewed" in (await rig.publish(reviewed, only=[a, stray])).message
    assert repo.files() == ["README.md"]
    await rig.publish(reviewed, only=[a, c])
    assert repo.files() == ["README.md", "a", "c"]


async def test_a_conflict_with_the_target_names_the_files_and_moves_nothing(rig, repo):
    reviewed = await rig.result({"f": "run", "fine": "1"})
    colleague = repo.commit({"f": "colleague"})
    published = await rig.publish(reviewed)
    assert published.reason == "TargetMoved"
    assert published.message == "the result conflicts with main in f. The work is on clawflow/run-1/result"
    assert (repo.head(), repo.head(rig.prefix + "result")) == (colleague, reviewed)


async def test_a_merge_does_not_bring_back_commits_that_were_purged_from_the_target(rig, repo):
    clean = repo.head()
    repo.commit({"leaked-key": "1"})
    reviewed = await rig.result({"a": "1"})
    repo.git("update-ref", "refs/heads/main", clean)
    assert "main was rewritten and no longer has" in (await rig.publish(reviewed)).message
    shutil.rmtree(rig.root / "publisher")
    await rig.restart()
    assert (await rig.publish(reviewed, base=rig.workspace.base)).reason == "PushRejected"
    assert repo.head() == clean


async def test_a_protected_branch_names_the_cause(rig, repo):
    repo.protect()
    published = await rig.publish(await rig.result({"a": "1"}))
    assert published.reason == "PushRejected" and "Protected branch update failed" in published.message
    assert repo.files() == ["README.md"]


@pytest.mark.parametrize("kind", ["bare", "checkout", "empty", "empty checkout"])
async def test_runs_that_merge_at_once_all_land(rigs, tmp_path, kind):
    repo = Repo(tmp_path / "r", {} if "empty" in kind else None, bare="checkout" not in kind)
    runs = {name: rigs(repo.url) for name in "abc"}
    commits = {name: await rig.result({name: "1"}) for name, rig in runs.items()}
    answers = await asyncio.gather(*(runs[name].publish(commit) for name, commit in commits.items()))
    assert [answer.reason for answer in answers] == [None] * 3, answers
    assert set(repo.files()) >= {"a", "b", "c"}
    assert repo.bare or (repo.git("status", "--porcelain") == "" and (repo.path / "c").exists())


async def test_a_users_uncommitted_changes_outlast_a_merge_or_stop_it(rigs, tmp_path):
    repo = Repo(tmp_path / "shop", bare=False)
    write_files(repo.path, {"README.md": "draft", "todo": "mine"})
    rig = rigs(repo.url)
    assert (await rig.publish(await rig.result({"new": "1"}))).reason is None
    assert repo.git("status", "--porcelain").split() == ["M", "README.md", "??", "todo"]
    refused = await rig.publish(await rig.result({"todo": "the agent's"}))
    assert refused.reason == "PushRejected" and "todo" in refused.message
    assert [(repo.path / name).read_text() for name in ("README.md", "todo", "new")] == ["draft", "mine", "1"]


async def test_a_checkout_on_another_branch_stays_on_it(rigs, tmp_path):
    repo = Repo(tmp_path / "shop", bare=False)
    repo.git("checkout", "-qb", "feature")
    rig = rigs(repo.url)
    await rig.publish(await rig.result({"new": "1"}))
    assert "new" in repo.files("main") and not (repo.path / "new").exists()


async def test_a_shallow_clone_works_as_the_repository(rigs, repo, tmp_path):
    repo.commit({"second": "1"})
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{repo.path}", "ci")
    rig = rigs(str(tmp_path / "ci"))
    assert (await rig.publish(await rig.result({"new": "1"}))).reason is None
    assert (tmp_path / "ci/new").exists()


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sets(st.integers(0, 7), max_size=2), min_size=2, max_size=8), st.data())
def test_independent_commits_are_those_that_git_finds(repo, parents, data):
    commits = []
    for number, chosen in enumerate(parents):
        flags = [f"-p{commits[index]}" for index in sorted(chosen) if index < number]
        commits.append(repo.git("commit-tree", "main^{tree}", "-m", number, *flags))
    asked = data.draw(st.lists(st.sampled_from(commits), min_size=2, max_size=6))
    expected = set(repo.git("merge-base", "--independent", *asked).split())
    assert asyncio.run(independent(Git(repo.path), asked)) == [
        c for c in dict.fromkeys(asked) if c in expected
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(max_size=300))
def test_any_task_id_makes_a_valid_branch(task):
    assert (
        git(".", "check-ref-format", "--normalize", f"refs/heads/failed/{branch_name(task)}").count("/") == 3
    )
    assert branch_name(task) != branch_name(task + ".")
