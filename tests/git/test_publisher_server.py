"""The publisher as its own process, as in a pod."""

import asyncio
import os
import socket
import subprocess
import sys

import httpx
import pytest

from clawflow.api import wire
from clawflow.publisher.client import PublisherClient
from clawflow.publisher.exchange import PublisherError
from clawflow.runner.git.workspace import Workspace
from tests.support.repos import Repo, write_files


def two_free_ports():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, socket.socket() as second:
            port = first.getsockname()[1]
            try:
                second.bind(("127.0.0.1", port + 1))
                return port
            except OSError:
                continue


@pytest.fixture
async def served(rigs, repo, tmp_path):
    """A rig whose workspace talks to a publisher that is still starting, and the operator's port."""
    rig, port = rigs(repo.url, homes={"a": Repo(tmp_path / "home.git", {}).url}), two_free_ports()
    env = os.environ | {
        "CLAWFLOW_PUBLISHER_CONFIG": rig.config.model_dump_json(),
        "CLAWFLOW_PUBLISHER_DIR": str(rig.root / "publisher"),
        "CLAWFLOW_PUBLISHER_HOST": "127.0.0.1",
        "CLAWFLOW_PUBLISHER_PORT": str(port),
        "CLAWFLOW_TOKEN_SHA256": wire.token_hash("token"),
    }
    process = subprocess.Popen([sys.executable, "-m", "clawflow.publisher"], env=env)
    rig.publisher = PublisherClient(f"http://127.0.0.1:{port + 1}")
    rig.workspace = Workspace(rig.root / "run", rig.publisher, rig.config.repo)
    yield rig, port
    process.terminate()
    assert await asyncio.to_thread(process.wait) == 0


async def test_a_runner_works_through_http_and_only_the_operator_moves_the_target(served, repo):
    rig, port = served
    repo.commit({"large": os.urandom(3 << 20)})
    commit = await rig.result({"larger": os.urandom(4 << 20)})
    write_files(await rig.workspace.home("a"), {"MEMORY.md": "1"})
    await rig.workspace.save_home("a", "Remember")
    assert await rig.workspace.close() is None
    with pytest.raises(PublisherError, match="a Run cannot push to") as refusal:
        await rig.publisher.push(None, {"../../main": commit})
    assert refusal.value.kind == "Refused"

    order = wire.Publish(id="1", mode="merge", commit=commit).model_dump_json()
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:

        async def post(port, token, epoch, content=order):
            url = f"http://127.0.0.1:{port}/publish"
            return await http.post(url, content=content, headers=wire.credentials(token, epoch))

        assert (await post(port + 1, "token", 2)).status_code == 404
        assert (await post(port, wire.token_hash("token"), 2)).status_code == 401
        assert (await post(port, "token", 2, "{}")).status_code == 400
        assert (await post(port, "token", 1)).status_code == 409
        assert repo.head() != commit
        assert (await post(port, "token", 2)).json()["commit"] == commit == repo.head()


def test_a_local_runner_loads_no_http_library_for_git():
    program = (
        "import sys, clawflow.publisher.local, clawflow.runner.steps.deliver;"
        "print(sorted({'aiohttp', 'httpx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
