"""`make chaos`: many Runs under seeded faults. Every one must end in a right state, and leave nothing behind.

The seed fixes the Runs and the order of the faults, but not the moments at which those land.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from clawflow.local.control_plane import ControlPlane
from clawflow.local.installation import manifests
from tests.chaos.faults import Faults, Proxy, processes_of
from tests.chaos.patrons import Patron
from tests.support.control_plane import Kubectl, eventually
from tests.support.flows import secret
from tests.support.operator import Operator, condition
from tests.support.repos import GitServer, Repo

AT_ONCE = 6
STUCK_SECONDS = 400
INSIDE = "CLAWFLOW_STORM_INSIDE"


def rage(rng, faults, calm, tally):
    names = list(Faults.WEIGHTS)
    order = rng.sample(names, len(names))  # each kind once, so that a short storm has them all
    while not calm.wait(rng.uniform(1, 4)):
        name = order.pop() if order else rng.choices(names, list(Faults.WEIGHTS.values()))[0]
        tally[name] += getattr(faults, name)()


def serve(patrons, kubectl, uids):
    """Keep some Runs under way until all have ended. A call that meets no API server is made again."""
    waiting, active, moved = list(reversed(patrons)), [], time.monotonic()
    while waiting or active:
        while waiting and len(active) < AT_ONCE:
            active.append(waiting.pop())
        time.sleep(0.7)
        listed = kubectl.run("get", "crun", *(it.name for it in active), "--ignore-not-found", "-o", "json")
        if listed.returncode == 0:
            found = json.loads(listed.stdout or '{"items": []}')
            runs = {run["metadata"]["name"]: run for run in found.get("items", [found])}
            uids.update(run["metadata"]["uid"] for run in runs.values())
            if wanted := [
                json.dumps(it) for patron in active for it in patron.manifests(runs.get(patron.name))
            ]:
                kubectl.run("apply", "-f", "-", stdin="\n".join(wanted))
            if doomed := [patron.name for patron in active if patron.wants_deleting]:
                kubectl.run("delete", "crun", *doomed, "--wait=false")
        if any(patron.done for patron in active):
            active, moved = [patron for patron in active if not patron.done], time.monotonic()
        stuck = {it.name: it.run and it.run["status"].get("message") for it in active}
        assert time.monotonic() - moved < STUCK_SECONDS, f"stuck: {stuck}"


def leftovers(operator, uids, sockets):
    yield from (f"Run {run['metadata']['name']}" for run in operator.kubectl.get("crun"))
    yield from (f"process {it.info['cmdline']}" for it in processes_of(uids))
    for pattern in ("runners/*", "runs/*/*"):
        yield from map(str, operator.directory.glob(pattern))
    yield from map(str, sockets.glob("clawflow-*"))


def storm(count, seed, folder):
    """Returns the problems found."""
    rng, uids, tally, calm = random.Random(seed), set(), Counter(), threading.Event()
    volumes, sockets = folder / "operator/runs", folder / "t"
    volumes.mkdir(parents=True)
    sockets.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", volumes], check=True)
    with contextlib.ExitStack() as stack:
        stack.callback(subprocess.run, ["umount", "--lazy", volumes])
        plane = stack.enter_context(ControlPlane(folder / "plane", manifests()))
        repos = [Repo(folder / f"remote/{number}.git") for number in range(1 + count // 20)]
        git_server = stack.enter_context(GitServer(folder / "remote"))
        kubectl = Kubectl(plane.kubeconfig).in_new_namespace()
        kubectl.apply(secret("git", username=git_server.username, password=git_server.password))
        proxy = Proxy(int(plane.url.rpartition(":")[2]))
        behind = kubectl.kubeconfig.with_name("kubeconfig-proxied")
        behind.write_text(
            kubectl.kubeconfig.read_text().replace(plane.url, f"https://127.0.0.1:{proxy.port}")
        )
        env = {"KUBECONFIG": str(behind), "TMPDIR": str(sockets)}
        operator = stack.enter_context(Operator(kubectl, folder / "operator", env=env))
        patrons = [
            Patron(rng, number, folder, repos[number // 20], git_server.url_of(repos[number // 20]))
            for number in range(count)
        ]
        faults = Faults(rng, plane, proxy, operator, git_server, uids)
        weather = threading.Thread(target=rage, args=(rng, faults, calm, tally))
        weather.start()
        try:
            serve(patrons, kubectl, uids)
        finally:
            calm.set()
            weather.join()

        def verdicts():
            found = {
                it["metadata"]["name"]: condition(it, "Accepted").get("status")
                for it in kubectl.get("cdecision")
            }
            return set(found.values()) <= {"True", "False"} and [found]

        (accepted,) = eventually(verdicts, 120)
        kubectl("delete", "crun", "--all", "--timeout=300s")
        eventually(
            lambda: all(condition(it, "Accepted")["status"] != "True" for it in kubectl.get("cdecision"))
        )
        problems = [f"{it.name} ({it.kind}) {problem}" for it in patrons for problem in it.problems(accepted)]
        problems += [f"left over: {thing}" for thing in leftovers(operator, uids, sockets)]
    print(f"{count} Runs, seed {seed}: {dict(Counter(patron.kind for patron in patrons))}")
    print(f"faults: {dict(tally)}")
    print(
        f"{len(accepted)} Decisions; Runs that failed and were retried: {sum(bool(it.failures) for it in patrons)}"
    )
    return problems


def main():
    parser = argparse.ArgumentParser(prog="make chaos ARGS=")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if INSIDE not in os.environ:
        # The disk that it fills is a small one of its own, mounted where nothing else can see it.
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        argv = [*unshare, sys.executable, "-m", "tests.chaos.storm", *sys.argv[1:]]
        os.execvpe("unshare", argv, os.environ | {INSIDE: "1"})
    with tempfile.TemporaryDirectory(prefix="storm-") as folder:
        problems = storm(arguments.runs, arguments.seed, Path(folder))
    print(*problems, f"{len(problems)} problems", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
