"""`clawflow run`: one Flow, in this process, with no cluster."""

import asyncio
import contextlib
import shlex
import signal
import sys
from collections.abc import Awaitable
from pathlib import Path
from typing import Annotated, Any

import typer

from clawflow import importing, processes, toolchain
from clawflow.api.base import parse_duration
from clawflow.api.binding import Refusal
from clawflow.api.bundle import Sources
from clawflow.api.run import Action
from clawflow.api.wire import RunBrief
from clawflow.cli.errors import Failure
from clawflow.cli.options import Output
from clawflow.cli.printing import print_object
from clawflow.client.text import visible
from clawflow.local import briefing, retention
from clawflow.local.oneshot import OneShot
from clawflow.runner.clawteam import forkserver
from clawflow.runner.context import Site
from clawflow.runner.engine import Engine
from clawflow.runner.folder import RunFolder, state_folder
from clawflow.runner.journal import Damaged, Journal

UNFINISHED = 3  # the exit code of a Run that `--resume` continues


def run(
    files: Annotated[
        list[Path] | None, typer.Argument(help="A Flow, and any Run, Agents, Secrets and ConfigMaps for it.")
    ] = None,
    inputs: Annotated[list[str] | None, typer.Option("--input", "-i", help="An input: name=value.")] = None,
    output: Output = None,
    flow: Annotated[str | None, typer.Option(help="Which Flow, if the files hold several.")] = None,
    secret: Annotated[
        list[str] | None, typer.Option(help="A Secret from the environment: NAME=VARIABLE,KEY=VARIABLE.")
    ] = None,
    allow_host_agents: Annotated[
        bool,
        typer.Option(
            "--allow-host-agents", help="Start real agents here, with their permission prompts off."
        ),
    ] = False,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with a Run that stopped or failed.")
    ] = None,
    decide: Annotated[
        Action | None, typer.Option(help="With --resume: answer what the Run waits for.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="With --decide: which task.")] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", help="With --decide: whose work to merge, or who gets feedback. Repeatable."),
    ] = None,
    comment: Annotated[str, typer.Option(help="With --decide: why, or what to change.")] = "",
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", envvar="CLAWFLOW_RUNS", help="Where Runs are kept [~/.local/state/clawflow/runs]."
        ),
    ] = None,
    retain_for: Annotated[
        str,
        typer.Option(
            metavar="DURATION", envvar="CLAWFLOW_RETAIN_FOR", help="Remove Runs that finished this long ago."
        ),
    ] = "14d",
) -> None:
    """Run one Flow with no cluster. Exits 0 on success, 1 on failure, and 3 if it can be resumed."""
    if not (files or resume):
        raise Failure("give the file of a Flow, or --resume ID")
    if (decide and not resume) or (resume and (inputs or flow)):
        raise Failure("--decide goes with --resume, and a resumed Run keeps its Flow and inputs")
    try:
        retention_seconds = parse_duration(retain_for)
    except ValueError as error:
        raise Failure(f"--retain-for: {error}") from None
    with importing.quickly():  # the models' validators are built here
        bundle, notes = briefing.read_bundle(files or [])
    for note in notes:
        print(f"note: {visible(note)}", file=sys.stderr)
    brief = None if resume else briefing.brief_from(bundle, flow, inputs or [])
    runs = (directory or state_folder() / "runs").absolute()
    folder = RunFolder(runs / (brief.name if brief else resume or ""))
    if resume and not folder.journal.is_file():
        raise Failure(f"there is no Run {resume!r} in {runs}; check its name and --dir")
    site = Site(folder, folder.scratch / "mounts", allow_host_agents)
    sources = briefing.sources_from(bundle, secret or [])
    if brief:
        _prepare(brief, site, sources)
    journal = _locked_journal(folder)
    with folder.holding_temporary_files():
        briefing.write_mounts(sources, site.mounts)
        decision = (
            {"action": decide, "task": task, "comment": comment, "agents": agents or []} if decide else None
        )
        finished = asyncio.run(_run(_engine(site, journal, brief, sources), decision, quiet=bool(output)))
    if output:
        print_object(finished, output)
    phase = finished["status"]["phase"]
    if phase not in ("Succeeded", "Cancelled"):
        waits = finished["status"].get("waits", []) if phase != "Failed" else []
        answer = f" [--decide {'|'.join(waits[0]['actions'])}]" if waits else ""
        # A resumed Run needs its Secrets and the leave to start agents again.
        again = [
            *map(str, files or [] if bundle.sources else []),
            *(["--dir", str(directory)] if directory else []),
        ]
        again += [word for flag in secret or [] for word in ("--secret", flag)]
        where = (
            "".join(f" {shlex.quote(word)}" for word in again) + " --allow-host-agents" * allow_host_agents
        )
        shown = folder.root if directory else folder.root.name
        print(f"To look: clawflow logs|diff {shown}", file=sys.stderr)
        print(f"To go on: clawflow run --resume {folder.root.name}{where}{answer}", file=sys.stderr)
    retention.remove_expired(runs, retention_seconds)  # last, so that no Run waits for it
    raise typer.Exit({"Succeeded": 0, "Failed": 1, "Cancelled": 1}.get(phase, UNFINISHED))


