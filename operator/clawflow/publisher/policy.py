"""Applies `repo.limits` and `repo.protect` to changes and to commits.

The runner applies them so that an agent can mend its work. The publisher applies them again before it
pushes, because it does not trust the runner.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from clawflow.api.repo import Repo, format_size
from clawflow.publisher.exchange import PublisherError
from clawflow.publisher.gitcli import Git, name_files, revision_range
from clawflow.publisher.merging import independent, merge_preferring
from clawflow.publisher.mirror import Mirror


@dataclass(frozen=True)
class Change:
    path: str
    added: bool
    size: int  # of the new blob, and 0 for a deletion


@dataclass(frozen=True)
class Violation:
    paths: list[str]
    message: str


def violations(repo: Repo, changes: Iterable[Change]) -> list[Violation]:
    """What is wrong with the changes of one commit."""
    changes = list(changes)
    return [*_protected(repo, changes), *_too_large(repo, changes), *_too_many(repo, changes)]


async def history_violations(git: Git, repo: Repo, tips: list[str], known: list[str]) -> list[Violation]:
    """What is wrong with any commit that `tips` contain and `known` do not.

    A push sends every commit, so a file that a later commit removes still counts. A merge counts for what
    it changes against all of its parents. Items of `known` that the repository lacks are passed over.
    """
    commits = await _changes_by_commit(git, tips, known)
    changes = [change for commit in commits for change in commit]
    too_many = [violation for commit in commits for violation in _too_many(repo, commit)]
    return [*_protected(repo, changes), *_too_large(repo, changes), *too_many]


async def enforce(mirror: Mirror, repo: Repo, commits: list[str], prefix: str | None = None) -> None:
    """Raises PublisherError unless `commits` may be pushed. Commits that the remote has are exempt.

    With the Run's `prefix`, that includes its earlier pushes to branches that people have since added to.
    """
    # The remote is asked only when there seems to be a violation, so most pushes cost no extra call.
    known = [mirror.base] if mirror.base else []
    if not await _push_violations(mirror.git, repo, commits, known):
        return
    heads = await mirror.heads()
    known += heads.values()
    known += (await mirror.git("for-each-ref", "--format=%(objectname)", "refs/remotes", "refs/tags")).split()
    for branch, commit in heads.items():
        relevant = branch == mirror.branch or (prefix and branch.startswith(prefix))
        if relevant and not await mirror.git.resolve(commit):
            known += filter(None, [await mirror.tip(branch)])
    if found := await _push_violations(mirror.git, repo, commits, known):
        raise PublisherError("Refused", "; ".join(violation.message for violation in found))


async def _push_violations(git: Git, repo: Repo, tips: list[str], known: list[str]) -> list[Violation]:
    found = await history_violations(git, repo, tips, known)
    if found or not repo.protect or not await _walk(git, tips, known, "--merges", "--max-count=1"):
        return found
    # A merge can undo a change to a protected file by taking the version of its other parent.
    paths = [path for tip in await independent(git, tips) for path in await _net_changes(git, tip, known)]
    return list(_protected(repo, [Change(path, False, 0) for path in paths]))


async def _net_changes(git: Git, tip: str, known: list[str]) -> list[str]:
    """The paths in which `tip` differs from a plain merge of the known commits that it is built on."""
    walked = await _walk(git, [tip], known, "--boundary")
    if not (bases := await independent(git, [line[1:] for line in walked.split() if line.startswith("-")])):
        return []
    merged, *others = bases
    for other in others:
        merged = await git.commit_tree(await merge_preferring(git, merged, other), [merged, other], "Compare")
    return await git.paths("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", merged, tip)


async def _walk(git: Git, tips: list[str], known: list[str], *flags: str) -> str:
    return await git("rev-list", *flags, "--ignore-missing", "--stdin", stdin=revision_range(tips, known))


def _protected(repo: Repo, changes: list[Change]) -> Iterator[Violation]:
    globs = [[part for part in glob.split("/") if part not in ("", ".")] for glob in repo.protect]
    changed = dict.fromkeys(change.path for change in changes)
    if paths := [path for path in changed if any(_covers(glob, path.split("/")) for glob in globs)]:
        advice = "undo that, or take the path out of repo.protect"
        yield Violation(paths, f"repo.protect forbids changing {name_files(paths)}: {advice}")


def _too_large(repo: Repo, changes: list[Change]) -> Iterator[Violation]:
    limit = repo.limits.file_size
    if sizes := {change.path: change.size for change in changes if change.size > limit}:
        files = name_files([f"{path} ({format_size(size)})" for path, size in sizes.items()])
        advice = "leave such files out, keep them in Git LFS, or raise repo.limits.fileSize"
        yield Violation(list(sizes), f"over the limit of {format_size(limit)} a file: {files}; {advice}")


def _too_many(repo: Repo, changes: list[Change]) -> Iterator[Violation]:
    paths, limit = [change.path for change in changes if change.added], repo.limits.new_files
    if len(paths) > limit:
        advice = "leave them out, add them to .gitignore, or raise repo.limits.newFiles"
        message = f"{len(paths)} new files are over the limit of {limit}: {name_files(paths)}; {advice}"
        yield Violation(paths, message)


def _covers(glob: Sequence[str], path: Sequence[str]) -> bool:
    """Whether the glob matches the path or one of its folders. Both are split at their slashes."""
    if not glob:
        return True
    if not path:
        return False
    if glob[0] == "**":
        return _covers(glob[1:], path) or _covers(glob, path[1:])
    if len(path) == 1 and glob[0] == path[0]:
        # A link or a submodule in place of a folder that the glob names decides what is in that folder.
        return True
    return fnmatchcase(path[0], _for_fnmatch(glob[0])) and _covers(glob[1:], path[1:])


def _for_fnmatch(glob: str) -> str:
    """Git also takes a backslash as an escape, and `[^…]` for `[!…]`."""
    return re.sub(r"\\(.)|\[\^", lambda m: "[!" if not m[1] else f"[{m[1]}]" if m[1] in "*?[" else m[1], glob)


@dataclass(frozen=True)
class _Entry:
    """One file of `git diff-tree --raw`. A blob is None where there is no file."""

    path: str
    before: list[str | None]  # in each parent
    after: str | None


async def _changes_by_commit(git: Git, tips: list[str], known: list[str]) -> list[list[Change]]:
    if not (listed := await _walk(git, tips, known)):
        return []
    flags = ("-r", "-c", "-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    commits = _parse_raw(await git("diff-tree", "--stdin", *flags, stdin=listed + "\n"))
    blobs = "".join({f"{entry.after}\n" for commit in commits for entry in commit if entry.after})
    lines = await git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=blobs)
    # A submodule's commit is "missing", and adds nothing to a push.
    sizes = {blob: int(size) for blob, size in map(str.split, lines.splitlines()) if size.isdecimal()}
    return [list(_as_changes(commit, sizes)) for commit in commits]


def _parse_raw(output: str) -> list[list[_Entry]]:
    commits: list[list[_Entry]] = []
    fields = iter(output.split("\0")[:-1])
    for field in fields:
        if not field.startswith(":"):
            commits.append([])
            continue
        # There is a colon for each parent, then every side's mode, every side's blob, and a status.
        sides = field.count(":") + 1
        *before, after = (blob if blob.strip("0") else None for blob in field.split()[sides:-1])
        commits[-1].append(_Entry(next(fields), before, after))
    return commits


def _as_changes(entries: list[_Entry], sizes: dict[str, int]) -> Iterator[Change]:
    """A file that only moved, or only changed its mode, is neither new nor too large."""
    removed = Counter(entry.before[0] for entry in entries if not entry.after)
    for entry in entries:
        added = not any(entry.before)
        if added and removed[entry.after]:
            removed[entry.after] -= 1
            yield Change(entry.path, False, 0)
        elif entry.after is None or entry.after in entry.before:
            yield Change(entry.path, False, 0)
        else:
            yield Change(entry.path, added, sizes.get(entry.after, 0))
