"""The storm's users. Each applies one Run, answers what it asks, and then checks what became of it."""

import json

from clawflow.api.base import seconds_of
from tests.support.flows import manifest, script, shell_agent

# A fault may fail a Run only for a reason that names it. Its user then retries the Run, as a person would.
CAUSED_BY_FAULTS = {"RunnerLost", "RepoUnreachable", "AgentError"}
FULL_DISK = ("No space left", "ENOSPC", "unable to write", "failed to write", "Out of diskspace", "is full")
MAX_RETRIES = 8


class Patron:
    def __init__(self, rng, number, folder, repo, repo_url):
        self.name = f"run-{number}"
        self.kind = rng.choice(
            ["scripts", "approval", "auto", "manual", "auto", "manual", "cancel", "delete"]
        )
        self.repo = repo if self.kind in ("auto", "manual", "cancel", "delete") else None
        self.effects = folder / f"{self.name}.effects"
        self.effects.touch()
        self.run = None
        self.ended_at = {}  # when each task ended, as status first showed it
        self.commits = set()  # every commit that status has shown
        self.answered = {}  # each wait that it answered, and with which Decisions
        self.failures = []
        self.done = False
        self._pause = round(rng.uniform(0.1, 1.2), 2)
        self._flow = self._make_flow(repo_url)

    def _effect(self, path):
        return f"echo {path} $(date +%s.%N) >> {self.effects}; sleep {self._pause}"

    def _make_flow(self, repo_url):
        def step(id_, **fields):
            return script(id_, self._effect(id_), **fields)

        def turn(id_, agent, *needs):
            prompt = f"{self._effect(id_)}; echo {id_} > {self.name}-{id_}"
            return {"id": id_, "type": "agent", "agent": agent, "prompt": prompt, "dependsOn": list(needs)}

        flow = {"defaults": {"retries": 2, "retryDelay": 1}}
        if self.kind == "scripts":
            body = [script("s", self._effect("each[{{item}}].s"))]
            each = {"id": "each", "type": "loop", "times": 3, "parallelism": 2, "do": body}
            return flow | {"steps": [step("a"), each, {"type": "wait", "duration": 1}, step("z")]}
        if self.kind == "approval":
            return flow | {"steps": [step("a"), {"id": "gate", "type": "approval"}, step("z")]}
        return flow | {
            "repo": {
                "url": repo_url,
                "secretRef": {"name": "git"},
                "merge": "auto" if self.kind == "auto" else "manual",
            },
            "agents": [shell_agent("x"), shell_agent("y")],
            "tasks": [turn("a", "x"), turn("b", "y"), turn("c", "x", "a", "b"), step("z", dependsOn=["c"])],
        }

    def manifests(self, run):
        """What it applies, given its Run as it is now. Applying the same again is harmless."""
        if self.done:
            return []
        if run is None:
            self.done = self.run is not None
            return [] if self.done else [manifest("Run", self.name, {"flow": self._flow})]
        self.run, status = run, run["status"]
        for task in status.get("tasks", []):
            if task["phase"] == "Succeeded":
                self.ended_at.setdefault(task["id"], seconds_of(task["finishedAt"]))
                self.commits |= {task["commit"]} if "commit" in task else set()
        self.done = self.kind != "delete" and status.get("phase") in ("Succeeded", "Cancelled")
        if status.get("phase") == "Failed" and not status.get("waits"):
            self.failures.append(f"for good: {status['reason']}: {status['message']}")
            self.done = True
        if self.kind in ("cancel", "delete") and self.ended_at and status["phase"] != "Failed":
            return [manifest("Run", self.name, {"flow": self._flow, "cancel": True})] * (
                self.kind == "cancel"
            )
        return [decision for wait in status.get("waits", []) for decision in self._answer(wait, status)]

    @property
    def wants_deleting(self):
        return self.kind == "delete" and self.ended_at and not self.done

    def _answer(self, wait, status):
        if wait["id"] not in self.answered:
            if status["phase"] == "Failed":
                self.failures.append(f"{status['reason']}: {status['message']}")
                assert len(self.failures) <= MAX_RETRIES, f"{self.name}: {self.failures}"
            # Two at once, so that a doubled Decision would show.
            self.answered[wait["id"]] = [f"{self.name}-{len(self.answered)}{twin}" for twin in "ab"]
        spec = {"run": self.name, "action": wait["actions"][0]}
        return [manifest("Decision", name, spec) for name in self.answered[wait["id"]]]

    def problems(self, verdicts):
        """`verdicts` has each Decision's `Accepted` status, by name."""
        status = self.run["status"]
        for failure in self.failures:
            if failure.partition(":")[0] not in CAUSED_BY_FAULTS and not any(
                it in failure for it in FULL_DISK
            ):
                yield f"failed without naming a fault: {failure}"
        effects = [line.split() for line in self.effects.read_text().splitlines()]
        for task, at in effects:
            if float(at) > self.ended_at.get(task, float("inf")) + 0.001:
                yield f"{task} ran again after it had finished"
        if self.kind == "delete":
            yield from self._commit_problems()
            return
        if status["phase"] != ("Cancelled" if self.kind == "cancel" else "Succeeded"):
            yield f"ended as {status['phase']}: {status['message']}"
        elif self.kind != "cancel" and not {"a", "z"} <= {task for task, _ in effects}:
            yield "succeeded without doing its tasks"
        held = sorted(
            name for names in self.answered.values() for name in names if verdicts.get(name) == "True"
        )
        recorded = sorted(decision["name"] for decision in status.get("decisions", []))
        if held != recorded or (self.kind != "cancel" and len(held) != len(self.answered)):
            yield f"Decisions {held} were accepted for {list(self.answered)}, and status has {recorded}"
        if self.repo:
            yield from self._commit_problems()

    def _commit_problems(self):
        own = [name for name in self.repo.files() if name.startswith(f"{self.name}-")]
        expected = [f"{self.name}-{id_}" for id_ in "abc"] if self.kind in ("auto", "manual") else []
        if own != expected:
            yield f"the target branch has {own}, not {expected}"
        # Any branch will do, since a Run deletes its own once their commits have landed or are in `result`.
        if lost := self.commits - set(self.repo.git("rev-list", "--branches").split()):
            yield f"commits {sorted(lost)} are on no branch of the remote: {json.dumps(self.run['status'])[:600]}"
