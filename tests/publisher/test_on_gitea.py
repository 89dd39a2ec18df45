"""Pull requests, the probe and clean-up on a real Gitea, through the part of its API that is GitHub's."""

import uuid
from types import SimpleNamespace

import httpx
import pytest

from clawflow.publisher import cleanup, forges, landing, preflight
from clawflow.publisher.exchange import PublisherError
from tests.support.control_plane import eventually


@pytest.fixture
def hosted(gitea, benches):
    async def make(url, token=gitea.token):
        remote = SimpleNamespace(path=gitea.signed_in(url), branch="main")
        settings = {"forge": "github", "apiBase": f"{gitea.url}/api/v1"}
        return await benches(remote, url=url, token=token, merge="pullRequest", pull_request=settings)

    return make


async def propose(bench, branch, commit, title):
    await landing.offer(bench.mirror, branch, commit)
    proposal = forges.Proposal(branch, "main", commit, title, "")
    return await forges.propose(
        bench.mirror.address, bench.mirror.credentials, bench.spec.pull_request, proposal
    )


async def test_only_our_own_pull_request_is_updated_on_whatever_page_it_is(gitea, hosted, monkeypatch):
    monkeypatch.setattr(forges, "PAGE_SIZE", 2)
    url = gitea.create(auto_init=True, default_branch="main")
    bench, pulls = await hosted(url), f"/repos/{gitea.project(url)}/pulls"

    def open_another(branch):
        bench.git("push", "-q", "origin", f"{bench.commit({branch: '1'})}:refs/heads/{branch}")
        gitea.api("POST", pulls, {"head": branch, "base": "main", "title": "A person's"})

    open_another("one")
    first = await propose(bench, f"{bench.prefix}result", bench.commit({"a": "1"}), "Ours")
    for branch in ("two", "three"):
        open_another(branch)
    second = await propose(bench, f"{bench.prefix}result", bench.commit({"a": "2"}), "Ours again")
    assert first.number == second.number == 2
    assert [pull["title"] for pull in gitea.api("GET", pulls)] == ["A person's"] * 2 + [
        "Ours again",
        "A person's",
    ]


async def test_a_result_stays_until_its_pull_request_is_squashed(gitea, hosted, cli):
    url = gitea.create(auto_init=True, default_branch="main")
    bench, prefix = await hosted(url), "clawflow/fix-0123abcd/"
    branches = {"agents/a": bench.commit({"a": "1"}), "result": bench.commit({"a": "2"})}
    await bench.mirror.overwrite({f"{prefix}agents/a": branches["agents/a"]})
    await propose(bench, f"{prefix}result", branches["result"], "Ours")
    assert await cleanup.tidy(bench.mirror, prefix, branches, bench.spec) == ["agents/a"]
    prune = ("prune", gitea.signed_in(url), "--yes")
    assert "a pull request may be open" in cli(*prune)
    assert "its pull request is open" in cli(*prune, "--forge=github", f"--api-base={gitea.url}/api/v1")

    pull = f"/repos/{gitea.project(url)}/pulls/1"
    eventually(lambda: gitea.api("GET", pull)["mergeable"])
    gitea.api("POST", f"{pull}/merge", {"Do": "squash"})
    assert await cleanup.tidy(bench.mirror, prefix, branches, bench.spec) == ["result"]


async def test_the_probe_meets_a_read_only_token_and_a_rule_on_signatures(gitea, hosted):
    async def probe(url, **options):
        bench = await hosted(url, **options)
        await preflight.probe(bench.mirror, bench.prefix, bench.spec)
        return list(await bench.mirror.heads())

    url = gitea.create(auto_init=True, default_branch="main")
    assert await probe(url) == ["main"]
    scopes = {"name": uuid.uuid4().hex, "scopes": ["read:repository"]}
    tokens = f"{gitea.url}/api/v1/users/{gitea.username}/tokens"
    reader = httpx.post(tokens, json=scopes, auth=(gitea.username, gitea.token), trust_env=False).json()[
        "sha1"
    ]
    with pytest.raises(PublisherError, match="403"):
        await probe(url, token=reader)
    rule = {"rule_name": "clawflow/**", "enable_push": True, "require_signed_commits": True}
    gitea.api("POST", f"/repos/{gitea.project(url)}/branch_protections", rule)
    with pytest.raises(PublisherError, match="unverified commit"):
        await probe(url)


async def test_an_empty_repository_stays_empty(gitea, hosted):
    url = gitea.create(default_branch="main")
    bench = await hosted(url)
    with pytest.raises(PublisherError, match="a pull request needs the branch main"):
        await preflight.probe(bench.mirror, bench.prefix, bench.spec)
    await preflight.probe(bench.mirror, bench.prefix, bench.spec.model_copy(update={"merge": "auto"}))
    assert gitea.api("GET", f"/repos/{gitea.project(url)}")["empty"]
