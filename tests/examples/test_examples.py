"""Runs each example as it is written, but for its addresses. Real agent CLIs talk to a scripted model."""

import json
import os
import re
import sys
import sysconfig
from pathlib import Path

import pytest
import yaml

from clawflow.api.validation import parse_flow
from tests.support.agent_clis import agent_path
from tests.support.flows import secret

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def spec_of(name):
    return next(yaml.safe_load_all((EXAMPLES / name).read_text()))["spec"]


@pytest.fixture
def with_agents(flows, model_server):
    def run(spec, inputs=None, extra=(), tools=()):
        kinds = {agent["kind"] for agent in spec["agents"]}
        keys = [
            secret("anthropic", **model_server.env("claude")),
            secret("openai", **model_server.env("codex")),
        ]
        path = os.pathsep.join([*map(str, tools), agent_path(*kinds)])
        return flows.start(spec, inputs, [*keys, *extra], ["--allow-host-agents"], {"PATH": path}).wait(800)

    return run


def test_every_example_is_run_here():
    names = {str(file.relative_to(EXAMPLES)) for file in EXAMPLES.rglob("*.yaml")}
    assert {name for name in names if f'"{name}"' not in Path(__file__).read_text()} == set()


def test_the_reference_has_a_section_with_a_valid_example_for_every_type():
    sections = re.split(r"^## ", (ROOT / "docs/tasks.md").read_text(), flags=re.M)[2:]
    for section in sections:
        steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.S)[1])
        agents = [{"name": name, "kind": "claude"} for name in ("coder", "critic")]
        inputs = {name: {} for name in re.findall(r"inputs\.(\w+)", section)}
        shared = {
            "envFrom": [{"secretRef": {"name": "keys"}}],
            "defaults": {"agent": "coder"},
            "agents": agents,
        }
        flow = parse_flow({**shared, "inputs": inputs, "steps": steps})
        assert section.split()[0] in {task.type for task in flow.all_tasks()}
    assert len(sections) == 15


def test_hello_greets(flows):
    assert flows.launch(EXAMPLES / "hello.yaml").wait().succeeded().outputs == {"greeting": "HELLO, WORLD!"}


def test_scripts_count_words(flows):
    outputs = flows.launch(EXAMPLES / "tasks/scripts.yaml").wait().succeeded().outputs
    assert outputs == {"summary": {"word": "the", "of": "8"}, "seen": ["the"]}


def test_control_branches_and_loops(flows):
    outputs = flows.launch(EXAMPLES / "tasks/control.yaml").wait().succeeded().outputs
    assert outputs == {"kinds": ["3 is odd", "8 is even", "5 is odd"], "sums": [0, 1, 3, 6], "level": 32}


def test_web_tells_of_a_release(flows, web):
    web.answer("/repos/nolar/kopf/releases/latest", {"tag_name": "1.10"})
    flows.run(
        spec_of("tasks/web.yaml"), {"api": web.url}, [secret("chat", CHAT_URL=web.chat_url)]
    ).succeeded()
    assert web.chat == ["kopf is at 1.10"]


def test_approval_waits_for_a_person(flows):
    waiting = flows.launch(EXAMPLES / "tasks/approval.yaml").wait()
    assert (waiting.phase, waiting.condition("ask")["message"]) == ("Waiting", "Release 1.10?")
    done = flows.resume(waiting.name, "--decide", "approve", "--comment", "Go ahead")
    assert done.succeeded().outputs == {"release": "released 1.10 (Go ahead)"}


def test_turns_plan_fan_out_and_sum_up(with_agents, model_server):
    model_server.on("MARKfinding", "[[recall]]")
    model_server.on("one paragraph: Cost?", "[[say:MARKfinding1]]")
    model_server.on("one paragraph: Who?", "[[say:MARKfinding2]]")
    model_server.on("questions to settle", '[[say:{"questions": ["Cost?", "Who?"]}]]')
    assert with_agents(spec_of("tasks/turns.yaml")).succeeded().outputs == {
        "memo": "MARKfinding1 MARKfinding2"
    }


@pytest.mark.all_agents
@pytest.mark.timeout(900)
def test_channels_reach_telegram_through_openclaw(with_agents, model_server):
    model_server.on("haiku", "[[say:Small commits fall]]")
    model_server.on("tip about Git", "[[say:Commit often]]")
    telegram = secret("telegram", **model_server.telegram_env())
    with_agents(spec_of("tasks/channels.yaml"), {"chat": "42"}, [telegram]).succeeded()
    sent = [(method, str(body["chat_id"]), body["text"]) for method, body in model_server.telegram]
    assert sent == [("sendMessage", "42", "Commit often"), ("sendMessage", "42", "Small commits fall")]


def test_the_monitor_alerts_only_on_what_stays_down(flows, web):
    web.answer("/down", "overloaded", 503)
    chat = [secret("chat", CHAT_URL=web.chat_url)]
    flows.run(spec_of("monitor.yaml"), {"addresses": [f"{web.url}/up"]}, chat).succeeded()
    assert web.chat == []

    inputs = {"addresses": [f"{web.url}/up", f"{web.url}/down"], "pause": "10ms"}
    flows.run(spec_of("monitor.yaml"), inputs, chat).succeeded()
    (alert,) = web.chat
    assert (f"{web.url}/down: " in alert, "503" in alert, "/up" in alert) == (True, True, False)
    assert (len(web.at("/up")), len(web.at("/down"))) == (2, 3)