def _prepare(brief: RunBrief, site: Site, sources: Sources) -> None:
    flow = brief.flow
    real = next((agent for agent in flow.agents if agent.kind != "custom"), None)
    if real and not site.allow_agents:
        raise Failure(
            f"agent {real.name!r} is a real {real.kind}, which would run on this machine with its permission "
            "prompts off. Add --allow-host-agents if that is what you want"
        )
    briefing.check_sources(flow, sources)
    if flow.agents:
        forkserver.start_early()
    if flow.agents or flow.repo:
        toolchain.ensure_on_path("git", *(["tmux"] if flow.agents else []))


def _locked_journal(folder: RunFolder) -> Journal:
    folder.create()
    journal = Journal(folder)
    try:
        journal.lock(wait=False)
    except BlockingIOError:
        raise Failure(f"Run {folder.root.name} is running in another process; stop that first") from None
    return journal


async def _engine(site: Site, journal: Journal, brief: RunBrief | None, sources: Sources) -> Engine:
    if brief:
        return Engine.begin(site, journal, brief)
    try:
        engine = await Engine.replay(site, journal)
    except Damaged as damage:
        raise Failure(f"{site.folder.journal}: {damage}") from None
    if engine is None:
        raise Failure(f"Run {site.folder.root.name} never started; run its Flow again")
    _prepare(engine.planner.brief, site, sources)
    engine.resume()
    return engine


async def _run(
    starting: Awaitable[Engine], decision: dict[str, Any] | None, *, quiet: bool
) -> dict[str, Any]:
    processes.watch_children_without_threads()
    shot = OneShot(await starting)
    steering = asyncio.ensure_future(_steer(shot, decision, quiet))
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, steering.cancel)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await steering
    finally:
        if unpushed := await shot.engine.stop():
            print(f"warning: {visible(unpushed)}", file=sys.stderr)
    folder, planner = shot.engine.run.folder, shot.engine.planner
    if planner.finished and not (unpushed or retention.holds_only_copy(folder, planner.brief.flow)):
        retention.mark_removable(folder)
    return shot.run_object()


async def _steer(shot: OneShot, decision: dict[str, Any] | None, quiet: bool) -> None:
    planner = shot.engine.planner
    if decision is None and planner.standing().phase == "Failed":
        decision = {"action": "retry"}
    try:
        if decision:
            shot.decide(**decision)
    except Refusal as refusal:
        raise Failure(f"--decide: {refusal.message}") from None
    attended = sys.stdin.isatty() and sys.stderr.isatty()
    while True:
        if quiet:
            await shot.follow(None, attended=attended)
        else:
            with importing.quickly():
                from clawflow.client.tree import LiveTree

            with LiveTree() as tree:
                try:
                    await shot.follow(tree.update, attended=attended)
                finally:
                    tree.update(shot.run_object())
        if planner.finished or not attended:
            return
        from clawflow.cli.asking import ask

        if not await ask(shot):
            return
