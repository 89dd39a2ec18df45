"""The Flow editor: the form, the YAML, validation, and the manifest that comes out."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from playwright.sync_api import expect

from clawflow.api.limits import MAX_TASKS
from clawflow.api.manifests import load, read
from clawflow.api.validation import parse_flow
from clawflow.client.graph import task_graph
from tests.support.dashboard import write_yaml
from tests.support.flows import manifest
from tests.support.hostile import hostile

COMMENTED = """\
# Reviewed by the platform team.
apiVersion: clawflow.dev/v1alpha1
kind: Flow
metadata: {name: tidy}
spec:
  tasks:
    - id: fetch  # comes first
      type: script
      command: echo hi
    - {id: show, type: log, dependsOn: [fetch], message: done}
---
apiVersion: clawflow.dev/v1alpha1
kind: Run
metadata: {name: tidy-now}
spec: {flowRef: {name: tidy}}
"""


def open_file(page, text):
    file = {"name": "flow.yaml", "mimeType": "text/yaml", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return Path(download.value.path()).read_text()


def add(page, menu, name):
    page.locator(".form > .bar > .menu, .fields > .menu, .fields > .bar > .menu").get_by_text(menu).click()
    page.locator(".menu[open]").get_by_role("button", name=name, exact=True).click()


def test_edits_in_the_form_keep_comments_and_other_documents(page, visit):
    visit("editor")
    open_file(page, COMMENTED)
    page.get_by_role("button", name="fetch", exact=True).click()
    page.get_by_label("id", exact=True).fill("greet")
    page.get_by_label("command").fill("no")
    add(page, "Add a field", "retries")
    expect(page.get_by_label("retries")).to_be_focused()
    page.keyboard.type("2")
    add(page, "Add a task", "loop")
    page.get_by_label("foreach").fill("[a, b]")
    add(page, "Add to do", "log")
    expect(page.get_by_role("button", name="log1, has mistakes")).to_be_visible()
    page.get_by_label("message").fill("{{item}}: ok")
    expect(page.get_by_text("No mistakes")).to_be_visible()

    text = downloaded(page)
    assert "# Reviewed by the platform team." in text
    assert "id: greet # comes first" in text
    flow, run = yaml.safe_load_all(text)
    assert run["metadata"]["name"] == "tidy-now"
    body = [{"id": "log1", "type": "log", "message": "{{item}}: ok"}]
    assert flow["spec"]["tasks"] == [
        {"id": "greet", "type": "script", "command": "no", "retries": 2},
        {"id": "show", "type": "log", "dependsOn": ["greet"], "message": "done"},
        {"id": "loop1", "type": "loop", "dependsOn": ["greet"], "foreach": ["a", "b"], "do": body},
    ]

    page.reload()
    page.get_by_role("button", name="greet", exact=True).click()
    page.get_by_role("button", name="Remove this task").click()
    assert [task.get("dependsOn") for task in load(downloaded(page), "")[0].data["spec"]["tasks"]] == [
        None
    ] * 2


@pytest.mark.parametrize(
    "setup", ["make a: b", {"run": "make a: b", "inputs": ["Makefile"], "timeout": "5m"}]
)
def test_setup_keeps_the_form_in_which_it_was_written(page, visit, setup):
    def setup_now():
        return yaml.safe_load(downloaded(page))["spec"]["setup"]

    visit("editor")
    spec = {"setup": setup, "steps": [{"type": "log", "message": "x"}]}
    open_file(page, yaml.safe_dump(manifest("Flow", "built", spec)))
    group = page.locator('fieldset[data-field="setup"]')
    command = group.get_by_label("run", exact=True)
    expect(command).to_have_value("make a: b")
    page.get_by_label("description", exact=True).fill("Builds")
    assert setup_now() == setup

    command.fill("")
    command.fill("npm ci")
    assert setup_now() == ("npm ci" if isinstance(setup, str) else setup | {"run": "npm ci"})

    group.get_by_text("Add a field").click()
    page.locator(".menu[open]").get_by_role("button", name="env", exact=True).click()
    group.get_by_role("button", name="Add to env").click()
    group.get_by_label("name", exact=True).fill("CI")
    others = {} if isinstance(setup, str) else setup
    assert setup_now() == others | {"run": "npm ci", "env": [{"name": "CI"}]}


def test_mistakes_are_named_with_their_line_while_typing(page, visit):
    visit("editor")
    open_file(page, COMMENTED.replace("[fetch]", "[fecth]"))
    expect(page.get_by_role("button", name="Try it")).to_be_disabled()
    page.get_by_role("button", name="Line 10").filter(has_text="did you mean 'fetch'").click()
    expect(page.locator(".cm-lintRange-error")).to_contain_text("fecth")
    page.keyboard.type(" : [")
    expect(page.get_by_role("status")).not_to_contain_text("did you mean")
    expect(page.get_by_role("status")).to_contain_text("Line 1")
    expect(page.locator(".node")).to_have_count(2)

    write_yaml(page, COMMENTED)
    expect(page.get_by_text("No mistakes")).to_be_visible()


def test_a_draft_of_any_shape_leaves_the_editor_standing(page, visit):
    visit("editor")
    tasks = [
        None,
        3,
        {"type": "constructor", "dependsOn": 7},
        {"id": "a", "type": "loop", "dependsOn": ["a", "b"], "do": "x"},
    ]
    tasks += [
        {"id": "b", "type": "agent", "dependsOn": ["a"], "agent": {"x": 1}, "review": 5, "env": [None]},
        {"id": "b"},
    ]
    specs = [
        None,
        5,
        {"agents": "x", "inputs": [1], "repo": 1, "steps": {}},
        {"agents": [None], "tasks": tasks},
    ]
    drafts = ["", "- 1", "a: *b", *(json.dumps({"kind": "Flow", "metadata": 1, "spec": it}) for it in specs)]
    for draft in drafts:
        with page.expect_response(lambda it, text=draft: it.request.post_data_json == {"text": text}):
            open_file(page, draft)
        expect(page.get_by_role("status")).to_contain_text("Mistakes")
    expect(page.locator(".node")).to_have_count(4)
    for node in page.locator(".node").all():
        node.click()
        expect(page.get_by_role("button", name="Remove this task")).to_be_visible()


def test_a_dense_flow_is_drawn_with_only_the_edges_that_order_it(page, visit):
    tasks = [
        {"id": f"t{n}", "type": "log", "message": "x", "dependsOn": [f"t{k}" for k in range(n)]}
        for n in range(40)
    ]
    visit("editor")
    open_file(page, json.dumps(manifest("Flow", "dense", {"tasks": tasks})))
    expect(page.locator(".node")).to_have_count(40)
    expect(page.locator(".edges path")).to_have_count(39)


def test_the_longest_sequence_that_is_allowed_is_drawn(page, visit):
    visit("editor")
    open_file(
        page, json.dumps(manifest("Flow", "long", {"steps": [{"type": "log", "message": "x"}] * MAX_TASKS}))
    )
    expect(page.locator(".node")).to_have_count(MAX_TASKS)


def test_a_flow_from_the_cluster_comes_out_as_it_would_be_in_git(page, visit, kubectl):
    applied = manifest(
        "Flow", "nightly", {"steps": [{"type": "log", "message": "on"}], "variables": {"n": "010"}}
    )
    kubectl.apply(applied)
    visit("flows")
    page.get_by_role("link", name="Edit", exact=True).click()
    assert load(downloaded(page), "")[0].data == applied


def test_any_text_typed_into_the_form_is_read_back_unchanged(page, visit):
    visit("editor")
    write = """async (text) => {
      const { edited, STARTER } = await import("/editor/draft.js");
      return edited(STARTER, [[["spec", "tasks", 0, "prompt"], text]]);
    }"""

    @settings(max_examples=100)
    @given(hostile)
    def survives(text):
        assert load(page.evaluate(write, text), "")[0].data["spec"]["tasks"][0]["prompt"] == text

    survives()


def test_the_page_and_the_command_line_draw_every_example_alike(page, visit):
    visit("runs")
    draw = """async (spec) => {
      const { everyNode, outline, pathOf } = await import("/graph/outline.js");
      return everyNode(outline(spec)).flatMap(({ key, after }) => after.map((it) => [it, key].map(pathOf)));
    }"""
    documents = [
        it for path in sorted(Path(__file__).parents[2].glob("examples/**/*.yaml")) for it in read(path)
    ]
    flows = [parse_flow(it.data["spec"]) for it in documents if it.kind == "Flow"]
    assert flows
    for flow in flows:
        edges = {(edge.source, edge.target) for edge in task_graph(flow).edges}
        assert set(map(tuple, page.evaluate(draw, flow.dump()))) == edges
