"""`clawflow prune`."""

import re

import pytest

from tests.support.flows import script
from tests.support.repos import git

RUN = "clawflow/fix-0123abcd"
WRITE = [script("write", "echo new >new.txt", commit="Add a file")]
LOST = "WORK FOUND NOWHERE ELSE"


def verdicts(table):
    """Each branch's action and reason."""
    rows = [re.split(r"\s{3,}", line) for line in table.splitlines()[1:]]
    return {row[1]: (row[0], row[-1]) for row in rows}


def test_it_shows_what_would_go_and_why_and_deletes_only_when_told(cli, repo):
    repo.git("update-ref", "refs/heads/main", repo.commit({"a": "1"}, branch="clawflow/a-0123abcd/result"))
    repo.git(
        "branch", "clawflow/b-0123abcd/result", repo.commit({"b": "1"}, branch="clawflow/b-0123abcd/scripts")
    )
    repo.commit({"b": "2"}, branch="clawflow/b-0123abcd/result")
    repo.commit({"b": "2"}, "Squash")
    repo.commit({"b": "3"}, "Change the same line")
    repo.git("branch", "release", repo.commit({"c": "1"}, branch="clawflow/c-0123abcd/result"))
    repo.commit({"d": "1"}, branch=f"{RUN}/failed/edit")
    repo.commit({"notes": "1"}, branch="clawflow/memory")
    before = repo.branches()
    assert verdicts(cli("prune", repo.url, "--dry-run", "--yes")) == {
        "clawflow/a-0123abcd/result": ("delete", "merged into main"),
        "clawflow/b-0123abcd/result": ("delete", "squashed into main"),
        "clawflow/b-0123abcd/scripts": ("delete", "squashed into main"),
        "clawflow/c-0123abcd/result": ("delete", "on a branch that stays"),
        f"{RUN}/failed/edit": ("delete", LOST),
    }
    assert "Add --yes" in cli.refusal("prune", repo.url)
    cli("prune", repo.url, "--yes", "--older-than", "1h")
    assert repo.branches() == before
    cli("prune", repo.url, "--yes", "--merged")
    assert repo.branches() == [f"{RUN}/failed/edit", "clawflow/memory", "main", "release"]
    cli("prune", repo.url, "--yes")
    assert repo.branches() == ["clawflow/memory", "main", "release"]


def test_older_than_goes_by_a_runs_newest_commit(cli, repo):
    old = git(repo.path, "commit-tree", "main^{tree}", "-m", "Old", GIT_COMMITTER_DATE="2020-01-01T00:00:00Z")
    for branch in (f"{RUN}/scripts", "clawflow/old-0123abcd/result"):
        repo.git("branch", branch, old)
    repo.commit({"a": "1"}, branch=f"{RUN}/result")
    cli("prune", repo.url, "--yes", "--older-than", "30d")
    assert repo.branches() == [f"{RUN}/result", f"{RUN}/scripts", "main"]


def test_in_a_checkout_it_prunes_origin_with_the_users_credentials(cli, repo, git_server):
    git(cli.folder, "clone", "-q", repo.path, ".")
    git(cli.folder, "remote", "set-url", "origin", git_server.url_of(repo))
    repo.commit({"a": "1"}, branch=f"{RUN}/result")
    assert "Cannot read" in cli.with_env(GIT_TERMINAL_PROMPT="0").refusal("prune", "--yes")
    git(
        cli.folder,
        "config",
        "credential.helper",
        f"!printf 'username=git\\npassword={git_server.password}\\n' #",
    )
    refs = git(cli.folder, "for-each-ref")
    cli("prune", "--yes")
    assert (repo.branches(), git(cli.folder, "for-each-ref")) == (["main"], refs)


def test_a_password_in_the_address_is_not_shown(cli, repo, git_server):
    repo.commit({"a": "1"}, branch=f"{RUN}/result")
    repo.git("config", "receive.denyDeletes", "true")
    said = cli.refusal(
        "prune", git_server.url_of(repo).replace("//", f"//git:{git_server.password}@"), "--yes"
    )
    assert "deletion prohibited" in said and git_server.password not in said


