"""Finds out how each step of an OC-Flow script uses names."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from clawflow.api import expressions, templates
from clawflow.api.expressions import Mode, Parsed
from clawflow.importers.ocflow.reading import Step

_PYTHON: dict[str, Mode] = {"when": "eval", "if": "eval", "until": "eval", "python": "exec", "inline": "exec"}
_BODIES = ("then", "else", "do", "steps")


@dataclass
class Usage:
    read: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)  # read whole in Python, where 5 and "5" differ
    numeric: set[str] = field(default_factory=set)  # set against a number there
    changed: set[str] = field(default_factory=set)  # in place
    # The keys that it may look up, each with the name that its template starts from. Python can pass a
    # value around, so there any attribute or string may be a key of any name, which is written as "".
    keys: set[tuple[str, str]] = field(default_factory=set)


def usage_of(step: Step) -> Usage:
    usage = Usage()
    for key, value in step.fields.peek().items():
        if key not in _BODIES:
            for name, *rest in templates.references(value):
                usage.read.add(str(name))
                usage.keys.update((str(name), str(part)) for part in rest)
        if key in _PYTHON and isinstance(value, str) and value.strip():
            try:
                parsed = expressions.parse(value, _PYTHON[key])
            except ValueError as error:
                if key == "inline":  # may be for a newer Python than ours
                    continue
                raise step.fields.failure(key, str(error)) from None
            _add_python(usage, parsed, sees_names=key != "inline")
    return usage


def _add_python(usage: Usage, parsed: Parsed, sees_names: bool) -> None:
    paths = {use.name: use.path for use in expressions.uses(parsed)} if sees_names else {}
    for node in ast.walk(parsed.tree):
        if isinstance(node, ast.Name) and node.id in parsed.markers:
            paths[node] = parsed.markers[node.id].path
    whole = {node: str(path[0]) for node, path in paths.items() if path[1:] in ((), ("output",))}
    usage.read.update(str(path[0]) for path in paths.values())
    usage.computed.update(whole.values())
    for node in ast.walk(parsed.tree):
        if isinstance(node, ast.Compare | ast.BinOp):
            operands = list(ast.iter_child_nodes(node))
            if any(isinstance(side, ast.Constant) and type(side.value) in (int, float) for side in operands):
                roots = (side.value if isinstance(side, ast.Attribute) else side for side in operands)
                usage.numeric.update(whole[root] for root in roots if root in whole)
    usage.keys.update(("", key) for key in _possible_keys(parsed.tree))
    if sees_names:
        usage.changed |= _changed(parsed.tree)


def _possible_keys(tree: ast.AST) -> Iterator[str]:
    methods = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(key)) | ast.Attribute(_, key) if node not in methods:
                yield key


def _changed(tree: ast.AST) -> set[str]:
    """The names changed in place, with those that they may be other names for."""
    changed = expressions.mutated_names(tree)
    aliases = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.For(ast.Name(name), value):
                aliases.append((name, _sources(value)))
    while more := {source for name, sources in aliases if name in changed for source in sources} - changed:
        changed |= more
    return changed


def _sources(value: ast.expr) -> list[str]:
    match value:
        case ast.Name(name):
            return [name]
        case ast.IfExp(_, one, other):
            return _sources(one) + _sources(other)
        case ast.BoolOp(_, values):
            return [name for each in values for name in _sources(each)]
        case (
            ast.Subscript(owner) | ast.Attribute(owner) | ast.Call(ast.Attribute(owner, "get" | "setdefault"))
        ):
            return _sources(owner)
    return []
