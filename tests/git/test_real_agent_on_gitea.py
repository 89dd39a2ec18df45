"""The main job from end to end: the real Claude Code, on a private repository of a real Gitea."""

import subprocess

import pytest

from tests.agents.scripted import ALLOW, real, task
from tests.support.flows import script, secret
from tests.support.repos import GIT_ENV, commit_files, git
from tests.support.stores import LFS_ATTRIBUTES, developer_clone, lfs_pointer, record_submodule

# The repository's own test needs the submodule, the content of LFS files, and the tag that setup reads.
SETUP = "git describe --tags --abbrev=0 > version"
CHECK = """\
set -e
test "$(cat version)" = v1.0
test "$(cat vendor/rate.bin)" = 3
. ./total.sh
test "$(total "$(cat price.bin)")" = 60 || { echo The total is wrong; exit 1; }
"""


@pytest.fixture
def shop(gitea, git_lfs, tmp_path):
    """The URL of a repository with a relative submodule, LFS files and a tag, and a colleague's clone."""
    urls, clones = {}, {}
    files = {
        "lib": {"rate.bin": "3"},
        "shop": {"price.bin": "10", "total.sh": "total() { echo $1; }\n", "check.sh": CHECK},
    }
    for name in files:
        urls[name] = gitea.create(name, auto_init=True, default_branch="master")
        clones[name] = developer_clone(gitea.signed_in(urls[name]), tmp_path / name)
        commit_files(clones[name], LFS_ATTRIBUTES | files[name])
        git(clones[name], "tag", "v1.0")
        git(clones[name], "push", "-q", "origin", "master", "v1.0")
    relative, commit = f"../{urls['lib'].rpartition('/')[2]}", git(clones["lib"], "rev-parse", "HEAD")
    record_submodule(gitea.signed_in(urls["shop"]), "vendor", relative, commit)
    git(clones["shop"], "pull", "-q")
    return urls["shop"], clones["shop"]


def test_a_fresh_recursive_clone_is_clean_and_passes_after_the_merge(
    flows, model_server, gitea, shop, tmp_path
):
    url, colleague = shop
    model_server.on("Name the rate", "[[sh:printf 3 > rate.bin]] [[say:Named]]")
    model_server.on("The total is wrong", "[[sh:sed -i 's/$1/$(($1 * 3))/' total.sh && sh check.sh]]")
    model_server.on("Double the price", "[[sh:printf 20 > price.bin && git status --short]]")
    checks = tmp_path / "checks"
    check = f"sh check.sh; code=$?; echo $code >> {checks}; exit $code"
    spec = {
        "repo": {"url": url, "secretRef": {"name": "git"}},
        "setup": SETUP,
        "agents": [real(model_server, "claude")],
        "steps": [
            task("fix", "claude", "Double the price", name="Fix", check=check),
            script("list", "ls *.bin > files.txt", commit="List the files"),
        ],
    }
    file = flows.write(spec, extra=[secret("git", **gitea.secret)])

    run = flows.launch(file, ALLOW).wait()
    assert run.reason == "AwaitingReview", run.message
    assert " M price.bin" in run.log("fix")
    run = flows.resume(run.name, file, ALLOW, "--decide", "feedback", "--comment", "Name the rate")
    assert run.reason == "AwaitingReview", run.message
    commit_files(colleague, {"logo.bin": "A colleague's"})
    git(colleague, "push", "-q")
    checks_before_merge = checks.read_text().split()
    flows.resume(run.name, file, ALLOW, "--decide", "merge").succeeded()

    assert checks_before_merge[0] == "1"
    assert checks.read_text().split() == [*checks_before_merge, "0"], "the merge is checked, once"
    settings = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    git(tmp_path, "lfs", "install", "--skip-repo", **settings)
    git(tmp_path, "clone", "-q", "--recurse-submodules", gitea.signed_in(url), "fresh", **settings)
    fresh = tmp_path / "fresh"
    assert git(fresh, "status", "--porcelain", **settings) == ""
    branches = git(fresh, "branch", "--remotes", "--list", "origin/clawflow/*").split()
    assert [name for name in branches if not name.endswith("/held/list")] == []
    assert git(fresh, "show", "HEAD:price.bin") == lfs_pointer("20").strip()
    assert [(fresh / name).read_text() for name in ("rate.bin", "logo.bin")] == ["3", "A colleague's"]
    assert (fresh / "files.txt").read_text().split() == ["price.bin", "rate.bin"]
    assert not (fresh / "version").exists()
    subprocess.run(f"{SETUP} && sh check.sh", shell=True, cwd=fresh, env=GIT_ENV, check=True)
