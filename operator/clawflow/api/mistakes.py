"""A mistake in a manifest and the place it is in, in words that say what to do."""

import copy
import difflib
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from clawflow.api.base import Model
from clawflow.api.tasks import MessageTask, Task, WaitSubagentsTask

M = TypeVar("M", bound=Model)
Place = tuple[str | int, ...]


class Mistake(NamedTuple):
    place: Place
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place).lstrip(
            "."
        )

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.place else self.message


class Invalid(Exception):
    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = list(dict.fromkeys(mistakes))
        super().__init__("; ".join(map(str, self.mistakes)))


def nearest(name: object, known: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    by_lowercase = {word.lower(): word for word in known}
    close = difflib.get_close_matches(str(name).lower(), by_lowercase, n=1)
    return f"; did you mean {by_lowercase[close[0]]!r}?" if close else ""


def parse(model: type[M], data: object, place: Place = ("spec",)) -> M:
    """`data` as a model, checked field by field. Raises Invalid."""
    try:
        return model.model_validate(data, by_name=False)
    except ValidationError as error:
        by_place: dict[Place, str] = {}
        empty: set[Place] = set()
        for details in error.errors():
            where, owner = _locate(model, data, details)
            if details["input"] is None and where and where[-1] in _fields(owner):
                empty.add(where)
            by_place.setdefault(where, _explain(details, owner))  # a union fails once per alternative
    if not empty:
        raise Invalid(Mistake(place + where, message) for where, message in by_place.items())
    # The API server drops a field that has nothing after its colon, so here it counts as absent too.
    pruned: Any = copy.deepcopy(data)
    for *parents, field in empty:
        del functools.reduce(operator.getitem, parents, pruned)[field]
    return parse(model, pruned, place)


def _models_in(annotation: object) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _fields(model: type[Model]) -> dict[str, object]:
    return {info.serialization_alias or name: info.annotation for name, info in model.model_fields.items()}


def task_models() -> dict[str, type[Model]]:
    return {get_args(model.model_fields["type"].annotation)[0]: model for model in _models_in(Task)}


def _locate(model: type[Model], data: Any, details: ErrorDetails) -> tuple[Place, type[Model]]:
    """The place as the user wrote it, without the union tags that pydantic puts in, and the model there."""
    place: list[str | int] = []
    parts = list(details["loc"])
    while parts:
        part = parts.pop(0)
        if isinstance(data, Mapping) and part in data:
            if parts:
                model = next(_models_in(_fields(model).get(str(part))), model)
        elif not (isinstance(data, Sequence) and isinstance(part, int)):
            if details["type"] == "missing":
                place.append(part)
            break
        place.append(part)
        data = data[part]
        if isinstance(part, int) and parts and isinstance(data, Mapping) and parts[0] == data.get("type"):
            model = task_models().get(str(parts.pop(0)), model)
    return tuple(place), model


def _explain(details: ErrorDetails, owner: type[Model]) -> str:
    kind, given, context = details["type"], details["input"], details.get("ctx", {})
    match kind:
        case "extra_forbidden" if owner is MessageTask and details["loc"][-1] == "direct":
            return "was removed, because a message is always sent as it is; delete this field"
        case "literal_error" if owner is WaitSubagentsTask and given == "completed":
            return "`completed` was removed; write `cleanup: keep`, which does the same"
        case "extra_forbidden" | "invalid_key":
            return "unknown field" + nearest(details["loc"][-1], _fields(owner))
        case "missing":
            return "is required"
        case "union_tag_not_found":
            return f"needs a type: one of {', '.join(task_models())}"
        case "union_tag_invalid":
            hint = nearest(context["tag"], task_models()) or f"; the types are {', '.join(task_models())}"
            return f"unknown task type {context['tag']!r}{hint}"
        case "value_error":
            return str(context["error"])
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"needs a mapping of fields, not {type_name(given)}"
        case "string_type" | "literal_error" if isinstance(given, bool):
            words = "true, yes and on" if given else "false, no and off"
            wanted = context.get("expected", "text, so put it in quotes")
            return f"YAML reads a bare {words} as a boolean, but this needs {wanted}"
        case "string_type" if isinstance(given, int | float):
            return f"YAML read this as the number {given}, but it needs text; put it in quotes"
        case "string_type":
            hint = '; put text that holds ": " or starts with { or [ in quotes' if given is not None else ""
            return f"needs text, not {type_name(given)}{hint}"
        case "literal_error":
            return f"must be {context['expected']}, not {str(given)[:60]!r}"
        case "string_pattern_mismatch":
            return f"{given[:80]!r} must match {context['pattern']}"
    return details["msg"].replace("Input should", "must").replace(" after validation", "")


_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def type_name(value: object) -> str:
    """A value's type as a Flow's `inputs` name it, with its article."""
    name = _TYPE_NAMES.get(type(value))
    return "nothing" if name is None else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
