"""The model's rules for what follows the first result: feedback, repairs, and merges of all agents or of some."""

from tests.landing.model import Model, Work, files, with_foundations
from tests.landing.outline import Outline, is_fix


class Revisions:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.model = Model(outline)
        self.delivered = Model(outline)  # as it was when all tasks last passed
        self.rerun = ""  # the feedback or repair in which the Flow is being gone through again
        self.chosen: tuple[str, ...] = ()  # the agents whose work is being merged, if not all
        self.target: set[Work] = set()
        self._landed: set[Work] = set()  # the part of the result that the target has
        self._merging_with: set[Work] = set()  # the target, if the result was unfit to be merged with it

    def succeed(self, place: str, work: Work | None) -> None:
        """A script that succeeds without `work` was skipped by a person, which lets its earlier commit stand."""
        model, task = self.model, self.outline.task(place)
        model.phases[place] = "succeeded"
        if "commit" in task:
            earlier = [it for it in self.delivered.kept() if it.place == place]
            if work:
                landed = (it for it in self._landed if it.place == place)
                work.removed |= {fact for it in (*earlier, *landed) for fact in it.added}
            else:
                for other in model.done:
                    other.removed -= {fact for it in earlier for fact in it.added}
            model.done += [work] if work else earlier
        elif work and task["type"] == "agent" and (work.changed or not is_fix(place)):
            model.done.append(work)

    def deliver(self, *, unfit_with_target: bool) -> None:
        self._drop_unchosen()
        model = self.model
        model.done = [*model.kept(), Work(removed=model.outdated(model.result()), changed=True)]
        for work in model.done:
            work.delivered = bool(work.agent)
            if work.agent not in self.outline.private:
                work.seat = None  # from here on, tasks go by the graph and by the fixes
        self.delivered, self.rerun = Model(self.outline, dict(model.phases), list(model.done)), ""
        self._merging_with = set(self.target) if unfit_with_target else set()

    def checks(self) -> list[str]:
        tasks = map(self.outline.task, self.model.last_tasks())
        return ["flow"] if "check" in self.outline.flow else [it["id"] for it in tasks if "check" in it]

    def begin_feedback(self) -> None:
        """If the last round failed, its fixes are still to be judged, and the rest of it is forgotten."""
        self._drop_unchosen()
        private = [work for work in self.model.done if work.agent in self.outline.private]
        done = list(dict.fromkeys([*self.delivered.done, *self.pending_fixes(), *private]))
        self.model, self.rerun = Model(self.outline, dict(self.delivered.phases), done), ""

    def pending_fixes(self) -> list[Work]:
        return [work for work in self.model.done if is_fix(work.place) and not work.delivered]

    def fix(self, place: str) -> Work:
        agent = self.outline.task(place)["agent"]
        if is_repair := place.startswith("repair"):
            self._take_in(self._merging_with)
        fix = self.delivered.fix_by(agent, place)
        fix.seat = (agent, "") if agent in self.outline.private else None
        own = [*self.model.own(fix.seat, place), *(it for it in self.pending_fixes() if it.agent == agent)]
        fix.built_on |= with_foundations(own) | (self.delivered.result() if is_repair else set())
        return fix

    def is_reached(self, place: str) -> bool:
        """The fix of a `merge: never` agent changes only its reports, so it counts only if the agent has a task."""
        return any(
            self.model.precedes(fix, place)
            for fix in self.pending_fixes()
            if fix.agent not in self.outline.private
            or any(self.outline.task(it)["agent"] == fix.agent for it in fix.revises or ())
        )

    def stands(self, place: str) -> bool:
        """Whether an agent's task keeps its work when the Flow is gone through again. One that advises does not."""
        agent = self.outline.task(place)["agent"]
        advises = agent in self.outline.private or agent == self.outline.leader
        return not advises and any(work.place == place for work in self.delivered.done)

    def begin_rerun(self, rerun: str) -> None:
        """The commit of a script that a fix has reached is out, until the script runs again or is skipped."""
        self.rerun, model = rerun, self.model
        self.outline.apart.clear()
        model.done = [it for it in model.done if not (it.is_scripts and self.is_reached(it.place))]

    def land(self) -> None:
        self._drop_unchosen()
        self.target |= (result := self.model.result())
        self._take_in(result)

    def _take_in(self, landed: set[Work]) -> None:
        """What the target has stays in the result's history."""
        self._landed |= landed
        for model in (self.model, self.delivered):
            model.done.append(Work(built_on=set(self._landed)))

    def _drop_unchosen(self) -> None:
        """The chosen agents' work stays, and scripts' commits that need no other agent.

        What they built on comes with them, even a script's commit that was replaced since.
        """
        if not self.chosen:
            return
        done = self.model.done
        unchosen = {
            it for it in self.model.result() if it.agent and it.changed and it.agent not in self.chosen
        }
        scripts = (it for it in done if it.is_scripts and unchosen.isdisjoint(it.built_on))
        chosen = with_foundations([*scripts, *(it for it in done if it.agent in self.chosen and it.changed)])
        chosen |= self._landed
        idle = (it for it in done if all(each in chosen for each in (it, *it.built_on) if each.changed))
        private = (it for it in done if it.agent in self.outline.private)
        standing = (it for it in chosen if not it.is_scripts or it.added <= files(chosen))
        self.model.done = [*standing, *(it for it in idle if not it.changed), *private]
        self.delivered.done, self.chosen = list(self.model.done), ()
