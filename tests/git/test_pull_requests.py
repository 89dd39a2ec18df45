"""Delivery by pull request, against a scripted GitHub and GitLab."""

import asyncio

import pytest

from clawflow.api.repo import PullRequest
from clawflow.publisher.address import Address
from clawflow.publisher.forges import locate, project_of


@pytest.fixture(params=["github", "gitlab"])
def proposing(request, rigs, repo, forge):
    def make(**settings):
        settings = {"forge": request.param, **settings}
        return rigs(forge.url_of(repo), secret={"token": forge.password + "\n"}, pull_request=settings)

    return make


async def test_a_pull_request_is_opened_and_updated_after_feedback(proposing, forge, repo):
    rig = proposing(labels=["bot", "fix"], draft=True)
    first = await rig.publish(await rig.result({"a": "1"}), "pullRequest", title="Fix\nit", body="Why")
    (pull,) = forge.pulls
    assert (first.reason, first.pull_request.url, first.pull_request.number) == (None, pull["url"], 1)
    expected = {"title": "Fix it", "body": "Why", "draft": True, "labels": ["bot", "fix"], "base": "main"}
    assert expected.items() <= pull.items()

    pull.update(draft=False, labels=["bot", "fix", "urgent"])
    repo.commit({"by-reviewer": "1"}, branch=pull["head"])
    second = await rig.publish(
        await rig.result({"a": "2"}), "pullRequest", title="Fix it", body="Now with tests"
    )
    assert second.pull_request == first.pull_request and forge.pulls == [pull]
    assert (pull["body"], pull["draft"], len(pull["labels"])) == ("Now with tests", False, 3)
    assert (repo.read("a", pull["head"]), repo.read("by-reviewer", pull["head"])) == ("2", "1")
    assert repo.files() == ["README.md"]


async def test_a_crash_after_any_call_leaves_exactly_one_labelled_pull_request(proposing, forge):
    loop = asyncio.get_running_loop()
    for crash_after in (1, 2, 3):
        rig = proposing(labels=["bot"])
        commit = await rig.result({"a": "1"})
        forge.calls.clear()
        order = asyncio.ensure_future(rig.publish(commit, "pullRequest"))
        forge.after_call = lambda n, order=order, at=crash_after: (
            n == at and loop.call_soon_threadsafe(order.cancel)
        )
        await asyncio.wait([order])
        await rig.restart()
        assert (await rig.publish(commit, "pullRequest")).pull_request.number == crash_after
    assert [pull["labels"] for pull in forge.pulls] == [["bot"]] * 3


async def test_a_closed_pull_request_is_not_opened_again_unless_there_is_new_work(proposing, forge):
    rig = proposing()
    commit = await rig.result({"a": "1"})
    await rig.publish(commit, "pullRequest")
    forge.pulls[0]["open"] = False
    assert (await rig.publish(commit, "pullRequest")).pull_request.number == 1
    assert (await rig.publish(await rig.result({"a": "2"}), "pullRequest")).pull_request.number == 2


async def test_runs_on_a_fixed_branch_replace_each_others_work_but_never_a_persons(proposing, forge, repo):
    async def run(files):
        rig = proposing(branch="deps")
        return await rig.publish(await rig.result(files), "pullRequest")

    answers = await asyncio.gather(run({"lock": "1"}), run({"lock": "2"}))
    assert [answer.reason for answer in answers] == [None, None], answers
    await run({"lock": "3"})
    assert repo.read("lock", "deps") == "3"
    person = repo.commit({"note": "1"}, branch="deps")
    assert (await run({"other": "1"})).reason is None
    assert "conflicts with deps in lock" in (await run({"lock": "4"})).message
    assert repo.contains(person, "deps") and len(forge.pulls) == 1


@pytest.mark.parametrize("filters", [True, False])
async def test_nobody_elses_pull_request_is_taken_for_ours(proposing, forge, repo, filters):
    forge.filters, forge.page_size = filters, 2
    rig = proposing(branch="deps")
    for branch in ("deps", "release"):
        repo.git("branch", branch)

    def open_others(number):
        repo.git("branch", f"feature-{number}")
        forge.open("acme/shop", f"feature-{number}", "main")
        forge.open("acme/shop", "deps", "release")
        forge.open("acme/shop", "deps", "main", fork=("kept", "deleted")[number % 2])

    numbers = set()
    for number in range(3):
        open_others(number)
        published = await rig.publish(await rig.result({"a": str(number)}), "pullRequest", title="Ours")
        numbers.add(published.pull_request.number)
    assert numbers == {pull["number"] for pull in forge.pulls if pull["title"] != "A person's"} == {4}


@pytest.mark.parametrize("proposing", ["gitlab"], indirect=True)
async def test_gitlab_is_given_time_to_see_the_branch(proposing, forge, monkeypatch):
    rig = proposing()
    commit = await rig.result({"a": "1"})
    forge.lag = 3
    with monkeypatch.context() as hurried:
        hurried.setattr("clawflow.publisher.forges.BRANCH_PATIENCE", 0)
        assert (await rig.publish(commit, "pullRequest")).reason == "RepoUnreachable"
    assert (await rig.publish(commit, "pullRequest")).pull_request.number == 1


