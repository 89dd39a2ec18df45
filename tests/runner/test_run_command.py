import json
import os
import pty
import subprocess

from tests.support.flows import CLAWFLOW, script, secret, shell_agent

TOKEN = "s3cr3t/with+signs"
GATED = {
    "steps": [{"id": "gate", "type": "approval", "message": "Go?"}, script("after", "echo {{gate.comment}}")]
}


def test_a_task_gets_only_the_environment_that_the_flow_names(flows):
    spec = {
        "inputs": {"who": {}},
        "env": [{"name": "A", "value": "flow"}, {"name": "B", "value": "{{inputs.who}}"}],
        "steps": [script("a", "env", env=[{"name": "A", "value": "{{env.A}}+task"}])],
    }
    run = flows.run(spec, {"who": "$HOME"}, env={"AMBIENT": "leak"}).succeeded()
    env = dict(line.split("=", 1) for line in run.output("a").splitlines())
    assert (env["A"], env["B"], env["HOME"]) == ("flow+task", "$HOME", str(run.folder / "home"))
    assert "AMBIENT" not in env


def test_a_task_has_a_user_a_path_and_a_locale_when_the_caller_has_none(flows, repo):
    steps = [script("a", "id -un; printenv USER LANG PATH"), {"type": "agent", "prompt": "printenv USER"}]
    file = flows.write({"repo": {"url": repo.url}, "agents": [shell_agent("a")], "steps": steps})
    argv = [*CLAWFLOW, "run", file, "--dir", flows.runs, "-o", "json"]
    done = subprocess.run(argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    by_script, by_agent = (task["output"] for task in json.loads(done.stdout)["status"]["tasks"])
    assert by_script.split() == [by_agent, by_agent, "C.UTF-8", "/usr/local/bin:/usr/bin:/bin"]


def test_a_secret_reaches_its_tasks_whole_and_is_masked_in_all_that_people_read(flows):
    steps = [
        script("show", 'echo "$TOKEN"; printf %s "$TOKEN" | base64'),
        script(
            "use",
            'test "$(echo {{show}} | head -1)" = "$TOKEN" && echo "no: $TOKEN" >&2; exit 1',
            onError="continue",
        ),
        {"type": "log", "message": "{{env.TOKEN}}"},
    ]
    spec = {
        "envFrom": [{"secretRef": {"name": "s"}}],
        "steps": steps,
        "outputs": {"t": {"deep": ["{{env.TOKEN}}"]}},
    }
    run = flows.run(spec, args=["--secret", "s=TOKEN=OUTSIDE"], env={"OUTSIDE": TOKEN}).succeeded()
    assert (run.output("show"), run.outputs) == ("***\n***", {"t": {"deep": ["***"]}})
    assert run.condition("use")["message"].endswith("no: ***")
    readable = [run.folder / "audit.jsonl", *(run.folder / "logs").iterdir()]
    assert TOKEN not in json.dumps(run.run) + run.stderr + "".join(file.read_text() for file in readable)


def test_a_missing_secret_or_a_real_agent_is_refused_before_anything_runs(flows):
    env = [{"name": "T", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    said = flows.refusal({"steps": [script("a", "true", env=env)]}, extra=[secret("s", other="x")])
    assert "Secret 's' with key 'k'" in said and "--secret s=k=VARIABLE" in said
    real = {"agents": [{"name": "c", "kind": "claude"}], "steps": [{"type": "agent", "prompt": "p"}]}
    assert "--allow-host-agents" in flows.refusal(real)
    assert not flows.runs.exists()


def test_without_a_terminal_a_question_leaves_a_run_that_resume_answers(flows):
    waiting = flows.run(GATED)
    assert (waiting.phase, waiting.code) == ("Waiting", 3)
    assert "[--decide approve|reject]" in waiting.stderr
    assert (
        flows.resume(waiting.name, "--decide", "approve", "--comment", "fine").succeeded().output("after")
        == "fine"
    )


def test_at_a_terminal_the_person_is_asked_and_a_comment_goes_back_to_the_agent(flows):
    agent = shell_agent("a", "grep -o 'say pears' || echo apples")
    file = flows.write(
        {"agents": [agent], "steps": [{"id": "t", "type": "agent", "prompt": "p", "approval": True}]}
    )
    ours, theirs = pty.openpty()
    argv = [*CLAWFLOW, "run", file, "--dir", flows.runs, "-o", "json"]
    process = subprocess.Popen(argv, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE)
    for prompt, typed in (
        (b"later? ", b"what\n"),
        (b"later? ", b"r\n"),
        (b"Comment: ", b"say pears\n"),
        (b"later? ", b"a\n"),
    ):
        seen = b""
        while prompt not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, typed)
    status = json.loads(process.communicate(timeout=120)[0])["status"]
    assert (status["tasks"][0]["output"], process.returncode) == ("say pears", 0)
    assert [decision["action"] for decision in status["decisions"]] == ["reject", "approve"]


def test_resume_of_a_failed_run_goes_on_from_the_failed_task(flows, tmp_path):
    steps = [script("a", f"echo a >> {tmp_path}/effects"), script("b", f"test -e {tmp_path}/fixed")]
    failed = flows.run({"steps": steps})
    assert (failed.code, failed.reason) == (1, "ExitCode")
    (tmp_path / "fixed").touch()
    flows.resume(failed.name).succeeded()
    assert (tmp_path / "effects").read_text() == "a\n"


def test_time_in_the_queue_does_not_count_against_a_timeout(flows):
    tasks = [script("slow", "sleep 3"), script("quick", "true", timeout="2s")]
    assert flows.run({"parallelism": 1, "tasks": tasks}).succeeded().tasks["quick"]["phase"] == "Succeeded"


def test_notify_sends_each_chosen_phase_once_in_order_and_a_dead_address_fails_nothing(flows, web):
    web.answer("/gone", status=404)
    notify = [
        {"url": web.chat_url, "phases": ["Waiting", "Succeeded"]},
        {"url": f"json://{web.address}/gone", "phases": ["Succeeded"], "message": "said {{after}}"},
    ]
    name = flows.run(GATED | {"notify": notify}).name
    run = flows.resume(name, "--decide", "approve", "--comment", "yes").succeeded()
    received = [request.json["message"] for request in web.requests]
    assert [text.partition(".")[0] for text in received] == [
        f"Run {name}: Waiting",
        f"Run {name}: Succeeded",
        "said yes",
    ]
    assert run.audit()[-1]["reason"] == "MessageFailed"


def test_a_value_that_a_task_printed_stays_masked_after_its_secret_has_changed(flows):
    spec = {
        "envFrom": [{"secretRef": {"name": "s"}}],
        "steps": [script("a", "echo $K"), {"type": "approval"}],
    }
    name = flows.run(spec, extra=[secret("s", K="the-old-value")]).name
    run = flows.resume(name, "--secret", "s=K", "--decide", "approve", env={"K": "the-new-value"})
    assert run.succeeded().tasks["a"]["output"] == "***"
