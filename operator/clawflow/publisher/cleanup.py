"""Deletes the branches of a finished Run whose work is safe somewhere else."""

import contextlib
from collections.abc import Collection

from clawflow.api.repo import Repo
from clawflow.publisher import preflight
from clawflow.publisher.exchange import RESULT, PublisherError
from clawflow.publisher.gitcli import Git, revision_range
from clawflow.publisher.mirror import Mirror

# The branches that a Run opens pull requests from. The second has the work of only some agents.
PROPOSED = (RESULT, "chosen")
# Looking for a squash takes a few processes for each branch. `clawflow prune` looks at the rest.
_SQUASH_SEARCHES = 10


async def tidy(mirror: Mirror, prefix: str, branches: dict[str, str], repo: Repo) -> list[str]:
    """Delete those of `branches` that nobody has moved, and whose commits have landed or are in `result`.

    Names are without the prefix, in `branches` and in the list of what was deleted. Raises PublisherError
    only if the remote cannot be read.
    """
    heads = await mirror.heads()
    remote = {name.removeprefix(prefix): commit for name, commit in heads.items() if name.startswith(prefix)}
    unmoved = {name: commit for name, commit in remote.items() if branches.get(name) == commit}
    spare = await _redundant(mirror, prefix, unmoved, remote.get(RESULT)) if unmoved else []
    if preflight.BRANCH in remote and preflight.BRANCH not in branches:
        spare.append(preflight.BRANCH)
    if not spare:
        return []
    kept = {mirror.branch, repo.pull_request.branch, *await _in_use(mirror, prefix, repo)}
    doomed = {prefix + name: remote[name] for name in spare if prefix + name not in kept}
    return [name.removeprefix(prefix) for name in await delete(mirror, doomed)]


async def delete(mirror: Mirror, branches: dict[str, str]) -> list[str]:
    """Delete each branch that is still at its commit, as far as the remote allows. Gives those that went."""
    try:
        await mirror.delete(branches)
    except PublisherError:
        with contextlib.suppress(PublisherError):
            heads = await mirror.heads()
            return [name for name in branches if name not in heads]
        return []
    return list(branches)


async def contained(git: Git, commits: Collection[str], tips: Collection[str]) -> set[str]:
    """Those of `commits` that one of `tips` contains."""
    walk = revision_range(commits, tips)
    return set(commits).difference((await git("rev-list", "--stdin", stdin=walk)).split())


async def squashed(git: Git, commit: str, target: str) -> bool:
    """Whether `target` has every change that `commit` makes, although it lacks the commit itself."""
    merge = await git.attempt("merge-tree", "--write-tree", "--no-messages", target, commit)
    if merge.code or merge.out.strip() != await git("rev-parse", f"{target}^{{tree}}"):
        return False
    # Commits that undo each other change nothing either, but their work has not landed.
    return (await git.attempt("diff", "--quiet", f"{target}...{commit}")).code == 1


async def _redundant(mirror: Mirror, prefix: str, branches: dict[str, str], result: str | None) -> list[str]:
    git, target = mirror.git, await mirror.tip(mirror.branch)
    await mirror.receive(None, [*branches.values(), *filter(None, [result])], prefix)
    landed = await contained(git, branches.values(), [target]) if target else set()
    in_result = await contained(git, branches.values(), [result]) if result else set()
    spare = [name for name, it in branches.items() if it in landed or (it in in_result and name != RESULT)]
    others = sorted((name for name in branches if name not in spare), key=lambda name: name not in PROPOSED)
    for name in others[:_SQUASH_SEARCHES]:
        if target and await squashed(git, branches[name], target):
            spare.append(name)
    return spare


async def _in_use(mirror: Mirror, prefix: str, repo: Repo) -> set[str]:
    """The branches of open pull requests, which people can also open from any of a Run's branches."""
    assumed = {prefix + name for name in PROPOSED} if repo.merge == "pullRequest" else set()
    if not mirror.credentials.token:
        return assumed
    from clawflow.publisher import forges  # httpx is slow to import, and most Runs never need it

    try:
        return await forges.branches_in_use(mirror.address, mirror.credentials, repo.pull_request)
    except PublisherError as error:
        if error.kind == "Unreachable":
            raise
        return assumed  # the remote is on no known forge, or the token is good only for Git
