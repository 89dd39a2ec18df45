"""A real operator process with local runners, serving one namespace of the session's API server."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path

import pytest

from tests.support.control_plane import Kubectl, eventually
from tests.support.flows import manifest

FINISHED = ("Succeeded", "Failed", "Cancelled")


def condition(resource, type_):
    return next((it for it in resource["status"].get("conditions", []) if it["type"] == type_), {})


def task(run, id_):
    return next((it for it in run["status"].get("tasks", []) if it["id"] == id_), {})


def check_conventions(run):
    """What holds for every status that the operator writes for a Run."""
    status, phase = run["status"], run["status"]["phase"]
    outcome = str(phase == "Succeeded") if phase in FINISHED else "Unknown"
    abnormal = {"Unknown": {"Reconciling": "True"}, "False": {"Stalled": "True"}, "True": {}}[outcome]
    conditions = [it for it in status["conditions"] if it["type"] != "Notified"]
    states = {it["type"]: it["status"] for it in conditions}
    assert states == {"Succeeded": outcome, "Ready": outcome, **abnormal}
    for it in conditions:
        assert it["observedGeneration"] == status["observedGeneration"] <= run["metadata"]["generation"]
        assert (it["reason"], it["message"]) == (status.get("reason", phase), status.get("message", ""))
    assert ("finishedAt" in status) == (phase in FINISHED)
    assert len(json.dumps(status, separators=(",", ":"), ensure_ascii=False).encode()) < 512 * 1024


class Operator:
    """`with Operator(kubectl, folder) as operator:`. Leaving it also ends its runners and their tasks."""

    def __init__(self, kubectl, directory, *flags, pools=None, env=None):
        self.kubectl = kubectl
        self.directory = Path(directory)
        self.flags = flags
        self.env = ({"CLAWFLOW_POOLS": json.dumps(pools)} if pools else {}) | (env or {})
        self.log = self.directory / "operator.log"
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        from clawflow import processes

        self.kill()
        for state in self.directory.glob("runners/*"):
            if pid := self._pid(state.name):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            processes.sweep(state.name)

    def start(self, until="ready"):
        """Start it, or start it again, and wait for it to log `until`."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        seen = len(self.logged(until))
        argv = [sys.executable, "-m", "clawflow", "operator", "--local", self.directory]
        argv += ["--namespace", self.kubectl.namespace, "--port", str(self.port), *self.flags]
        with self.log.open("ab") as log:
            env = os.environ | self.kubectl.env | self.env
            self.process = subprocess.Popen(argv, stdout=log, stderr=log, env=env)
        if until:
            eventually(lambda: len(self.logged(until)) > seen or self.process.poll() is not None, 90)
            assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        """`kill -9`. Its runners go on."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def restart(self):
        self.kill()
        self.start()

    def logged(self, event):
        lines = self.log.read_text().splitlines(keepends=True) if self.log.exists() else []
        entries = (json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n"))
        return [entry for entry in entries if entry["event"] == event]

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}") as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        from prometheus_client.parser import text_string_to_metric_families

        samples = (
            it for family in text_string_to_metric_families(self.get("/metrics")) for it in family.samples
        )
        return sum(it.value for it in samples if it.name == name and labels.items() <= it.labels.items())

    def submit(self, flow, name=None, **spec):
        """Apply a Run of a Flow's spec (inline) or of a Flow's name. Returns the Run's name."""
        name = name or f"run-{uuid.uuid4().hex[:6]}"
        source = {"flowRef": {"name": flow}} if isinstance(flow, str) else {"flow": flow}
        self.kubectl.apply(manifest("Run", name, source | spec))
        return name

    def run(self, flow, name=None, **spec):
        """Submit, and return the finished Run."""
        return self.finished(self.submit(flow, name, **spec))

    def wait(self, name, check=lambda status: True, timeout=90, **fields):
        """Return the Run once its status passes `check` and has these fields."""

        def holds(run):
            return run["status"]["phase"] and fields.items() <= run["status"].items() and check(run["status"])

        try:
            run = self.kubectl.wait("crun", name, holds, timeout)
        except pytest.fail.Exception:
            for log in (self.log, *self.directory.glob(f"runs/*/{name}-*/runner.log")):
                print(f"--- {log}\n{log.read_text()[-4000:]}")
            raise
        check_conventions(run)
        return run

    def finished(self, name, timeout=90):
        return self.wait(name, lambda status: status["phase"] in FINISHED, timeout)

    def waiting(self, name):
        """Return the Run once there is something for a Decision to answer."""
        return self.wait(name, lambda status: status["waits"])

    def released(self, name):
        return self.wait(name, lambda status: status["runner"]["state"] == "Released")

    def patch(self, name, **spec):
        self.kubectl("patch", "crun", name, "--type=merge", "-p", json.dumps({"spec": spec}))

    def decide(self, run, action, name=None, kubectl=None, **spec):
        """Apply a Decision, and return its `Accepted` condition once that is True or False."""
        name = name or f"{action}-{uuid.uuid4().hex[:6]}"
        (kubectl or self.kubectl).apply(manifest("Decision", name, {"run": run, "action": action, **spec}))
        return self.verdict(name)

    def verdict(self, decision):
        settled = self.kubectl.wait(
            "cdecision", decision, lambda it: condition(it, "Accepted")["status"] != "Unknown"
        )
        return condition(settled, "Accepted")

    def events(self, name):
        return self.kubectl.get("events", None, f"--field-selector=involvedObject.name={name}")

    def runner_pid(self, run):
        """Of a Run object; None if it has no live runner."""
        return self._pid(run["metadata"]["uid"])

    def _pid(self, uid):
        import psutil

        with contextlib.suppress(FileNotFoundError, ValueError, psutil.Error):
            pid = int((self.directory / "runners" / uid / "pid").read_text())
            return pid if any(uid in argument for argument in psutil.Process(pid).cmdline()) else None
        return None


@pytest.fixture
def start_operator(kubectl, tmp_path_factory):
    """`start_operator(*flags, pools=, env=)`: an operator of this test's own, for the `kubectl` namespace."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Operator(kubectl, tmp_path_factory.mktemp("operator"), *flags, **options)
        )


@pytest.fixture
def operator(start_operator):
    return start_operator()


@pytest.fixture(scope="session")
def shared_operator(control_plane, tmp_path_factory):
    """Saves a start, for tests that leave it running and use names of their own. Use its `.kubectl`."""
    kubectl = Kubectl(control_plane.kubeconfig).in_new_namespace()
    with Operator(kubectl, tmp_path_factory.mktemp("shared-operator")) as started:
        yield started
