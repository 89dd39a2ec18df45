"""Merges that need no worktree, so a conflict or a crash leaves nothing half done."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace

from clawflow.publisher.gitcli import Git, GitError, name_files, printable


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        super().__init__(name_files(files))
        self.files = [printable(name) for name in files]


def dated(git: Git, date: str = "2000-01-01T00:00:00Z") -> Git:
    """Git with a fixed clock, so that the same tree, parents and message always give the same commit."""
    return replace(git, env={**git.env, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date})


async def empty_root(git: Git) -> str:
    """The commit that work on an empty repository starts from. Every Run makes the same one."""
    return await dated(git).commit_tree(await git("mktree", stdin=""), [], "Start the repository")


async def independent(git: Git, commits: Sequence[str]) -> list[str]:
    """Those that no other contains, in the given order."""
    unique = list(dict.fromkeys(commits))
    if len(unique) < 2:
        return unique
    # A commit that another contains is the parent of something reachable. Unlike `merge-base
    # --independent`, this takes any number of commits and one pass.
    common = unique
    while len(common) > 1:
        found = await git.attempt("merge-base", "--octopus", *common[:1000])
        common = found.out.split() + common[1000:] if found.code == 0 else []
    walk = [*unique, *(f"^{commit}" for commit in common)]
    lines = await git("rev-list", "--parents", "--stdin", stdin="\n".join(walk) + "\n")
    contained = {parent for line in lines.splitlines() for parent in line.split()[1:]}
    return [commit for commit in unique if commit not in contained]


async def join(git: Git, commits: Sequence[str], message: str) -> str:
    """One commit that contains them all, merged in order. Raises Conflict."""
    joined, *others = await independent(git, commits)
    for other in others:
        tree, conflicts = await merge_tree(git, joined, other)
        if conflicts is not None:
            raise Conflict(list(conflicts))
        joined = await git.commit_tree(tree, [joined, other], message)
    return joined


async def merge_preferring(git: Git, winner: str, other: str) -> str:
    """The tree of both commits, with `winner`'s version of each file that conflicts."""
    tree, conflicts = await merge_tree(git, winner, other)
    if not conflicts:
        return tree
    gone = f"0 {'0' * len(tree)}"
    # When one side deleted what the other changed, the change is kept.
    entries = "".join(f"{s.get('2') or s.get('3') or gone}\t{path}\0" for path, s in conflicts.items())
    with tempfile.TemporaryDirectory() as folder:
        staged = replace(git, env={**git.env, "GIT_INDEX_FILE": f"{folder}/index"})
        await staged("read-tree", tree)
        await staged("update-index", "-z", "--index-info", stdin=entries)
        return await staged("write-tree")


async def merge_tree(git: Git, ours: str, theirs: str) -> tuple[str, dict[str, dict[str, str]] | None]:
    """The merged tree and, unless it is clean, each conflicting path's "mode blob" by stage."""
    flags = ("--write-tree", "-z", "--no-messages", "--allow-unrelated-histories")
    reply = await git.attempt("merge-tree", *flags, ours, theirs)
    if reply.code == 129:
        raise GitError("merging needs git 2.38 or later: upgrade git")
    if reply.code > 1 or not reply.out:
        raise GitError(f"git merge-tree: {reply.complaint}")
    tree, *entries = filter(None, reply.out.split("\0"))
    conflicts: dict[str, dict[str, str]] = {}
    for entry in entries:
        details, path = entry.split("\t", 1)
        blob, stage = details.rsplit(" ", 1)
        conflicts.setdefault(path, {})[stage] = blob
    return tree, conflicts if reply.code else None
