"""ClawsomeFlow exports and ClawTeam templates."""

import json
from importlib.resources import files
from pathlib import Path

import pytest
from pydantic.alias_generators import to_snake

from clawflow import importers
from clawflow.api.validation import parse_flow

SAMPLES = Path(__file__).parent / "samples"
SHIPPED = sorted(file for file in Path(str(files("clawteam") / "templates")).glob("*.toml"))


def export():
    return json.loads((SAMPLES / "review.json").read_text())


def convert(document):
    conversion = importers.convert(json.dumps(document), "export")
    for flow in conversion.flows:
        parse_flow(flow["spec"])
    return conversion


def test_clawflow_run_takes_an_export_as_it_is(flows, repo):
    file = flows.folder / "export.json"
    file.write_text(json.dumps(export()).replace("/srv/site", repo.url))
    run = flows.launch(file, "--input", "page=menu").wait().succeeded()
    for part in ("Ship the café page", "Use plain words and keep {{braces}}.", "the files", "page: menu"):
        assert part in run.output("draft")["text"]
    assert "USE PLAIN WORDS" in run.status["result"]


def test_snake_case_keys_give_the_same_flow():
    def snake(value):
        if isinstance(value, dict):
            return {key if "." in key else to_snake(key): snake(item) for key, item in value.items()}
        return [snake(item) for item in value] if isinstance(value, list) else value

    assert convert(snake(export())).flows == convert(export()).flows


def test_a_collection_gives_flows_of_distinct_names():
    collection = {"clawsomeflowTemplate": "1", "kind": "flowCollection", "flows": [export()["flow"]] * 3}
    assert [flow["metadata"]["name"] for flow in convert(collection).flows] == [
        "revision",
        "revision-2",
        "revision-3",
    ]


def test_policies_carry_over_and_what_cannot_is_named():
    document = export()
    body = document["flow"]["spec"]
    body["agents"] = [
        {
            "id": "writer",
            "kind": "cursor",
            "repo": "/a",
            "mergeStrategy": "auto",
            "onFailure": "skip",
            "profile": "p",
        },
        {"id": "chief", "kind": "codex", "repo": "/b", "mergeStrategy": "skip", "isLeader": True},
        {"id": "lawyer", "kind": "external", "external": {"channel": "human"}},
    ]
    body["tasks"][0]["requiresHumanCheckpoint"] = True
    body["tasks"].append({"id": "sign", "ownerAgentId": "lawyer", "subject": "Sign", "colour": "red"})

    conversion = convert(document)

    spec = conversion.flows[0]["spec"]
    assert spec["repo"] == {"url": "/a", "branch": "main", "merge": "auto"}
    assert spec["agents"] == [
        {"name": "writer", "kind": "claude"},
        {"name": "chief", "kind": "codex", "leader": True, "merge": "never"},
    ]
    draft, summary, sign = spec["tasks"]
    assert (draft["onError"], draft["approval"], draft["timeout"]) == ("continue", True, 4 * 3600)
    assert (summary["retries"], summary["dependsOn"], sign["type"]) == (2, ["draft"], "approval")
    assert {note.partition(": ")[0].removeprefix("flow.spec.") for note in conversion.notes} >= {
        *(
            "agents[0].kind",
            "agents[0].profile",
            "agents[1].repo",
            "tasks[2].ownerAgentId",
            "tasks[2].colour",
        ),
    }


@pytest.mark.parametrize(
    ("kind", "given", "timeout", "noted"),
    [
        ("claude", 600, 14400, True),
        ("claude", 0, 14400, True),
        ("claude", None, 14400, False),
        ("claude", 20000, 20000, False),
        ("external", 600, 600, False),
        ("external", 0, None, False),
    ],
)
def test_a_task_gets_the_time_that_clawsomeflow_gave_it(kind, given, timeout, noted):
    document = export()
    body = document["flow"]["spec"]
    body["agents"].append({"id": "extra", "kind": kind})
    body["tasks"] = [{"id": "t", "ownerAgentId": "extra", "subject": "Do", "timeoutSeconds": given}]
    conversion = convert(document)
    assert conversion.flows[0]["spec"]["tasks"][0].get("timeout") == timeout
    assert any("timeoutSeconds: is 4h" in note for note in conversion.notes) == noted


def test_clawflow_run_takes_a_template_as_it_is(flows):
    run = flows.launch(SAMPLES / "desk.toml", "--input", "goal=the tides").wait().succeeded()
    checked = run.output("checker")["text"]
    assert checked.startswith('You are checker of desk. Answer as {"ok": true}.')
    assert 'Report on the tides.\nanswer in the form "STORY: [text]"' in checked  # the reporter's report
    assert run.status["result"].startswith("Decide on the tides.")


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_each_template_that_clawteam_ships_gives_a_flow_with_no_bookkeeping(file):
    flow = parse_flow(importers.convert(file.read_bytes(), file.stem).flows[0]["spec"])
    *workers, last = flow.tasks
    assert (last.agent, last.depends_on) == (flow.leader.name, [task.id for task in workers])
    for task in flow.tasks:
        assert "{{inputs.goal}}" in task.prompt
        assert "`clawteam" not in task.prompt
        assert "{team_name}" not in task.prompt


def test_the_software_team_specifies_first_and_tests_what_was_built():
    [file] = (it for it in SHIPPED if it.stem == "software-dev")
    conversion = importers.convert(file.read_bytes(), file.stem)
    plan, *others, last = parse_flow(conversion.flows[0]["spec"]).tasks
    assert (plan.id, plan.agent, plan.depends_on) == ("plan", "tech-lead", [])
    assert "technical specification" in plan.prompt and "technical specification" not in last.prompt
    assert {task.id: task.depends_on for task in others} == {
        "backend-dev": ["plan"],
        "frontend-dev": ["plan"],
        "qa-engineer": ["plan", "backend-dev", "frontend-dev"],
        "devops": ["plan"],
    }
    assert any("waits for the work of backend-dev, frontend-dev" in note for note in conversion.notes)


@pytest.mark.parametrize("file", [it for it in SHIPPED if it.stem != "software-dev"], ids=lambda it: it.stem)
def test_a_team_with_no_plan_and_no_developers_gets_no_guessed_order(file):
    conversion = importers.convert(file.read_bytes(), file.stem)
    assert not [note for note in conversion.notes if "its planning" in note or "by its role" in note]


def test_a_tester_that_writes_to_a_developer_works_first_and_a_plan_takes_a_free_id():
    template = """[template]
    leader = {name = "plan"}
    agents = [{name = "qa", task = 'clawteam inbox send t dev "x"'}, {name = "dev"}]
    tasks = [{subject = "Write the spec", owner = "plan"}]
    """
    first, *tasks = parse_flow(importers.convert(template, "t").flows[0]["spec"]).tasks
    assert [task.depends_on for task in tasks] == [[first.id], [first.id, "qa"], [first.id, "qa", "dev"]]


def test_agents_that_write_to_each_other_make_no_cycle():
    agents = [
        f'[[template.agents]]\nname = "{a}"\ntask = \'clawteam inbox send t {b} "x"\''
        for a, b in ("ab", "ba")
    ]
    conversion = importers.convert("\n".join(['[template.leader]\nname = "c"', *agents]), "team")
    assert [task.depends_on for task in parse_flow(conversion.flows[0]["spec"]).tasks] == [
        [],
        ["a"],
        ["a", "b"],
    ]
    assert any("won't get this agent's message" in note for note in conversion.notes)
