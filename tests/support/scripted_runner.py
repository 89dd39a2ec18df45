"""A script in place of a Run's runner and publisher, on loopback, for tests of what the operator makes of them."""

import json
import queue
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clawflow.api.base import timestamp
from tests.support.control_plane import eventually
from tests.support.flows import script

LONG_AGO = "2020-01-01T00:00:00.000Z"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        if self.path.startswith("/progress"):
            lines = self.server.open_stream()
            while line := lines.get():
                self.wfile.write(line.encode() + b"\n")

    def do_POST(self):
        sent, runner = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if self.path == "/orders":
            runner.seq += 1
            runner.orders += sent["orders"]
            runner.on_orders(sent["orders"])
            answer = {"seq": runner.seq}
        elif self.path == "/publish":
            runner.published.append(sent)
            answer = {"id": sent["id"], **runner.publish(sent)}
        else:
            runner.process.terminate()
            answer = runner.goodbye
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class ScriptedRunner(ThreadingHTTPServer):
    """`publish(order)` gives the publisher's answer, and `on_orders(orders)` may report what follows."""

    def __init__(self, operator, flow):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lines, self.orders, self.published, self.seq = queue.Queue(), [], [], 0
        self.goodbye, self._operator = {"pushed": True}, operator
        self.publish = lambda order: {"commit": order["commit"]}
        self.on_orders = lambda orders: None
        self._last, self._streamed, self._lock = None, False, threading.RLock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        # It takes the place of a runner that an earlier operator left running.
        # After a restart, the operator orders the Runs of one second by their names.
        name = f"scripted-{time.time_ns()}"
        self.name = operator.submit({"steps": [script("a", "true")], **flow}, name, suspend=True)
        uid = operator.wait(self.name)["metadata"]["uid"]
        folder = operator.directory / "runs" / operator.kubectl.namespace / f"{self.name}-{uid[:8]}"
        self.process = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(300)", folder])
        (state := operator.directory / "runners" / uid).mkdir(parents=True)
        (state / "pid").write_text(str(self.process.pid))
        (state / "port").write_text(str(self.server_port))
        operator.patch(self.name, suspend=False)
        self.received("control")

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill the operator in mid-call
            super().handle_error(request, client_address)

    def report(self, applied=(), **status):
        status = {"phase": "Running", "startedAt": LONG_AGO, **status}
        with self._lock:
            self._last = {"status": status, "applied": list(applied)}
            self.repeat()

    def repeat(self):
        """Report the last status again, as one that reflects every order so far."""
        with self._lock:
            if self._last:
                self.lines.put(json.dumps({"seq": self.seq, **self._last}))

    def open_stream(self):
        """As with a real runner, an operator that connects again first gets the status as it is."""
        with self._lock:
            if self._streamed:
                self.lines.put(None)
                self.lines = queue.Queue()
                self.repeat()
            self._streamed = True
            return self.lines

    def wait_until_heard(self):
        """Returns the Run once the operator has acted on a report that was made just now."""
        mark = uuid.uuid4().hex
        self.report(**self._last["status"] | {"result": mark})
        return self._operator.wait(self.name, result=mark)

    def last_ordered(self, seconds_ago):
        """Restart the operator as if that much time had passed. The runner goes on as it was."""
        self._operator.kill()
        patch = json.dumps({"status": {"runner": {"since": timestamp(time.time() - seconds_ago)}}})
        self._operator.kubectl(
            "patch", "crun", self.name, "--subresource=status", "--type=merge", "-p", patch
        )
        self._operator.start()

    def fall_silent(self):
        """Its process lives on, but nothing answers."""
        self.shutdown()
        self.server_close()
        self.lines.put(None)

    def received(self, type_):
        return eventually(lambda: [order for order in self.orders if order["type"] == type_])[-1]

    def offer(self, commit):
        wait = {"id": "review", "actions": ["merge"], "since": LONG_AGO, "commit": commit}
        self.report(phase="Waiting", waits=[wait], delivery={"state": "AwaitingReview", "commit": commit})

    def ask_to_publish(self, commit, decision=None):
        request = {"id": "p", "decision": decision}
        delivery = {"state": "Publishing", "commit": commit, "request": request}
        self.report(delivery=delivery, applied=[decision] if decision else [])


@pytest.fixture
def runner_of(operator):
    """`runner_of(**flow)` starts a Run whose runner is a script."""
    started = []
    yield lambda **flow: started.append(ScriptedRunner(operator, flow)) or started[-1]
    if started:
        operator.kubectl("delete", "crun", "--ignore-not-found", *(runner.name for runner in started))
    for runner in started:
        runner.process.kill()
        runner.process.wait()
        runner.fall_silent()
