"""The front end's files, as they are shipped."""

import json
import re

from clawflow.api.flow import FlowSpec
from clawflow.dashboard.server import STATIC

OURS = [path for path in STATIC.rglob("*.js") if "vendor" not in path.parts]
STRING = r'"((?:\\.|[^"\\])*)"'


def test_every_phrase_has_a_chinese_translation_with_the_same_blanks():
    chinese = (STATIC / "words/chinese.js").read_text()
    pairs = re.findall(rf"^  (?:{STRING}|(\w+)):\s+{STRING}", chinese, re.MULTILINE)
    translations = {quoted or bare: text for quoted, bare, text in pairs}
    phrases = {phrase for path in OURS for phrase in re.findall(rf"\bt\(\s*{STRING}", path.read_text())}
    assert len(phrases) > 100
    assert phrases - set(translations) == set()
    for phrase, text in translations.items():
        assert set(re.findall(r"\{\w+\}", phrase)) == set(re.findall(r"\{\w+\}", text)), phrase


def descriptions(schema):
    if isinstance(schema, dict) and isinstance(schema.get("description"), str):
        yield schema["description"]
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from descriptions(part)


def test_the_chinese_descriptions_are_those_of_a_flows_fields():
    chinese = (STATIC / "words/chinese-fields.js").read_text()
    translated = set(re.findall(rf"^  {STRING}:", chinese, re.MULTILINE))
    assert translated == set(descriptions(FlowSpec.model_json_schema()))


def test_the_bundles_licences_name_the_locked_versions_and_the_lock_has_no_addresses():
    vendor = STATIC / "vendor"
    locked = json.loads((vendor / "package-lock.json").read_text())["packages"]
    credited = dict(re.findall(r"^== (\S+) (\S+) ==$", (vendor / "LICENSES.txt").read_text(), re.MULTILINE))
    assert credited.keys() >= locked[""]["dependencies"].keys()
    assert credited == {name: locked[f"node_modules/{name}"]["version"] for name in credited}
    assert not [name for name, package in locked.items() if "resolved" in package]
