"""The released clawteam, tmux and git, as the runner drives them."""

import asyncio
import json
import subprocess
import uuid

import psutil
import pytest

from clawflow import processes
from clawflow.host.protocol import Usage
from clawflow.runner.clawteam import board as board_module
from clawflow.runner.clawteam import calls
from clawflow.runner.clawteam.board import Board
from clawflow.runner.clawteam.calls import ClawteamError
from clawflow.runner.clawteam.team import Team


@pytest.fixture
async def team(tmp_path):
    folder = tmp_path / ("deep 'folder' " * 10) / "clawteam"
    uid = str(uuid.uuid4())
    team = Team(folder, tmp_path, uid, leader="lead", description="a test")
    team.folder = folder
    yield team
    await team.close()
    processes.sweep(uid)


def shown(team, *args):
    argv = [team.folder / "bin" / "clawteam", "--json", *args]
    return json.loads(subprocess.run(argv, check=True, capture_output=True, cwd="/").stdout)


def fork_servers():
    return [p for p in psutil.Process().children() if p.cmdline()[-1:] == [calls.forkserver.__file__]]


async def test_twelve_spawns_at_once_lose_no_member_or_window(team):
    names = {f"agent-{index}" for index in range(12)}
    for name in names:
        team.worktree(name).mkdir(parents=True)
    await asyncio.gather(*(team.spawn(name, "custom", ["cat"]) for name in names))

    assert {member["name"] for member in shown(team, "team", "status", "run")["members"]} == names | {"lead"}
    assert set(json.loads((team.folder / "data/teams/run/spawn_registry.json").read_text())) == names


async def test_spawning_again_keeps_the_worktree_and_spares_a_similar_name(team):
    for name in ("coder", "coder-2"):
        team.worktree(name).mkdir(parents=True)
        await team.spawn(name, "custom", ["cat"])
    (team.worktree("coder") / "draft").write_text("unsaved")
    await team.tmux.close_window("coder")
    await team.tmux.close_window("coder")
    await team.spawn("coder", "custom", ["cat"])

    assert (team.worktree("coder") / "draft").read_text() == "unsaved"
    attach = subprocess.run([team.folder / "bin" / "attach", "nobody"], capture_output=True, text=True)
    assert attach.returncode == 1
    assert sorted(attach.stderr.split("now:")[1].split()) == ["coder", "coder-2"]


async def test_the_fork_server_leaves_when_idle_and_comes_back_when_called(team, monkeypatch):
    monkeypatch.setattr(calls, "IDLE_SECONDS", 0.01)
    await team.open()
    await asyncio.sleep(0.05)
    assert fork_servers() == []
    assert json.loads(await team.clawteam.call("task", "list", "run")) == []


async def test_a_killed_fork_server_fails_one_call_and_is_replaced(team):
    await team.open()
    (server,) = fork_servers()
    server.kill()
    with pytest.raises(ClawteamError, match="without an answer"):
        await team.clawteam.call("task", "list", "run")
    assert json.loads(await team.clawteam.call("task", "list", "run")) == []


async def test_the_board_takes_any_text_and_changes_that_an_earlier_runner_left(team):
    text = "--force [/red] $(touch x) 你好\n-x"
    crashed = Board(team, team.folder / "outbox", pytest.fail)
    crashed.plan("later", "coder")
    crashed.move("-fix", "coder", "in_progress", "")
    crashed._sender.cancel()
    board = Board(team, team.folder / "outbox", pytest.fail)
    board.move("-fix", "coder", "completed", text)
    board.plan("-fix", "coder")
    board.report("-fix", "coder", text)
    board.charge("coder", Usage(10, 5, 0.25), "m")
    await board.close()

    state = shown(team, "board", "show", "run")
    assert [(t["subject"], t["description"]) for t in state["tasks"]["completed"]] == [("-fix", text)]
    assert [t["subject"] for t in state["tasks"]["pending"]] == ["later"]
    assert [(m["from"], m["content"]) for m in state["messages"]] == [("coder", text)]
    assert state["cost"]["totalCostCents"] == 25


async def test_a_full_board_reuses_completed_cards(team, monkeypatch):
    monkeypatch.setattr(board_module, "MAX_CARDS", 3)
    board = Board(team, team.folder / "outbox", pytest.fail)
    board.move("broken", "coder", "blocked", "Failed")
    for index in range(6):
        board.move(f"each[{index}].a", "coder", "completed", "")
    await board.close()

    subjects = {task["subject"] for task in shown(team, "task", "list", "run")}
    assert subjects == {"broken", "each[4].a", "each[5].a"}
