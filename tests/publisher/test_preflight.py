"""A remote that will refuse a Run's pushes is found out at the start."""

import pytest

from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.preflight import probe
from tests.support.repos import Repo

EACH_COMMIT = """
while read old new ref; do
  [ $new = 0000000000000000000000000000000000000000 ] && continue
  {rule} || {{ echo "against the rules" >&2; exit 1; }}
done
"""


async def run(bench):
    await probe(bench.mirror, bench.prefix, bench.spec)


async def test_a_probe_gives_ci_nothing_to_run_and_leaves_nothing(bench, repo):
    repo.hook("post-receive", "read old new ref; echo $new >> pushed")
    await run(bench)
    pushed, deleted = (repo.path / "pushed").read_text().split()
    assert (repo.files(pushed), deleted, repo.branches()) == ([], "0" * 40, ["main"])
    assert "[skip ci]" in repo.git("log", pushed)


@pytest.mark.parametrize(
    "rule",
    [
        "git log -1 --format=%ce $new | grep -q @example.com",
        "git log -1 --format=%s $new | grep -q ^JIRA-",
        "git cat-file commit $new | grep -q ^gpgsig",
        "echo $ref | grep -q ^refs/heads/feature/",
    ],
)
async def test_a_push_rule_is_reported_in_the_remotes_words(bench, repo, rule):
    repo.hook("pre-receive", EACH_COMMIT.format(rule=rule))
    with pytest.raises(PublisherError, match="against the rules") as refusal:
        await run(bench)
    assert refusal.value.reason == "PushRejected"


@pytest.mark.parametrize("rule", ["git merge-base main $new", "! git log -1 $new | grep -q 'skip ci'"])
async def test_a_rule_that_no_tasks_commit_would_break_stops_nothing(bench, repo, rule):
    repo.hook("pre-receive", EACH_COMMIT.format(rule=rule))
    await run(bench)
    assert repo.branches() == ["main"]


async def test_a_branch_that_could_not_be_deleted_stops_nothing_and_goes_the_next_time(bench, repo):
    repo.git("config", "receive.denyDeletes", "true")
    repo.git("config", "receive.denyNonFastForwards", "true")
    for _ in range(2):
        await run(bench)
    assert repo.branches() == [f"{bench.prefix}preflight", "main"]
    repo.git("config", "receive.denyDeletes", "false")
    await run(bench)
    assert repo.branches() == ["main"]


@pytest.mark.parametrize("files", [None, {}])
async def test_a_read_only_token_is_found_out(benches, git_server, files):
    repo = Repo(git_server.root / "r.git", files)
    repo.git("config", "http.receivepack", "false")
    bench = await benches(repo, url=git_server.url_of(repo), token=git_server.password)
    git_server.username = "x-access-token"
    with pytest.raises(PublisherError, match="403"):
        await run(bench)


async def test_nothing_is_pushed_to_an_empty_repository(benches, tmp_path):
    repo = Repo(tmp_path / "r.git", {})
    await run(await benches(repo))
    assert repo.git("count-objects").startswith("0 objects")


@pytest.mark.parametrize("kind", ["github", "gitlab"])
async def test_for_a_pull_request_the_forge_must_be_found_and_take_the_token(benches, repo, forge, kind):
    async def run_with(**settings):
        url, token = forge.url_of(repo), forge.password
        await run(await benches(repo, url=url, token=token, merge="pullRequest", **settings))

    await run_with(pull_request={"forge": kind})
    with pytest.raises(PublisherError, match=r"repo\.pullRequest\.forge: say whether"):
        await run_with()
    forge.mishaps.append((403, {"message": "Resource not accessible by personal access token"}))
    with pytest.raises(PublisherError, match=r"403.*Resource not accessible"):
        await run_with(pull_request={"forge": kind})
    forge.mishaps.append((429, {}, {"Retry-After": "600"}))
    await run_with(pull_request={"forge": kind})
    assert (forge.pulls, repo.branches()) == ([], ["main"])
