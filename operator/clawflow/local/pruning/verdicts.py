"""Where else the work on each of the Runs' branches can be found."""

import re
from collections.abc import Collection, Mapping

from clawflow.publisher import preflight
from clawflow.publisher.cleanup import contained, squashed
from clawflow.publisher.exchange import RESULT
from clawflow.publisher.gitcli import Git

_RUN_BRANCH = re.compile(r"clawflow/([^/]+-[0-9a-f]{8})/.+")
_SQUASH_CANDIDATES = 20


def run_of(branch: str) -> str | None:
    """The Run's name and the start of its UID. None for a branch that no Run named, such as a fixed one."""
    found = _RUN_BRANCH.fullmatch(branch)
    return found[1] if found else None


async def last_changes(git: Git, branches: Mapping[str, str]) -> dict[str, float]:
    """For each Run, the time of the newest commit at the tip of one of its branches."""
    commits = "".join(f"{commit}\n" for commit in set(branches.values()))
    lines = await git("rev-list", "--no-walk", "--timestamp", "--stdin", stdin=commits)
    times = {commit: float(time) for time, commit in map(str.split, lines.splitlines())}
    in_order = sorted(branches, key=lambda branch: times[branches[branch]])
    return {str(run_of(branch)): times[branches[branch]] for branch in in_order}


async def whereabouts(
    git: Git, heads: Mapping[str, str], branches: Collection[str], target: str | None
) -> dict[str, str]:
    """Why each of `branches` can go with no loss, if it can. The rest of `heads` is taken to stay."""
    commits = {heads[branch] for branch in branches}
    others = {commit for branch, commit in heads.items() if branch not in branches}
    found = dict.fromkeys(await contained(git, commits, others), "on a branch that stays")
    if target:
        found |= dict.fromkeys(await contained(git, commits, [heads[target]]), f"merged into {target}")
        # Results go first, since a squash of one settles every branch that it contains.
        for branch in sorted(branches, key=lambda branch: not branch.endswith(f"/{RESULT}")):
            if heads[branch] not in found and await _was_squashed(git, heads[branch], heads[target]):
                within = await contained(git, commits - found.keys(), [heads[branch]])
                found |= dict.fromkeys(within, f"squashed into {target}")
    probes = {branch: "holds no work" for branch in branches if branch.split("/", 2)[2] == preflight.BRANCH}
    return {branch: found[heads[branch]] for branch in branches if heads[branch] in found} | probes


async def _was_squashed(git: Git, commit: str, target: str) -> bool:
    """The same lines may have changed again since, so the first commits to touch its files are tried too."""
    if await squashed(git, commit, target):
        return True
    changed = await git.attempt("diff", "--name-only", "-z", f"{target}...{commit}")
    if not (path := changed.out.partition("\0")[0]):
        return False
    # A squash touches all of the files, so one of them is enough to find it.
    since = f"{commit}..{target}"
    touching = await git("rev-list", "--first-parent", "--reverse", since, "--", f":(literal){path}")
    for candidate in touching.split()[:_SQUASH_CANDIDATES]:
        if await squashed(git, commit, candidate):
            return True
    return False
