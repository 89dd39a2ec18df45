"""Decides what each of an OC-Flow script's names becomes.

There, all names share one table that any step may write. In a Flow, a task's id is in scope only
after that task, and names no other. A name that fits that rule stays a task's id. Any other
becomes a variable, which a `set` task fills after each step that defined it.
"""

from collections import defaultdict
from typing import Any

from clawflow.api import templates
from clawflow.api.templates import Path
from clawflow.importers.naming import Names
from clawflow.importers.ocflow.outputs import added_keys
from clawflow.importers.ocflow.reading import Step, walk
from clawflow.importers.ocflow.usage import usage_of

_HAVE_TEXT = ("llm", "agent", "skill", "subagent")


class Bindings:
    def __init__(self, top: list[Step], variables: dict[str, Any], source: str) -> None:
        self.steps = list(walk(top))
        self.source = source
        self.given = variables
        self.env: dict[str, None] = {}  # the variables that it expects to inherit; `rewriting` adds them
        self.usage = {step: usage_of(step) for step in self.steps}
        self.outputs: dict[str, list[Step]] = defaultdict(list)  # the steps whose output has this name
        self.setters: dict[str, list[Step]] = defaultdict(list)
        self.readers: dict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            for name in step.names:
                self.outputs[name].append(step)
            if step.type == "set":
                self.setters[step.fields.required("var").strip()].append(step)
            for name in self.usage[step].read - {loop.item for loop in step.loops()}:
                self.readers[name].append(step)
        self.changed = {name for usage in self.usage.values() for name in usage.changed}
        self.computed = self._through_copies({name for use in self.usage.values() for name in use.computed})
        self.numeric = self._through_copies({name for use in self.usage.values() for name in use.numeric})

        loops = [step for step in self.steps if step.type == "loop"]
        named = [*variables, *self.setters]
        self.names = Names([*named, *self.outputs, *self.readers, *(loop.item for loop in loops)])
        self.variables = {name: self.names.variable(name) for name in dict.fromkeys(named)}
        self.ids = {step: self.names.task(step.names[0], step.type) for step in self.steps if step.names}
        self.items = {item: self.names.variable(item) for item in dict.fromkeys(loop.item for loop in loops)}
        self.adapters = {step: self.helper(step, "value") for step in self.ids if self._needs_adapter(step)}
        self.indexes = {loop: self.helper(loop, "index") for loop in loops if self._index_read_deeper(loop)}
        for step in self.ids:
            self._carry(step)

    def helper(self, step: Step, purpose: str) -> str:
        """An id for a task that we add beside `step`."""
        return self.names.task(f"{self.ids.get(step, step.type)}_{purpose}".replace("-", "_"), own=False)

    def holder(self, step: Step) -> str:
        """The task whose output is what the script calls this step's."""
        return self.adapters.get(step) or self.ids[step]

    def carriers(self, step: Step) -> list[str]:
        """The variables to fill with the step's output."""
        own = step.fields.word("var") if step.type == "set" else None
        names = (name for name in step.names if name in self.variables and name != own)
        return list(dict.fromkeys(self.variables[name] for name in names))

    def declared(self) -> dict[str, Any]:
        """`spec.variables`: the script's own, and null for each that may be read before it is set."""
        late = {self.variables[name]: None for name in self.variables if self._outlives_its_steps(name)}
        return late | {self.variables[name]: value for name, value in self.given.items()}

    def shared_by_rounds(self, loop: Step) -> list[str]:
        """The outer names that a loop's rounds change, which rules out running them at once."""
        inside = set(walk(loop.bodies["do"]))
        changed = {name for step in inside for name in self.usage[step].changed}
        return [
            name
            for name in self.variables
            if (name in changed or not inside.isdisjoint(self._writers(name)))
            and (
                name in self.given
                or self._outlives_its_steps(name)
                or not inside.issuperset(self._writers(name))
            )
        ]

    def resolve(self, path: Path, step: Step) -> Path | None:
        """The path in the Flow for one in the script. None if the script never defines its name."""
        name, rest = str(path[0]), path[1:]
        for depth, loop in enumerate(step.loops()):
            if name == loop.item:
                return (self.items[name], *rest)
            if name == f"{loop.item}_index":
                return (self.indexes[loop] if depth else "loopIndex", *rest)
            if name in ("loop_index", "loop_length"):
                return ("loopIndex" if name == "loop_index" else "loopLength", *rest)
        if name == "env" and rest and not self._is_own_env(rest[0]):
            return path
        definers = self.outputs.get(name, [])
        if name in self.variables:
            is_text = rest[:1] == ("text",) and not any(definer.type in _HAVE_TEXT for definer in definers)
            is_alias = definers and (rest[:1] == ("output",) or is_text)
            return (self.variables[name], *(rest[1:] if is_alias else rest))
        return (self.holder(definers[0]), *rest) if definers else None

    def keys_read(self, step: Step) -> set[str]:
        """The keys that the script may look up in this step's output, or in what it copies that into."""
        names, keys = list(step.names), set()
        for name in names:
            for reader in self.steps if name in self.items else self.readers.get(name, []):
                usage = self.usage[reader]
                if name in usage.read:
                    keys |= {key for owner, key in usage.keys if owner in (name, "")}
                    names += [copy for copy in self._copies(reader) if copy not in names]
        return keys

    def _copies(self, reader: Step) -> list[str]:
        """The names in which a step may leave what it has read."""
        if reader.type == "loop":
            return [reader.item]
        if reader.type == "set":
            return [*reader.names, reader.fields.word("var")]
        return [*reader.names, *self.usage[reader].changed] if reader.type == "code" else []

    def is_list(self, path: Path) -> bool:
        name = str(path[0])
        return len(path) == 1 and isinstance(self.given.get(name), list) and not self._writers(name)

    def _is_own_env(self, key: str | int) -> bool:
        own = self.given.get("env")
        return "env" in self.outputs or (isinstance(own, dict) and key in own)

    def _writers(self, name: str) -> list[Step]:
        return self.outputs.get(name, []) + self.setters.get(name, [])

    def _outlives_its_steps(self, name: str) -> bool:
        sure = [writer for writer in self._writers(name) if not may_give_nothing(writer)]
        return any(not any(map(reader.follows, sure)) for reader in self.readers.get(name, []))

    def _carry(self, step: Step) -> None:
        """Give a variable to each of the step's names that cannot stay its id."""
        alone = [name for name in step.names if name not in self.variables and len(self.outputs[name]) == 1]
        for name in step.names:
            if name not in alone and name not in self.variables and self.readers.get(name):
                self.variables[name] = self.names.variable(f"{name}_latest")
        readers = [reader for name in alone for reader in self.readers.get(name, [])]
        if readers and (self.changed.intersection(alone) or not all(reader.sees(step) for reader in readers)):
            # One variable for its id and its export, since a change through one shows through the other.
            wanted = alone[-1] if alone[-1] != step.names[0] else f"{alone[-1]}_latest"
            self.variables |= dict.fromkeys(alone, self.names.variable(wanted))

    def _needs_adapter(self, step: Step) -> bool:
        """Whether the script relies on a form of this step's output that a Flow's task doesn't give."""
        if step.type == "script":
            return not self.computed.isdisjoint(step.names)
        if step.type == "wait_subagents":
            return "status" in self.source or "classification" in self.source
        return bool(added_keys(step, self.keys_read(step)))

    def _index_read_deeper(self, loop: Step) -> bool:
        readers = self.readers.get(f"{loop.item}_index", [])
        return any(loop in reader.loops()[1:] for reader in readers)

    def _through_copies(self, names: set[str]) -> set[str]:
        """`names`, and those that a `set` copies into one of them."""
        pending = list(names)
        while pending:
            for setter in self.setters.get(pending.pop(), []):
                match templates.parse(setter.fields.text("value")):
                    case [templates.Template(path)] if path[0] not in names:
                        names.add(str(path[0]))
                        pending.append(str(path[0]))
        return names


def may_give_nothing(step: Step) -> bool:
    return step.fields.has("when") or step.fields.word("on_error") in ("skip", "ask")