def test_the_briefing_reads_both_kinds_of_feed_and_does_without_one(with_agents, model_server, web):
    web.answer("/rss", "<rss><channel><item><title>MARKrss</title><link>a</link></item></channel></rss>")
    atom = '<entry><title>Café MARKatom</title><link href="b"/></entry>'
    web.answer(
        "/atom",
        f'<?xml version="1.0" encoding="UTF-8"?><feed xmlns="http://www.w3.org/2005/Atom">{atom}</feed>',
    )
    web.answer("/gone", status=404)
    model_server.on("morning's briefing", "[[recall]]")
    feeds = [f"{web.url}/{name}" for name in ("rss", "gone", "atom")]
    with_agents(
        spec_of("daily-briefing.yaml"), {"feeds": feeds}, [secret("chat", CHAT_URL=web.chat_url)]
    ).succeeded()
    assert web.chat == ["MARKatom MARKrss"]


def test_triage_labels_each_issue_that_a_subagent_classified(with_agents, model_server, web):
    titles = {1: "It crashes", 2: "Gibberish", 3: "How do I"}
    issues = [
        {"number": n, "title": title, "body": None, "url": f"{web.url}/issues/{n}"}
        for n, title in titles.items()
    ]
    web.answer("/search/issues", {"items": issues})
    model_server.on("It crashes", '[[say:{"label": "bug"}]]')
    model_server.on("Gibberish", "[[say:FAILED: unreadable]]")
    model_server.on("How do I", '[[say:{"label": "question"}]]')
    inputs, token = (
        {"repository": "example/shop", "api": web.url},
        secret("github", GITHUB_TOKEN="made-up-token"),
    )

    run = with_agents(spec_of("triage-issues.yaml"), inputs, [token]).succeeded()

    assert run.outputs == {"labelled": {"1": "bug", "3": "question"}}
    posted = [(it.path, it.json, it.headers["Authorization"]) for it in web.requests if it.method == "POST"]
    assert posted == [
        ("/issues/1/labels", {"labels": ["bug"]}, "Bearer made-up-token"),
        ("/issues/3/labels", {"labels": ["question"]}, "Bearer made-up-token"),
    ]


def test_fix_bug_ends_with_a_tested_fix_that_waits_for_review(with_agents, model_server, repo):
    test = "from shop import total\n\n\ndef test_coupon():\n    assert total(10, 3) == 7\n"
    repo.commit({"shop.py": "def total(price, coupon):\n    return price\n", "test_shop.py": test})
    repo.commit({"requirements-dev.txt": "# pytest and ruff come from the Python that runs these tests\n"})
    model_server.on("ignores the coupon", "[[sh:sed -i 's/return price/& - coupon/' shop.py]] [[say:Fixed]]")
    model_server.on("whether to merge", "[[say:Merge it]]")
    spec = spec_of("fix-bug.yaml") | {"repo": {"url": repo.url}}
    tools = {"PYTHONPATH": sysconfig.get_path("purelib"), "PIP_NO_INDEX": "1"}
    spec["env"] = [{"name": name, "value": value} for name, value in tools.items()]

    run = with_agents(spec, {"report": "The total ignores the coupon."}, tools=[Path(sys.executable).parent])

    assert (run.phase, run.reason, run.status["result"]) == ("Waiting", "AwaitingReview", "Merge it"), (
        run.message
    )
    assert "price - coupon" in repo.read("shop.py", repo.run_branch("result"))
    assert "- coupon" not in repo.read("shop.py")
    assert repo.files(repo.run_branch("result")) == repo.files()


def test_an_upgrade_is_repaired_reviewed_and_proposed(with_agents, model_server, repo, forge):
    # `npm update` corrects the lock file's version, and needs no registry to do it.
    package = {"name": "shop", "version": "1.0.0", "scripts": {"test": "grep -q new app.txt"}}
    lock = {"name": "shop", "version": "0.9.0", "lockfileVersion": 3, "packages": {}}
    repo.commit({"package.json": json.dumps(package, indent=2) + "\n", "app.txt": "old\n"})
    repo.commit({"package-lock.json": json.dumps(lock)})
    model_server.on("weakens a test", "[[say:APPROVED]]")
    model_server.on("upgraded our dependencies", "[[sh:echo new > app.txt]] [[say:Repaired]]")
    spec = spec_of("upgrade-dependencies.yaml")
    spec["repo"]["url"] = forge.url_of(repo)
    spec["repo"]["pullRequest"]["forge"] = "github"
    quiet = {"OFFLINE": "true", "AUDIT": "false", "UPDATE_NOTIFIER": "false"}
    spec["env"] = [{"name": f"NPM_CONFIG_{name}", "value": value} for name, value in quiet.items()]

    with_agents(spec, extra=[secret("shop-git", token=forge.password)]).succeeded()

    assert [pull["title"] for pull in forge.pulls] == ["Upgrade dependencies"]
    assert repo.read("app.txt", "upgrade-dependencies").strip() == "new"
    assert json.loads(repo.read("package-lock.json", "upgrade-dependencies"))["version"] == "1.0.0"