@pytest.mark.parametrize("branch", ["main", "x:refs/heads/main"])
async def test_a_fixed_branch_can_never_be_the_target(proposing, forge, repo, branch):
    rig = proposing(branch=branch)
    published = await rig.publish(await rig.result({"a": "1"}), "pullRequest")
    assert published.message.startswith("repo.pullRequest.branch: ")
    assert (repo.files(), forge.pulls) == (["README.md"], [])


async def test_a_refusal_names_the_call_and_where_the_work_is(proposing, forge):
    rig = proposing(apiBase=f"{forge.url}/api/wrong")
    published = await rig.publish(await rig.result({"a": "1"}), "pullRequest")
    assert published.reason == "PullRequestFailed" and "/api/wrong/" in published.message
    assert "answered 404" in published.message and "clawflow/run-1/result" in published.message


@pytest.mark.parametrize("proposing", ["gitlab"], indirect=True)
async def test_an_agents_report_cannot_give_gitlab_commands(proposing, forge):
    rig = proposing()
    await rig.publish(await rig.result({"a": "1"}), "pullRequest", body="/merge\n/ap\rprove now\n/etc/hosts")
    assert forge.pulls[0]["body"] == "\\/merge\n\\/approve now\n/etc/hosts"


@pytest.mark.parametrize(
    ("url", "forge_name", "api", "project"),
    [
        ("https://github.com/acme/shop.git", "github", "https://api.github.com", "acme/shop"),
        ("git@github.com:acme/shop", "github", "https://api.github.com", "acme/shop"),
        ("https://me@github.corp:8443/acme/shop/", "github", "https://github.corp:8443/api/v3", "acme/shop"),
        ("ssh://git@gitlab.com:2222/a/b/shop.git", "gitlab", "https://gitlab.com/api/v4", "a/b/shop"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github", "https://api.github.com", "acme/shop"),
        ("ssh://git@altssh.gitlab.com:443/a/shop.git", "gitlab", "https://gitlab.com/api/v4", "a/shop"),
        ("https://acme.ghe.com/web/shop.git", "github", "https://api.acme.ghe.com", "web/shop"),
    ],
)
def test_the_forge_is_told_from_the_address(url, forge_name, api, project):
    address = Address.parse(url)
    assert (*locate(address, PullRequest()), project_of(address, forge_name, api)) == (
        forge_name,
        api,
        project,
    )


@pytest.mark.parametrize("url", ["https://example.com/code/code/shop.git", "git@example.com:code/shop.git"])
def test_the_path_that_gitlab_is_served_below_is_no_part_of_a_projects_name(url):
    assert project_of(Address.parse(url), "gitlab", "https://example.com/code/api/v4/") == "code/shop"


async def test_a_forge_that_is_down_is_unreachable_so_that_the_operator_tries_again(proposing, forge):
    rig = proposing()
    commit = await rig.result({"a": "1"})
    forge.mishaps.append((502, {"message": "Bad Gateway"}))
    assert (await rig.publish(commit, "pullRequest")).reason == "RepoUnreachable"
    assert (await rig.publish(commit, "pullRequest")).pull_request.number == 1


@pytest.mark.parametrize(
    ("proposing", "limit"),
    [
        ("gitlab", (429, "Retry later", {"Retry-After": "600"})),
        ("github", (403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "9999999999"})),
        ("github", (403, {"message": "You have exceeded a secondary rate limit."})),
    ],
    indirect=["proposing"],
)
async def test_a_forge_gets_no_call_while_its_rate_limit_holds(proposing, limit, forge):
    rig = proposing()
    commit = await rig.result({"a": "1"})
    forge.after_call = lambda _: forge.mishaps.append(limit)
    for _ in range(2):
        assert (await rig.publish(commit, "pullRequest")).reason == "RepoUnreachable"
    assert [method for method, _ in forge.calls] == ["GET", "POST"]


@pytest.mark.parametrize("proposing", ["github"], indirect=True)
async def test_once_a_rate_limit_is_over_the_pull_request_is_opened(proposing, forge, monkeypatch):
    monkeypatch.setattr("clawflow.publisher.local.PUBLISH_PATIENCE", 60)
    rig = proposing()
    forge.mishaps.append((403, {}, {"Retry-After": "1"}))
    assert (await rig.publish(await rig.result({"a": "1"}), "pullRequest")).pull_request.number == 1


async def test_a_repository_that_was_transferred_gets_one_pull_request_under_its_new_name(
    proposing, forge, repo
):
    old = Address.parse(forge.url_of(repo)).project
    (forge.root / "heirs").mkdir()
    (forge.root / "heirs" / "store.git").symlink_to(forge.root / f"{old}.git")
    forge.moved[old] = "heirs/store"
    rig = proposing()
    for text in ("1", "2"):
        assert (await rig.publish(await rig.result({"a": text}), "pullRequest", body=text)).reason is None
    assert [(pull["project"], pull["body"]) for pull in forge.pulls] == [("heirs/store", "2")]


async def test_an_authority_that_is_no_certificate_is_named(rigs, repo, forge):
    secret = {"token": forge.password, "ca.crt": "not a certificate"}
    rig = rigs(forge.url_of(repo), secret=secret, pull_request={"forge": "github"})
    published = await rig.publish(await rig.result({"a": "1"}), "pullRequest")
    assert published.reason == "PullRequestFailed" and "`ca.crt`" in published.message
