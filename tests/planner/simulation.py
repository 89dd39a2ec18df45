"""Drives a planner in virtual time. The test says when each task ends, and how."""

from clawflow.api.status import RunProgress
from clawflow.api.validation import parse_flow
from clawflow.api.wire import RunBrief
from clawflow.planner import events
from clawflow.planner.jobs import Start, Stop
from clawflow.planner.planner import Planner
from clawflow.planner.view import View
from clawflow.runner.journal import Journal
from clawflow.runner.values import render


def task(id_, *needs, **fields):
    return {"id": id_, "type": "script", "command": "true", "dependsOn": list(needs), **fields}


def turn(id_, agent, *needs, **fields):
    return {"id": id_, "type": "agent", "agent": agent, "prompt": "work", "dependsOn": list(needs), **fields}


def loop(id_, *do, **fields):
    return {"id": id_, "type": "loop", "do": list(do), **fields}


def agents(*names, **fields):
    return [{"name": name, "kind": "claude", **fields.get(name, {})} for name in names]


class Simulation:
    def __init__(self, inputs=None, /, **spec):
        brief = RunBrief(name="r", namespace="n", uid="u" * 8, flow=parse_flow(spec), inputs=inputs or {})
        self.now = 1_800_000_000.0
        self.journal = [events.Begun(self.now, brief.dump())]
        self.planner = Planner(self.journal[0])
        self.view = View(self.planner, lambda text: text)
        self.jobs, self.actions, self.started = {}, [], []
        self._serve()

    @property
    def running(self):
        return list(self.jobs)

    @property
    def status(self):
        return RunProgress.model_validate(self.view.status())

    @property
    def standing(self):
        return self.status.phase, self.status.reason

    def task(self, path):
        return next(task for task in self.status.tasks if task.id == path)

    def state(self, path):
        return self.task(path).phase, self.task(path).conditions[0].reason

    def finish(self, path, output=None, **result):
        del self.jobs[path]
        self.send(events.Finished(self.now, path, output, **result))

    def finish_all(self):
        while self.jobs:
            self.finish(self.running[0], self.running[0])

    def fail(self, path, reason="ExitCode", message="broke"):
        del self.jobs[path]
        self.send(events.Failed(self.now, path, reason, message))

    def sleep(self, seconds):
        until = self.now + seconds
        while (timer := self.planner.next_timer()) and timer[0] <= until:
            self.now = max(self.now, timer[0])
            self.send(events.Fired(self.now, timer[1]))
        self.now = until

    def order(self, type_, **fields):
        self.send(events.Ordered(self.now, {"type": type_, **fields}))

    def decide(self, action, wait=None, **fields):
        wait = wait or next(it.id for it in self.status.waits if action in it.actions)
        self.order(
            "decided", uid=f"d{len(self.journal)}", name="d", wait=wait, action=action, by="ana", **fields
        )

    def restart(self):
        """As a new runner would: from the journal alone."""
        self.planner = Planner(self.journal[0])
        self.view = View(self.planner, lambda text: text)
        for event in self.journal[1:]:
            self.planner.apply(event)
        self.jobs = {}
        self.send(events.Restarted(self.now))

    def send(self, event):
        self._apply(event)
        self._serve()

    def _apply(self, event):
        self.journal.append(Journal.encode(event)[1])
        for action in self.planner.apply(Journal.encode(event)[1]):
            self.actions.append(action)
            if isinstance(action, Start):
                self.jobs[action.job.path] = action.job

    def _serve(self):
        """Start what may start, and do the planner's own errands at once."""
        while True:
            while path := self.planner.startable():
                self._apply(events.Started(self.now, path))
                if not self._is_errand(self.jobs[path]):
                    self.started.append(path)
            stopped = [path for path, it in self.planner.course.stage.running.items() if it.withdrawn]
            errand = next((job for job in self.jobs.values() if self._is_errand(job)), None)
            if stopped:
                assert Stop(stopped[0]) in self.actions
                del self.jobs[stopped[0]]
                self._apply(events.Failed(self.now, stopped[0], "Cancelled", "stopped"))
            elif errand:
                del self.jobs[errand.path]
                self._apply(self._do(errand))
            else:
                return

    def _is_errand(self, job):
        return job.task.type in ("evaluate", "close", "deliver", "setAside", "set")

    def _do(self, job):
        task = job.task
        if task.type == "set":
            value = render(task.value, job.scope)
            return events.Finished(self.now, job.path, value, changes={task.var: value})
        if task.type == "deliver":
            self.delivered = list(job.upstream.commits())
            joined = {"branch": "clawflow/r/result", "commit": "+".join(self.delivered)}
            output = (
                {"state": "Pushed", "diffStat": "1 file changed", "target": "main", **joined}
                if self.delivered
                else None
            )
            if output and job.checks:
                output |= {"check": "Passed", "tree": f"tree of {output['commit']}"}
            return events.Finished(self.now, job.path, output or {"state": "NoChanges"})
        if task.type != "evaluate":
            return events.Finished(self.now, job.path)
        try:
            value = (
                bool(eval(task.expression, {}, job.scope))
                if task.expression
                else render(task.template, job.scope)
            )
        except Exception as error:
            return events.Failed(self.now, job.path, "ExpressionError", str(error))
        return events.Finished(self.now, job.path, value)
