"""The three ways that work reaches a branch which others also write to, without losing what they wrote."""

from clawflow.api.repo import Repo
from clawflow.publisher import policy
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import EMAIL, Git
from clawflow.publisher.merging import empty_root, independent, join, merge_preferring
from clawflow.publisher.mirror import Mirror

# Two Runs that each add a note to the same file both keep it.
_HOME_ATTRIBUTES = "".join(f"*.{suffix} merge=union\n" for suffix in ("md", "txt", "jsonl", "log"))
# The mirror keeps a ref here for each commit that this Run has offered.
_OFFERED = "refs/offered"


class Unchecked(Exception):
    """The merge with the target has a tree that has not passed the check."""

    def __init__(self, branch: str, tip: str | None) -> None:
        where = f"{branch} at {tip[:12]}" if tip else branch
        super().__init__(f"the merge with {where} has not passed the check")
        self.tip = tip


async def merge_into_target(
    mirror: Mirror,
    commits: list[str],
    message: str,
    base: str | None,
    passed: list[str] | None = None,
    repo: Repo | None = None,
) -> str:
    """Raises Conflict. Once the target contains the commits, doing it again changes nothing.

    With `passed`, raises Unchecked unless the merge has one of those trees.
    """

    async def decide(tip: str | None) -> str:
        git = mirror.git
        if base and not (tip and await git.is_ancestor(base, tip)) and base != await empty_root(git):
            # Merging would bring back the commits that someone took out, and no reviewer saw those.
            what = (
                f"was rewritten and no longer has {base[:12]}, which the result builds on"
                if tip
                else "is gone"
            )
            detail = f"{mirror.branch} {what}"
            raise PublisherError("Refused", detail)
        merged = await join(git, [tip, *commits] if tip else commits, message)
        if passed is not None and merged != tip and await _tree(git, merged) not in passed:
            raise Unchecked(mirror.branch, tip)
        if repo and tip and merged not in (tip, *commits):
            # Git follows a file that the target has moved, so an edit can arrive in a protected path.
            await policy.enforce(mirror, repo, [merged])
        if tip and not await _is_on_first_parent_line(git, tip, merged):
            # A repair has merged the target into the result. A fast-forward to that would take other
            # people's commits out of the target's `git log --first-parent`.
            return await git.commit_tree(await _tree(git, merged), [tip, merged], message)
        return merged

    # The merge always contains the tip. The lease is there for a target that someone moves back meanwhile,
    # which a plain push would fast-forward.
    return await mirror.advance(mirror.branch, decide, replacing=True)


async def _is_on_first_parent_line(git: Git, ancestor: str, commit: str) -> bool:
    newer = await git("rev-list", "--first-parent", "--count", commit, f"^{ancestor}")
    return (await git.attempt("rev-parse", "--verify", f"{commit}~{newer}")).out.strip() == ancestor


async def offer(mirror: Mirror, branch: str, commit: str) -> str:
    """Put `commit` up for review on `branch`, in place of an earlier offer. Raises Conflict.

    If people have added to the branch, their commits stay, and the files become those of `commit` with
    their changes on top.
    """
    git = mirror.git

    async def decide(tip: str | None) -> str:
        if tip is None or await git.is_ancestor(tip, commit):
            return commit
        target = await mirror.tip(mirror.branch)
        listing = await git("for-each-ref", f"--merged={tip}", "--format=%(objectname)", _OFFERED)
        offered = listing.split()
        ours = await _untouched(git, tip, offered, beyond=[commit, *filter(None, [target])])
        if tip in ours or (target and await git.is_ancestor(tip, target)):
            return commit
        # A fixed branch also has other Runs' work, which stays once a person has built on it.
        earlier = ours if branch.startswith("clawflow/") else [it for it in ours if it in offered]
        replacement = await _supersede(git, await independent(git, earlier), commit, target)
        await _remember(git, replacement)
        return await join(git, [tip, replacement], f"Merge the Run's result into {branch}")

    await _remember(git, commit)
    return await mirror.advance(branch, decide, replacing=True)


async def _remember(git: Git, offered: str) -> None:
    await git("update-ref", f"{_OFFERED}/{offered}", offered)


async def _untouched(git: Git, tip: str, offered: list[str], beyond: list[str]) -> list[str]:
    """The commits of `tip` that are a Run's and are built on no person's.

    A task may commit under any name, so what this Run offered is a Run's whoever committed it.
    """
    added = set((await git("rev-list", tip, "--not", *beyond, *offered)).split())
    log = await git("log", "--topo-order", "--reverse", "--format=%H %P%x00%ce", tip, "--not", *beyond)
    untouched: list[str] = []
    touched: set[str] = set()
    for line in filter(None, log.split("\n")):
        hashes, _, committer = line.partition("\0")
        commit, *parents = hashes.split()
        if (commit in added and committer != EMAIL) or touched.intersection(parents):
            touched.add(commit)
        else:
            untouched.append(commit)
    return untouched


async def _supersede(git: Git, earlier: list[str], commit: str, target: str | None) -> str:
    """A descendant of `earlier` with the files of `commit`, so that merging it takes dropped work out."""
    if not earlier:
        return commit
    message = "Replace the Run's earlier result"
    # What the earlier offers had merged from the target is not theirs to take out.
    shared = (await git.attempt("merge-base", "--all", target, *earlier)).out.split() if target else []
    current = await join(git, [commit, *shared], message)
    tree = await _tree(git, current)
    if (
        len(earlier) == 1
        and tree == await _tree(git, earlier[0])
        and await git.is_ancestor(commit, earlier[0])
    ):
        return earlier[0]
    return await git.commit_tree(tree, [*earlier, current], message)


async def _tree(git: Git, commit: str) -> str:
    return await git("rev-parse", f"{commit}^{{tree}}")


async def merge_into_home(mirror: Mirror, commit: str) -> None:
    """Never conflicts: where notes cannot be combined the later Run wins, and history keeps the other."""
    git = mirror.git
    (git.directory / "info" / "attributes").write_text(_HOME_ATTRIBUTES)

    async def decide(tip: str | None) -> str:
        if tip is None or await git.is_ancestor(tip, commit):
            return commit
        if await git.is_ancestor(commit, tip):
            return tip
        tree = await merge_preferring(git, commit, tip)
        return await git.commit_tree(tree, [tip, commit], "Merge what two Runs learnt")

    await mirror.advance(mirror.branch, decide)