def test_at_a_terminal_it_asks_and_spares_a_branch_that_moved_meanwhile(cli, repo):
    for name in ("result", "scripts"):
        repo.commit({name: "1"}, branch=f"{RUN}/{name}")
    with cli.terminal() as terminal:
        terminal.type(f"clawflow prune {repo.url}")
        terminal.shows("Delete them?")
        terminal.type("n")
        terminal.shows("Nothing was deleted")
        terminal.type(f"clear; echo again-$?; clawflow prune {repo.url}")
        terminal.shows("again-0")
        terminal.shows("Delete them?")
        repo.commit({"by-a-person": "1"}, branch=f"{RUN}/result")
        terminal.type("y")
        assert "result stays: it has changed since it was listed" in terminal.shows("Deleted 1 branch.")
    assert repo.branches() == [f"{RUN}/result", "main"]


def test_the_branches_of_an_unfinished_local_run_stay(cli, flows, repo):
    waiting = flows.run({"repo": {"url": repo.url}, "steps": WRITE})
    before = repo.branches()
    shown = verdicts(cli("prune", repo.url, "--yes", "--dir", flows.runs))
    assert set(shown.values()) == {("keep", "its Run is unfinished")} and repo.branches() == before
    flows.resume(waiting.name, "--decide", "dismiss").succeeded()
    assert ("delete", LOST) in verdicts(cli("prune", repo.url, "--yes", "--dir", flows.runs)).values()
    assert repo.branches() == ["main"]


def test_the_branches_of_an_unfinished_run_in_any_namespace_stay(cli, shared_operator, kubectl, repo):
    name = shared_operator.submit({"repo": {"url": repo.url}, "steps": WRITE})
    shared_operator.released(name)
    before, elsewhere = repo.branches(), cli.with_env(KUBECONFIG=str(kubectl.kubeconfig))
    elsewhere("prune", repo.url, "--yes")
    shared_operator.kubectl.grant("ada", "list", "runs.clawflow.dev")
    ada = cli.acting_as("ada", shared_operator.kubectl)
    assert "with -n" in ada.refusal("prune", repo.url, "--yes")
    ada("prune", repo.url, "--yes", "-n", shared_operator.kubectl.namespace)
    assert repo.branches() == before
    shared_operator.decide(name, "dismiss")
    shared_operator.finished(name)
    elsewhere("prune", repo.url, "--yes")
    assert repo.branches() == ["main"]


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_the_head_of_an_open_pull_request_stays(cli, repo, forge, kind):
    for number, name in enumerate(("open", "closed"), 1):
        branch = f"clawflow/{name}-0123abcd/result"
        refs = "pull" if kind == "github" else "merge-requests"
        repo.git("update-ref", f"refs/{refs}/{number}/head", repo.commit({name: "1"}, branch=branch))
        forge.open("acme/shop", branch, "main")["open"] = name == "open"
    url = forge.url_of(repo).replace("//", f"//{forge.username}:{forge.password}@")
    unasked = cli.run("prune", url, "--yes")
    assert set(verdicts(unasked.stdout).values()) == {("keep", "a pull request may be open")}
    assert "--forge" in unasked.stderr
    cli("prune", url, "--yes", "--forge", kind)
    assert repo.branches() == ["clawflow/open-0123abcd/result", "main"]


def test_mistakes_are_named(cli, repo):
    assert "Give the repository's URL or path" in cli.refusal("prune")
    assert "Cannot read" in cli.refusal("prune", "nowhere")
    assert "--older-than" in cli.refusal("prune", repo.url, "--older-than", "soon")
    assert "no branch 'trunk'" in cli.refusal("prune", repo.url, "--target", "trunk")
    repo.commit({"a": "1"}, branch=f"{RUN}/result")
    assert "--no-cluster" in cli.refusal("prune", repo.url, "--yes", "--kubeconfig", "missing")
