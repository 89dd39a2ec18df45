"""Private repositories on a real Gitea."""

from tests.support.repos import git


async def test_an_empty_repository_gets_the_default_branch_that_the_forge_names(stores, gitea):
    url = gitea.create(default_branch="trunk")
    run = await stores(url, secret=gitea.secret)
    commit = await run.merge(await run.result({"a": "1"}))
    assert git(run.root, "ls-remote", gitea.signed_in(url), "trunk").split()[0] == commit
