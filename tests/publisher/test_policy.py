"""`repo.limits` and `repo.protect`, on changes and on real histories."""

import pytest

from clawflow.api.repo import Repo
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.policy import Change, enforce, history_violations, violations
from tests.support.repos import Repo as Remote

WORKFLOW = ".github/workflows/ci.yml"
SMALL = Repo(url="x", limits={"fileSize": 100, "newFiles": 2})
FILES = ["a.yml", "b.txt", ".env", "ci/a.yml", "ci/deep/b.yml", "cities/a.yml", "x/ci/c.yml", "st*r", "stir"]


def protected(globs, paths):
    found = violations(Repo(url="x", protect=globs), [Change(path, False, 1) for path in paths])
    return [path for violation in found for path in violation.paths]


async def offenders(bench, tip, *known):
    found = await history_violations(bench.mirror.git, SMALL, [tip], list(known))
    return [violation.paths for violation in found]


def test_a_glob_matches_what_git_matches(tmp_path):
    remote = Remote(tmp_path / "r", dict.fromkeys(FILES, ""), bare=False)
    globs = ["*.yml", "**/*.yml", "ci", "ci/", "./ci", "ci/**", "**/ci/**", "ci/**/b.yml", "*/a.yml", "?env"]
    for glob in [*globs, "[ab].*", "[^a].*", "[!a].*", r"st\*r", "st*r", "**", ".", "CI"]:
        assert protected([glob], sorted(FILES)) == remote.git("ls-files", f":(glob){glob}").split(), glob


def test_nothing_may_take_the_place_of_a_protected_folder_or_its_parent():
    paths = [".github", ".github/workflows", ".github/CODEOWNERS", "docs/.github", ".gitmodules/x"]
    assert protected(SMALL.protect, paths) == [".github", ".github/workflows", ".gitmodules/x"]
    assert protected(["*/deploy/**"], ["README.md", "web/deploy", "web/main.py"]) == ["web/deploy"]
    assert protected([], paths) == []


def test_each_message_names_the_files_the_limit_and_the_field():
    changes = [Change(WORKFLOW, True, 1), Change("big", True, 2048), Change("fits", True, 100)]
    forbidden, large, many = (violation.message for violation in violations(SMALL, changes))
    assert WORKFLOW in forbidden and "repo.protect" in forbidden
    assert "100 B a file: big (2 KiB);" in large and "repo.limits.fileSize" in large
    assert "3 new files are over the limit of 2" in many and "repo.limits.newFiles" in many


async def test_a_file_that_a_later_commit_removes_still_counts(bench, repo):
    bench.commit({"big\n:file": "x" * 101, WORKFLOW: "1"})
    tip = bench.commit({"big\n:file": None, WORKFLOW: None})
    assert await offenders(bench, tip, repo.head(), "f" * 40) == [[WORKFLOW], ["big\n:file"]]
    assert await offenders(bench, tip, tip) == []


async def test_new_files_are_counted_for_each_commit_and_moved_ones_are_not_new(bench, repo):
    base = bench.commit({"a": "x" * 101, "b": "2", "c": "3"})
    bench.commit(
        {"a": None, "b": None, "c": None, "d/a": "x" * 101, "d/b": "2", "d/c": "3", "e": "", "f": ""}
    )
    assert await offenders(bench, bench.commit({"g": "", "h": ""}), base) == []
    tip = bench.commit({"g": None, "i": "", "j": "", "k": "", "l": ""})
    assert await offenders(bench, tip, base) == [["j", "k", "l"]]


async def test_a_merge_counts_only_for_what_it_changes_against_all_of_its_parents(bench, repo):
    ours = bench.commit({"a": "1"})
    theirs = bench.commit({WORKFLOW: "1", "big": "x" * 101, "c": "1"}, on=repo.head())
    bench.git("merge", "-q", "--no-edit", ours)
    assert await offenders(bench, bench.hand_over(), theirs) == []
    assert await offenders(bench, bench.commit({}), theirs) == []
    bench.git("reset", "-q", "--hard", theirs)
    bench.git("merge", "-q", "--no-commit", ours)
    assert await offenders(bench, bench.commit({WORKFLOW: "2"}), theirs) == [[WORKFLOW]]


async def test_a_submodule_in_place_of_a_protected_folder_counts(bench, repo):
    bench.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},.github")
    bench.git("commit", "-qm", "Link")
    assert await offenders(bench, bench.hand_over(), repo.head()) == [[".github"]]


async def test_the_publisher_refuses_only_what_the_remote_does_not_have_yet(bench, repo):
    earlier = bench.commit({"big": "x" * 101})
    with pytest.raises(PublisherError, match=r"big .*repo\.limits\.fileSize") as refusal:
        await enforce(bench.mirror, SMALL, [earlier])
    assert refusal.value.kind == "Refused"

    bench.git("push", "-q", "origin", f"HEAD:refs/heads/{bench.prefix}result")
    repo.commit({WORKFLOW: "by a colleague"})
    bench.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    repaired = bench.hand_over()
    repo.commit({"later": "1"})
    await enforce(bench.mirror, SMALL, [repaired])
    repo.commit({"by-reviewer": "1"}, branch=f"{bench.prefix}result")
    await enforce(bench.mirror, SMALL, [repaired], bench.prefix)
    with pytest.raises(PublisherError, match=r"repo\.protect"):
        await enforce(bench.mirror, SMALL, [bench.commit({WORKFLOW: None})], bench.prefix)


@pytest.mark.parametrize("other_parent", ["the Run's work", "an old commit", "an empty root"])
async def test_the_publisher_refuses_a_merge_that_undoes_a_protected_change(bench, repo, other_parent):
    old = repo.commit({WORKFLOW: "weak"})
    work = bench.commit({"a": "1"}, on=old)
    bench.git("push", "-q", "origin", f"HEAD:refs/heads/{bench.prefix}result")
    fixed = repo.commit({WORKFLOW: "fixed"})
    bench.git("fetch", "-q")
    root = bench.git("commit-tree", bench.git("hash-object", "-wt", "tree", "/dev/null"), "-m", "Empty")
    side = {"the Run's work": work, "an old commit": old, "an empty root": root}[other_parent]
    bench.git(
        "checkout", "-q", bench.git("commit-tree", f"{side}^{{tree}}", "-p", side, "-p", fixed, "-m", "Ours")
    )
    with pytest.raises(PublisherError, match=f"repo.protect forbids changing {WORKFLOW}"):
        await enforce(bench.mirror, SMALL, [bench.hand_over()])
