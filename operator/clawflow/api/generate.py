"""`python -m clawflow.api.generate` writes all that follows from the models: CRDs, JSON Schema and reference."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic.json_schema import models_json_schema

from clawflow.api import crds
from clawflow.api.base import API_VERSION
from clawflow.api.reasons import Reason

Json = dict[str, Any]

NOTICE = "Generated from the models in operator/clawflow/api by `make generate`."


def json_schema() -> Json:
    """For editors: any of the four kinds of manifest."""
    references, schema = models_json_schema([(resource.spec, "validation") for resource in crds.RESOURCES])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Clawflow manifests",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": resource.kind}}, "required": ["kind"]},
                "then": {
                    "required": ["spec"],
                    "properties": {
                        "apiVersion": {"const": API_VERSION},
                        "spec": references[resource.spec, "validation"],
                    },
                },
            }
            for resource in crds.RESOURCES
        ],
        **schema,
    }


def type_name(schema: Mapping[str, Any], links: bool = True) -> str:
    """A field's type in words, with or without links into the reference."""
    if "$ref" in schema:
        name: str = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})" if links else name
    if "oneOf" in schema:
        return "[task](#every-task)" if links else "task"
    if "anyOf" in schema:
        options = (type_name(it, links) for it in schema["anyOf"] if it.get("type") != "null")
        return " or ".join(dict.fromkeys(options))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return f"list of {type_name(schema['items'], links)}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of {type_name(values, links)}"
    kind = schema.get("type", "any")
    return str(schema.get("format", "duration") if isinstance(kind, list) else kind)


def _table(title: str, about: str, fields: Mapping[str, Json], required: list[str]) -> Iterator[str]:
    yield from (f"## {title}", "", *([about, ""] if about else []))
    yield from ("| field | type | default | meaning |", "|---|---|---|---|")
    for name, field in fields.items():
        default = (
            f"`{json.dumps(field['default'])}`" if field.get("default") not in (None, "", [], {}) else ""
        )
        default = "required" if name in required else default
        yield f"| `{name}` | {type_name(field)} | {default} | {field.get('description', '')} |"
    yield ""


def field_reference() -> str:
    models: Json = json_schema()["$defs"]
    tasks = [name for name in models if name.endswith("Task")]
    script, log = models["ScriptTask"]["properties"], models["LogTask"]["properties"]
    shared = {name: script[name] for name in script if name in log}
    lines = ["# Field reference", "", f"<!-- {NOTICE} -->", ""]
    lines += [
        "A duration is `90s`, `1h30m`, `2d` or a number of seconds. [flows.md](flows.md) has the rules.",
        "",
    ]
    specs = [resource.spec.__name__ for resource in crds.RESOURCES]
    for name in dict.fromkeys([*specs, *tasks, *models]):
        model = models[name]
        fields = model["properties"]
        if name == tasks[0]:
            kinds = ", ".join(f"[{models[it]['properties']['type']['const']}](#{it.lower()})" for it in tasks)
            every = shared | {"type": {"type": "string", "description": kinds}}
            lines += _table("Every task", "", every, ["type"])
        if name in tasks:
            fields = {
                key: field for key, field in fields.items() if shared.get(key) != field or key == "type"
            }
        lines += _table(name, model.get("description", ""), fields, model.get("required", []))
    return "\n".join(lines)


def reason_reference() -> str:
    rows = (f"| `{reason}` | {reason.meaning} |" for reason in sorted(Reason))
    about = (
        "What a condition or an Event can give. [troubleshooting.md](troubleshooting.md) says where to look."
    )
    return "\n".join(
        ["# Reasons", "", f"<!-- {NOTICE} -->", "", about, "", "| reason | meaning |", "|---|---|", *rows, ""]
    )


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def files() -> dict[str, str]:
    """By path from the repository's root."""
    made = {
        f"crds/{crd['metadata']['name']}.yaml": f"# {NOTICE}\n"
        + yaml.dump(crd, Dumper=_Dumper, sort_keys=False, width=110)
        for crd in crds.manifests()
    }
    return made | {
        "docs/clawflow.schema.json": json.dumps(json_schema(), indent=1) + "\n",
        "docs/fields.md": field_reference(),
        "docs/reasons.md": reason_reference(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
