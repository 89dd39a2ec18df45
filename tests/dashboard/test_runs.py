"""Runs in the browser, against a real control plane and operator."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.dashboard import running_dashboard, two_hundred_tasks, write_yaml
from tests.support.flows import manifest, script, shell_agent

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
ASK = {"id": "ask", "type": "approval", "message": "Go on?"}


@pytest.fixture
def operator(shared_operator):
    return shared_operator


@pytest.fixture
def kubectl(operator):
    return operator.kubectl


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def confirm(page, name, comment=None):
    button(page, name).click()
    dialog = page.get_by_role("dialog")
    if comment:
        dialog.get_by_label("Comment").fill(comment)
    button(dialog, name).click()
    expect(dialog).to_be_hidden()


def expect_phase(page, phase):
    expect(page.get_by_role("status")).to_have_text(phase)


def held_until(path):
    return f"until test -e {path}; do sleep 0.1; done"


def test_a_flow_is_drafted_run_watched_retried_reviewed_and_merged(page, visit, repo, tmp_path):
    seen, mended = tmp_path / "seen", tmp_path / "mended"
    coder = (
        f"echo reading the shop; {held_until(seen)}; "
        f"test -e {mended} || {{ echo the registry is down; exit 1; }}; head -1 >> README.md; echo added it"
    )
    spec = {
        "inputs": {"line": {"description": "What to add"}},
        "repo": {"url": repo.url},
        "agents": [shell_agent("coder", coder)],
        "tasks": [{"id": "write", "type": "agent", "prompt": "{{inputs.line}}"}],
    }
    visit("flows")
    page.get_by_role("link", name="New Flow").click()
    page.get_by_role("tab", name="YAML").click()
    write_yaml(page, yaml.safe_dump(manifest("Flow", "coupons", spec)))
    page.get_by_role("tab", name="Form").click()
    page.get_by_text("Add a task").click()
    button(page, "script").click()
    page.get_by_label("command").fill("grep Coupons README.md")
    button(page, "Try it").click()
    page.get_by_label("What to add").fill("Coupons work now.")
    button(page, "Start").click()

    button(page, "write, Running").click()
    expect(page.get_by_role("log")).to_contain_text("reading the shop")
    expect(button(page, "script1, Pending")).to_be_visible()
    seen.touch()
    expect_phase(page, "Failed")
    expect(button(page, "write, Failed")).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("the registry is down")

    mended.touch()
    confirm(page, "Retry")
    expect(button(page, "write, Succeeded")).to_contain_text("attempt 2")
    expect(page.get_by_role("log")).to_contain_text("added it")
    assert page.get_by_role("log").inner_text().count("the registry is down") >= 1

    button(page, "Review the changes").click()
    expect(page.locator(".diff summary")).to_have_text(re.compile(r"README.md\s*\+1\s*−0"))
    expect(page.locator(".diff .added > *")).to_have_text(["", "2", "+Coupons work now."])
    assert repo.read("README.md") == "# Shop"
    confirm(page, "Merge", "Looks right")
    expect_phase(page, "Succeeded")
    assert repo.read("README.md") == "# Shop\nCoupons work now."
    page.get_by_role("tab", name="Summary").click()
    expect(page.locator("section", has_text="Decisions")).to_contain_text(
        re.compile(r"merge\s*admin.*Looks right", re.S)
    )


def test_markup_and_terminal_escapes_from_an_agent_show_as_text(page, visit, operator, repo, tmp_path):
    said = tmp_path / "said"
    said.write_text(f"{MARKUP}\n\x1b[31mred\u202e\n")
    tasks = [
        {"id": "talk", "type": "agent", "prompt": "Talk"},
        script("echo", f"cat {said}", dependsOn=["talk"]),
        ASK | {"dependsOn": ["echo"], "message": "{{echo}}"},
    ]
    agent = shell_agent("talker", f"tee '<b>name.txt' < {said}", leader=True)
    visit(f"runs/{operator.submit({'repo': {'url': repo.url}, 'agents': [agent], 'tasks': tasks})}")

    def expect_as_text(where, escapes=True):
        expect(where).to_contain_text(MARKUP)
        if escapes:
            expect(where).to_contain_text(r"\x1b[31mred\u202e")
        assert page.locator("main img, main script").count() == 0
        assert not re.search("[\x1b\u202e]", page.locator("main").text_content())

    expect_as_text(page.locator(".waits"), escapes=False)
    button(page, "talk, Succeeded").click()
    expect_as_text(page.get_by_role("log"), escapes=False)  # the session host has taken them out
    button(page, "echo, Succeeded").click()
    page.get_by_role("tab", name="Output").click()
    expect_as_text(page.locator(".panel .transcript"))
    confirm(page, "Approve")
    button(page, "Review the changes").click()
    expect_as_text(page.locator(".diff"))
    expect(page.locator(".diff summary")).to_contain_text("<b>name.txt")
    assert page.title() != "ran"


def test_feedback_goes_to_the_chosen_agent_and_only_chosen_work_is_merged(page, visit, operator, repo):
    names = ("front", "back")
    flow = {
        "repo": {"url": repo.url},
        "agents": [shell_agent(name, f"cat >> {name}.txt; echo done") for name in names],
        "tasks": [{"id": name, "type": "agent", "agent": name, "prompt": "Begin"} for name in names],
    }
    visit(f"runs/{operator.submit(flow)}")
    button(page, "Give feedback").click()
    page.get_by_role("checkbox", name="back").check()
    page.get_by_label("Comment").fill("Mind the rounding")
    button(page.get_by_role("dialog"), "Give feedback").click()
    expect(button(page, "feedback.fix-back, Succeeded")).to_be_visible()
    button(page, "Review the changes").click()
    expect(page.locator(".diff", has_text="back.txt")).to_contain_text("Mind the rounding")
    expect(page.locator(".diff", has_text="front.txt")).not_to_contain_text("Mind the rounding")
    button(page, "Merge").click()
    page.get_by_role("checkbox", name="front").uncheck()
    button(page.get_by_role("dialog"), "Merge").click()
    expect_phase(page, "Succeeded")
    assert repo.files() == ["README.md", "back.txt"]


def test_the_start_form_is_made_from_the_inputs_and_the_list_follows(page, visit, kubectl):
    inputs = {
        "title": {},
        "count": {"type": "integer", "default": 2},
        "size": {"enum": ["S", "L"]},
        "dry": {"type": "boolean", "default": True},
        "tags": {"type": "array", "default": []},
    }
    kubectl.apply(manifest("Flow", "typed", {"inputs": inputs, "steps": [ASK]}))
    visit("flows")
    button(page.get_by_role("article", name="typed"), "Run").click()
    page.get_by_label("title").fill("007")
    page.get_by_label("size").select_option("L")
    page.get_by_label("dry").select_option("false")
    page.get_by_label("tags").fill("[a")
    page.get_by_label("Run name").fill("typed-once")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("input tags")
    page.get_by_label("tags").fill('["a"]')
    button(page, "Start").click()
    expect_phase(page, "Waiting")
    expected = {"title": "007", "count": 2, "size": "L", "dry": False, "tags": ["a"]}
    assert kubectl.get("crun", "typed-once")["spec"]["inputs"] == expected

    confirm(page, "Reject", "Not today")
    expect_phase(page, "Failed")
    button(page, "Run again").click()
    expect(page.get_by_label("title")).to_have_value("007")
    button(page, "Start").click()
    expect_phase(page, "Waiting")

    page.get_by_role("link", name="typed", exact=True).click()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(2)
    page.get_by_role("button", name="Failed").click()
    expect(rows).to_have_text([re.compile("typed-once.*Not today")])
    kubectl("delete", "crun", "typed-once", "--wait=false")
    expect(page.get_by_text("No Run matches")).to_be_visible()


def test_a_run_is_suspended_resumed_skipped_past_a_failure_and_cancelled(page, visit, operator, tmp_path):
    go = tmp_path / "go"
    steps = [
        script("first", held_until(go)),
        script("broken", "exit 3", onError="pause"),
        script("last", "sleep 300"),
    ]
    name = operator.submit({"steps": steps})
    visit(f"runs/{name}")
    expect(button(page, "first, Running")).to_be_visible()
    button(page, "Suspend").click()
    operator.wait(name, observedGeneration=2)
    go.touch()
    expect_phase(page, "Suspended")
    button(page, "Resume").click()
    confirm(page, "Skip")
    expect(button(page, "last, Running")).to_be_visible()
    confirm(page, "Cancel Run")
    expect_phase(page, "Cancelled")


def test_an_open_dialog_cannot_answer_the_next_round(page, visit, dashboard, operator):
    branch = {"id": "pick", "type": "condition", "if": "False"}
    branch |= {side: [{"type": "log", "message": side}] for side in ("then", "else")}
    name = operator.submit({"steps": [branch, {"id": "each", "type": "loop", "times": 2, "do": [ASK]}]})
    visit(f"runs/{name}")
    button(page, "Approve").click()
    expect(page.locator("[data-key^='pick.']")).to_have_count(2)
    assert [it.get_attribute("data-phase") for it in page.locator("[data-key^='pick.']").all()] == [
        "Skipped",
        "Succeeded",
    ]
    first = operator.waiting(name)
    operator.decide(name, "approve")
    expect(button(page, "Show task each[1].ask")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    late = page.request.post(
        f"{dashboard.origin}/api/{operator.kubectl.namespace}/runs/{name}/decisions",
        data={
            "uid": first["metadata"]["uid"],
            "wait": first["status"]["waits"][0]["id"],
            "action": "approve",
        },
        headers={"Authorization": f"Bearer {dashboard.token}"},
    )
    assert late.status == 409
    assert operator.waiting(name)["status"]["waits"][0]["task"] == "each[1].ask"


def test_a_finished_round_of_a_loop_keeps_its_transcript_and_attempts(page, visit, operator):
    flaky = script(
        "try", "echo round {{item}}; test -e {{item}} || { touch {{item}}; exit 7; }", retries=1, retryDelay=0
    )
    run = operator.run({"steps": [{"id": "each", "type": "loop", "foreach": ["a", "b", "c"], "do": [flaky]}]})
    visit(f"runs/{run['metadata']['name']}")
    page.locator("[data-key='each.try']").click()
    page.get_by_label("Rounds").select_option("each[1].try")
    expect(page.get_by_role("log")).to_contain_text("round b")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_text().count("round b") == 2
    page.get_by_role("tab", name="History").click()
    expect(page.locator(".history b")).to_have_text(["Started", "Retrying", "Started", "Completed"])
    expect(page.locator(".history")).to_contain_text("code 7")


def test_a_run_of_200_tasks_is_read_and_approved_by_keyboard_alone(page, visit, operator):
    operator.submit({"tasks": two_hundred_tasks()}, "wide")
    visit("runs")

    def tab_to(target):
        element = target.element_handle()
        for _ in range(30):
            page.keyboard.press("Tab")
            if element.evaluate("it => it === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.type("/wide")
    tab_to(page.get_by_role("link", name="wide"))
    page.keyboard.press("Enter")
    tab_to(button(page, "release, Waiting"))
    boxes = page.locator(".node").evaluate_all("all => all.map(it => it.getBoundingClientRect().toJSON())")
    assert len(boxes) == 200
    for index, a in enumerate(boxes):
        for b in boxes[:index]:
            assert (
                a["right"] <= b["left"]
                or b["right"] <= a["left"]
                or a["bottom"] <= b["top"]
                or b["bottom"] <= a["top"]
            )
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_contain_text("test-done")
    tab_to(button(page, "Approve"))
    page.keyboard.press("Enter")
    tab_to(button(page.get_by_role("dialog"), "Approve"))
    page.keyboard.press("Enter")
    expect_phase(page, "Succeeded")


def test_a_viewer_is_refused_by_their_own_rbac_and_told_when_the_dashboard_is_gone(
    page, operator, kubectl, tmp_path
):
    name = operator.submit({"steps": [ASK]})
    kubectl("create", "serviceaccount", "viewer")
    kubectl.grant(
        f"system:serviceaccount:{kubectl.namespace}:viewer", "get,list,watch", "runs,controllerrevisions"
    )
    config = yaml.safe_load(kubectl.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": kubectl("create", "token", "viewer").strip()}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    with running_dashboard(tmp_path / "kubeconfig") as dashboard:
        page.goto(dashboard.url(f"{kubectl.namespace}/runs/{name}"))
        button(page, "Approve").click()
        button(page.get_by_role("dialog"), "Approve").click()
        expect(page.get_by_role("dialog")).to_contain_text("Ask the cluster's admin")
        assert dashboard.token not in page.url
        page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("The dashboard does not answer")
    expect_phase(page, "Waiting")


def test_agents_show_in_either_language_and_theme_and_the_choice_lasts(page, visit, kubectl):
    agent = {"kind": "claude", "model": "opus", "skills": [{"name": "audit", "content": "Check totals."}]}
    flow = {
        "agents": [{"name": "a", "agentRef": {"name": "critic"}}],
        "steps": [{"type": "llm", "prompt": "Hi"}],
    }
    kubectl.apply(manifest("Agent", "critic", agent), manifest("Flow", "critique", flow))
    visit("agents")
    card = page.get_by_role("article", name="critic")
    expect(card).to_contain_text(re.compile("claude.*opus.*critique.*Skill: audit"))
    light = page.locator("body").evaluate("it => getComputedStyle(it).backgroundColor")
    button(page, "Light or dark").click()
    button(page, "中文").click()
    expect(card).to_contain_text("技能：audit")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("智能体")
    expect(page.locator("body")).not_to_have_css("background-color", light)
