"""`clawflow prune`: deletes the branches that finished Runs left in a repository."""

import asyncio
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from clawflow import toolchain
from clawflow.api.base import parse_duration, timestamp
from clawflow.api.repo import PullRequest
from clawflow.cli.errors import Failure
from clawflow.cli.options import Context, Kubeconfig, Namespace
from clawflow.cli.printing import print_table, tell
from clawflow.client.text import elapsed
from clawflow.local.pruning import pulls, runs
from clawflow.local.pruning.remote import Refs, UserRemote
from clawflow.local.pruning.verdicts import last_changes, run_of, whereabouts
from clawflow.publisher.gitcli import GitError
from clawflow.runner.folder import state_folder

_NOWHERE_ELSE = "WORK FOUND NOWHERE ELSE"


def prune(
    repository: Annotated[
        str | None, typer.Argument(help="A URL, a path, or a remote of this checkout. Else its origin.")
    ] = None,
    older_than: Annotated[
        str, typer.Option(metavar="DURATION", help="Only Runs whose last commit is this old, such as 30d.")
    ] = "",
    merged: Annotated[bool, typer.Option("--merged", help="Keep work that is found nowhere else.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be deleted.")] = False,
    target: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Where to look for squashes. Else the default branch."),
    ] = None,
    forge: Annotated[
        Literal["github", "gitlab"] | None, typer.Option(help="As repo.pullRequest.forge.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="As repo.pullRequest.apiBase.")] = None,
    directory: Annotated[
        Path | None, typer.Option("--dir", envvar="CLAWFLOW_RUNS", help="Where `clawflow run` keeps Runs.")
    ] = None,
    no_cluster: Annotated[bool, typer.Option("--no-cluster", help="Ask no cluster about its Runs.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Delete the branches that finished Runs left in a repository. It shows them first, and asks."""
    try:
        age = parse_duration(older_than) if older_than else None
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--older-than") from None

    async def finished(names: set[str]) -> dict[str, bool]:
        known = {} if no_cluster else await runs.in_cluster(namespace, context, kubeconfig)
        return runs.on_this_machine(directory or state_folder() / "runs", names) | known

    toolchain.ensure_on_path("git")
    with tempfile.TemporaryDirectory() as scratch:
        remote = UserRemote.find(repository, Path(scratch))
        survey = _Survey(remote, PullRequest(forge=forge, api_base=api_base or None), finished)
        try:
            doomed = asyncio.run(survey.show(target, age, merged=merged))
        except GitError as error:
            raise Failure(f"Cannot compare the branches of {remote.shown}: {error}") from None
        if not doomed or dry_run:
            return
        refused = {}
        if not yes:
            _confirm()
            # While the question was open, a Run may have been retried or a pull request opened.
            in_use, _ = asyncio.run(survey.in_use(remote.refs()))
            refused = {branch: why for branch, why in in_use.items() if branch in doomed}
        refused |= remote.delete({branch: it for branch, it in doomed.items() if branch not in refused})
    for branch, why in sorted(refused.items()):
        tell(f"{branch} stays: {why}")
    tell(f"Deleted {_count(len(doomed) - len(refused))}.")
    raise typer.Exit(1 if refused else 0)


@dataclass(frozen=True)
class _Survey:
    remote: UserRemote
    forge: PullRequest
    finished: Callable[[set[str]], Awaitable[dict[str, bool]]]

    async def show(self, target: str | None, age: float | None, *, merged: bool) -> dict[str, str]:
        """Print what becomes of each branch of a Run. Gives those to delete, with their commits."""
        remote, refs, now = self.remote, self.remote.refs(), time.time()
        if target and target not in refs.heads:
            raise Failure(f"--target: {remote.shown} has no branch {target!r}")
        if not (branches := {branch: it for branch, it in refs.heads.items() if run_of(branch)}):
            tell(f"No Run has a branch in {remote.shown}.")
            return {}
        kept, known = await self.in_use(refs)
        kept |= {target: "the target"} if target in branches and target else {}
        remote.fetch(refs.heads)
        changed = await last_changes(remote.git, branches)
        for branch in branches:
            if age is not None and changed[str(run_of(branch))] > now - age:
                kept.setdefault(branch, "newer than --older-than")
        safe = await whereabouts(remote.git, refs.heads, branches.keys() - kept, target or refs.default)
        unique = branches.keys() - kept.keys() - safe.keys()
        kept |= dict.fromkeys(unique if merged else (), _NOWHERE_ELSE.lower())

        rows = []
        for branch, commit in sorted(branches.items()):
            run = str(run_of(branch))
            state = {True: "finished", False: "unfinished", None: "not found"}[known.get(run)]
            since, why = elapsed(timestamp(changed[run]), None, now), kept.get(branch) or safe.get(branch)
            action = "keep" if branch in kept else "delete"
            rows.append([action, branch, commit[:12], since, state, why or _NOWHERE_ELSE])
        print_table(["ACTION", "BRANCH", "COMMIT", "AGE", "RUN", "WHY"], rows)
        doomed = {branch: commit for branch, commit in branches.items() if branch not in kept}
        lost = (
            f"; {len(unique)} with work found nowhere else (--merged keeps those)"
            if unique - set(kept)
            else ""
        )
        sys.stdout.flush()
        tell(f"{_count(len(doomed))} to delete from {remote.shown}{lost}.")
        return doomed

    async def in_use(self, refs: Refs) -> tuple[dict[str, str], dict[str, bool]]:
        """Why each branch that is in use must stay, and whether each Run that was found has finished."""
        owners = {branch: run for branch in refs.heads if (run := run_of(branch))}
        known = await self.finished(set(owners.values()))
        needed, unasked = await pulls.needed_branches(self.remote, refs, self.forge)
        if unasked and needed & owners.keys():
            tell(f"note: the forge was not asked which pull requests are open: {unasked}")
        proposed = "a pull request may be open" if unasked else "its pull request is open"
        kept = dict.fromkeys(needed & owners.keys(), proposed)
        kept |= {
            branch: "its Run is unfinished" for branch, run in owners.items() if not known.get(run, True)
        }
        kept |= {branch: "the default branch" for branch in owners if branch == refs.default}
        return kept, known


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise Failure("Nothing was deleted, as there is no terminal to ask at. Add --yes to delete them.")
    if not typer.confirm("Delete them?", err=True):
        tell("Nothing was deleted.")
        raise typer.Exit(1)


def _count(branches: int) -> str:
    return f"{branches} branch" + "es" * (branches != 1)
