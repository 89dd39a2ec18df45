"""The target moves only to a tree that passed, and an offer replaces the last one but no person's work."""

import pytest

from clawflow.publisher.landing import Unchecked, merge_into_target, offer
from tests.support.repos import Repo

RESULT = "clawflow/run-1/result"


def tree_of_merge(bench, commit):
    bench.git("fetch", "-q")
    return bench.git("merge-tree", "--write-tree", "origin/main", commit)


async def test_the_target_moves_only_to_a_tree_that_passed(bench, repo):
    base, result = repo.head(), bench.commit({"a": "1"})
    passed = [tree_of_merge(bench, result)]
    moved = repo.commit({"b": "1"})
    for trees in (passed, []):
        with pytest.raises(Unchecked, match=f"main at {moved[:12]}"):
            await merge_into_target(bench.mirror, [result], "Merge", base, trees)
    assert repo.head() == moved

    passed.append(tree_of_merge(bench, result))
    assert await merge_into_target(bench.mirror, [result], "Merge", base, passed) == repo.head()
    later = repo.commit({"c": "1"})
    assert await merge_into_target(bench.mirror, [result], "Merge", base, passed) == later == repo.head()


async def test_a_result_that_merged_the_target_leaves_its_first_parent_history_whole(bench, repo):
    base, work = repo.head(), bench.commit({"a": "1"})
    colleague = repo.commit({"b": "1"})
    tree = tree_of_merge(bench, work)
    bench.git("checkout", "-q", bench.git("commit-tree", tree, "-p", work, "-p", colleague, "-m", "Repair"))
    repaired = bench.hand_over()

    merged = await merge_into_target(bench.mirror, [repaired], "Merge", base, [tree])
    assert repo.git("rev-list", "--first-parent", "main").split() == [merged, colleague, base]
    assert (repo.head("main^2"), repo.head("main^{tree}")) == (repaired, tree)
    assert await merge_into_target(bench.mirror, [repaired], "Merge", base, [tree]) == merged == repo.head()


@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize("direction", ["back", "on"])
async def test_a_target_that_moves_just_before_the_push_is_left_as_it_is(benches, tmp_path, bare, direction):
    repo = Repo(tmp_path / "shop", bare=bare)
    bench, base = await benches(repo), repo.head()
    result = bench.commit({"a": "1"})
    repo.commit({"leaked-key": "1"})
    passed, moved = [tree_of_merge(bench, result)], []

    class MovesTheTarget(list):
        """The trees are consulted after the tip was read, and before the push."""

        def __contains__(self, tree):
            if not moved:
                if direction == "on":
                    repo.commit({"b": "1"})
                else:
                    repo.git(*(["update-ref", "HEAD"] if bare else ["reset", "-q", "--hard"]), base)
                moved.append(repo.head())
            return super().__contains__(tree)

    with pytest.raises(Unchecked):
        await merge_into_target(bench.mirror, [result], "Merge", base, MovesTheTarget(passed))
    assert [repo.head()] == moved


@pytest.mark.parametrize("branch", [RESULT, "deps"])
async def test_an_offer_is_replaced_whatever_name_its_tasks_committed_under(bench, repo, branch):
    kept = bench.commit({"kept": "1"})
    await offer(bench.mirror, branch, bench.commit({"dropped": "1"}, committer="agent@example.com"))
    assert await offer(bench.mirror, branch, kept) == kept == repo.head(branch)
    other = bench.commit({"other": "1"}, on=repo.head())
    assert await offer(bench.mirror, branch, other) == other == repo.head(branch)


@pytest.mark.parametrize("branch", [RESULT, "deps"])
async def test_dropped_work_leaves_a_branch_that_a_person_added_to(bench, repo, branch):
    base = repo.head()
    await offer(bench.mirror, branch, bench.commit({"a": "1", "dropped": "1"}))
    person = repo.commit({"note": "1"}, branch=branch)
    for text in "23":
        result = bench.commit({"a": text}, on=base)
        tip = await offer(bench.mirror, branch, result)
        assert (repo.files(branch), repo.read("a", branch)) == (["README.md", "a", "note"], text)
        assert repo.contains(person, branch) and repo.contains(result, branch)
        assert await offer(bench.mirror, branch, result) == tip == repo.head(branch)


async def test_a_publisher_that_lost_its_folder_still_tells_its_offer_from_a_persons_commit(benches, repo):
    first, second = await benches(repo), await benches(repo)
    await offer(first.mirror, RESULT, first.commit({"dropped": "1"}))
    repo.commit({"note": "1"}, branch=RESULT)
    await offer(second.mirror, RESULT, second.commit({"a": "1"}))
    assert repo.files(RESULT) == ["README.md", "a", "note"]


async def test_replacing_an_offer_undoes_nothing_that_it_had_merged_from_the_target(bench, repo):
    base, moved = repo.head(), repo.commit({"colleague": "1"})
    await offer(bench.mirror, RESULT, bench.commit({"dropped": "1"}, on=moved))
    repo.commit({"note": "1"}, branch=RESULT)
    await offer(bench.mirror, RESULT, bench.commit({"a": "1"}, on=base))
    assert repo.files(RESULT) == ["README.md", "a", "colleague", "note"]
