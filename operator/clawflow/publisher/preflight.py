"""Finds out that a remote will refuse a Run's pushes, before the Run has paid for any work.

A token may be read-only, and push rules may refuse a committer, a message, an unsigned commit or a branch's
name. Only a real push meets those rules.
"""

import contextlib

from clawflow.api.repo import Repo
from clawflow.publisher.exchange import PublisherError, RateLimited
from clawflow.publisher.mirror import Mirror

BRANCH = "preflight"
# A task's commit has the same form: its id, a colon and a title.
MESSAGE = "preflight: Check that the remote takes this Run's commits"


async def probe(mirror: Mirror, prefix: str, repo: Repo) -> None:
    """Raises PublisherError, with the remote's words. It leaves nothing behind that it can delete."""
    branch, heads = prefix + BRANCH, await mirror.heads()
    if repo.merge == "pullRequest":
        from clawflow.publisher import forges  # httpx is slow to import, and most Runs never need it

        if mirror.branch not in heads:
            problem = f"a pull request needs the branch {mirror.branch}; push a first commit to it"
            raise mirror.error("Denied", problem)
        with contextlib.suppress(RateLimited):  # that will have passed by the time there is a result
            await forges.verify(mirror.address, mirror.credentials, repo.pull_request)
    if mirror.branch not in heads:
        # The first branch that is pushed to an empty repository becomes its default branch.
        await mirror.rehearse(branch, await _empty_commit(mirror))
        return
    # If the branch is there, the remote took it from a probe that was cut short.
    commit = heads.get(branch) or await _push(mirror, branch)
    with contextlib.suppress(PublisherError):
        await mirror.delete({branch: commit})


async def _push(mirror: Mirror, branch: str) -> str:
    commit = await _empty_commit(mirror)
    try:
        await mirror.overwrite({branch: commit})
    except PublisherError as error:
        tip = await mirror.tip(mirror.branch) if error.kind == "Refused" else None
        if tip is None:
            raise
        # A rule may be against unrelated histories or `[skip ci]`, neither of which a task's commit has.
        commit = await mirror.git.commit_tree(f"{tip}^{{tree}}", [tip], MESSAGE)
        await mirror.overwrite({branch: commit})
    return commit


async def _empty_commit(mirror: Mirror) -> str:
    """It needs nothing fetched, and has no file that defines a pipeline. The marker stops any other CI."""
    return await mirror.git.commit_tree(await mirror.git("mktree", stdin=""), [], f"{MESSAGE}\n\n[skip ci]")
