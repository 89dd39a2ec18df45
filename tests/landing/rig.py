"""Plays one seed: the real engine, planner, steps, publisher and git, with runners that are killed and replaced.

Only the agent's host is scripted, since clawteam and tmux take seconds to start. Each runner is a fork of this
process, which saves its imports and lets it die by SIGKILL.
"""

import asyncio
import os
import pkgutil
import random
import signal
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from clawflow import processes
from clawflow.api.flow import FlowSpec
from clawflow.api.validation import pin
from clawflow.api.wire import Publish, Published, RunBrief
from clawflow.host import protocol
from clawflow.local.oneshot import OneShot
from clawflow.publisher.local import Publisher
from clawflow.runner.agents import session
from clawflow.runner.clawteam.board import Board
from clawflow.runner.context import Site
from clawflow.runner.engine import Engine
from clawflow.runner.folder import RunFolder
from clawflow.runner.journal import Journal
from tests.landing import agent, person
from tests.landing.diary import Diary
from tests.landing.drawing import draw_flow
from tests.landing.remote import Remote

_HANG_SECONDS = 200


def import_ahead() -> None:
    """What a runner imports on first use, each fork would import again."""
    for package in ("clawflow.planner", "clawflow.runner.agents", "clawflow.runner.steps"):
        for module in pkgutil.iter_modules(import_module(package).__path__):
            if module.name not in ("code", "http", "message"):  # none is drawn, and their libraries are large
                import_module(f"{package}.{module.name}")


class Example:
    def __init__(self, seed: int, root: Path) -> None:
        self.seed = seed
        self.root = root
        self.site = Site(RunFolder(root / "run"), root / "mounts")
        self.diary = Diary(root / "diary", self.site.folder.journal)
        self.remote = Remote(root / "remote.git", self.diary)
        self.flow = draw_flow(seed)
        self.flow["repo"]["url"] = str(self.remote.path)
        files = {"DIARY": self.diary.file, "JOURNAL": self.diary.journal}
        self.flow["env"] = [{"name": name, "value": str(file)} for name, file in files.items()]
        self._restlessness = self.dice("colleague").choice([0, 0, 0.15, 0.4])

    def dice(self, *purpose: object) -> random.Random:
        """Dice of their own for each choice, so that neither a kill nor the order of tasks changes the others."""
        return random.Random(f"{self.seed} {purpose}")

    def play(self) -> None:
        self.remote.create()
        dice = self.dice("kills")
        fuses = [dice.randint(1, 120) for _ in range(dice.choice([0, 0, 0, 1, 1, 3]))]
        for fuse in [*fuses, None]:
            if (pid := os.fork()) == 0:
                self._be_the_runner(fuse)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            self.remote.note_landing()
            if code == 0:
                return
            assert fuse and code == -signal.SIGKILL, f"the runner crashed or hung, and ended with {code}"

    def maybe_move_target(self, *occasion: object) -> None:
        has_cloned = any(entry.kind in ("turn", "script") for entry in self.diary.read())
        if has_cloned and (dice := self.dice("move", *occasion)).random() < self._restlessness:
            self.remote.move(dice)

    def next_decision(self, status: dict[str, Any]) -> dict[str, Any] | None:
        self.remote.note_landing()
        number = sum(entry.kind == "decided" for entry in self.diary.read())
        self.maybe_move_target("decision", number)
        if decision := person.decide(self.dice("decision", number), status, number):
            self.diary.write("decided", decision["action"])
        return decision

    def _be_the_runner(self, fuse: int | None) -> None:
        try:
            signal.alarm(_HANG_SECONDS)
            _script_the_hosts(self)
            _race_the_publisher(self)
            if fuse:
                _light(fuse)
            self.site.folder.create()
            with self.site.folder.holding_temporary_files():
                asyncio.run(self._steer())
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    async def _steer(self) -> None:
        processes.watch_children_without_threads()
        journal = Journal(self.site.folder)
        journal.lock(wait=True)
        if engine := await Engine.replay(self.site, journal):
            self.remote.note_landing()  # a push can outlive the runner that began it
            engine.resume()
        shot = OneShot(engine or Engine.begin(self.site, journal, self.brief()))
        while True:
            await shot.follow(None, attended=True)
            if not (decision := self.next_decision(shot.run_object()["status"])):
                break
            shot.decide(**decision)
        assert not await shot.engine.stop()

    def brief(self) -> RunBrief:
        flow = pin(FlowSpec.model_validate(self.flow), {})
        uid = f"{self.seed:08d}-{self.root.name}"  # a new runner ends every process that has this mark
        return RunBrief(name="drawn", namespace="local", uid=uid, flow_name="drawn", flow=flow, inputs={})


def _race_the_publisher(example: Example) -> None:
    """The colleague may get in between the check of a merge and its push."""
    publish = Publisher.publish

    async def raced(publisher: Publisher, order: Publish) -> Published:
        example.maybe_move_target("publish", order.id)
        outcome = await publish(publisher, order)
        example.remote.note_landing()
        return outcome

    Publisher.publish = raced


def _script_the_hosts(example: Example) -> None:
    class ScriptedLink:
        alive = True

        def __init__(self, *where: object) -> None:
            self._folder = Path()

        def send(self, order: protocol.Configure) -> None:
            self._folder = Path(order.cwd)

        async def ask(self, turn: protocol.Turn, on_usage: object) -> protocol.TurnResult:
            await asyncio.sleep(example.dice("delay", turn.label).choice([0, 0, 0.02, 0.06]))
            text = agent.take_turn(example.seed, example.diary, turn.label, turn.prompt, self._folder)
            return protocol.TurnResult(text)

        async def start(self, *kind: str) -> None:
            pass

        stop = kill = abandon = start

    session.Link = ScriptedLink
    Board._post = lambda board, change: None


def _light(fuse: int) -> None:
    """Kill this runner when it has started `fuse` commands and journal records. A record is left torn."""
    start, write = processes.start, Journal.write

    def is_spent() -> bool:
        nonlocal fuse
        fuse -= 1
        return fuse == 0

    async def fatal_start(*arguments: Any, **options: Any) -> processes.Tree:
        tree = await start(*arguments, **options)
        if is_spent():
            os.kill(os.getpid(), signal.SIGKILL)
        return tree

    def fatal_write(journal: Journal, line: bytes) -> None:
        if is_spent():
            write(journal, line[: len(line) // 2])
            journal.flush(durably=False)
            os.kill(os.getpid(), signal.SIGKILL)
        write(journal, line)

    processes.start, Journal.write = fatal_start, fatal_write
