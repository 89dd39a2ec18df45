"""What agents are told, what they see of each other, and what is kept of their work."""

import re
from pathlib import Path

from tests.agents.scripted import board, on, survivors, task
from tests.support.flows import manifest, script, secret
from tests.support.repos import Repo


def test_a_team_fans_out_joins_and_shows_on_the_board(flows, cast, repo):
    first = "echo a > a.txt; echo wrote-a"
    tasks = [
        task("a", "ann", first),
        task("b", "bob", "echo b > b.txt; echo wrote-b; seq 100000"),
        task("join", "ann", "cat a.txt b.txt > both.txt; echo joined", dependsOn=["a", "b"]),
        task("blind", "bob", "echo saw-nothing", dependsOn=["a"], context="none"),
        task("stuck", "bob", "echo x > half.txt; echo FAILED: no access", onError="continue"),
        script("peek", "cat both.txt; git branch --show-current", dependsOn=["join"], workspace="ann"),
        task("summary", "lead", "echo all-good", dependsOn=["peek", "blind", "stuck"]),
    ]
    agents = [cast.agent("ann"), cast.agent("bob"), cast.agent("lead", leader=True)]
    run = flows.run({"repo": on(repo), "agents": agents, "tasks": tasks}).succeeded()

    assert repo.files(repo.run_branch()) == ["README.md", "a.txt", "b.txt", "both.txt"]
    assert run.output("peek") == "a\nb\nclawflow/agents/ann"
    assert run.status["result"] == "all-good"
    assert run.condition("stuck")["reason"] == "AgentReported"

    alone, joining = cast.prompts("ann")
    assert alone.startswith(first)
    assert len(alone.encode()) - len(first) <= 400
    assert "wrote-a" in joining
    assert len(joining) < 10_000
    whole = Path(re.search(r"whole text: (.*)\]", joining)[1])
    assert whole.read_text().split() == ["wrote-b", *map(str, range(1, 100_001))]
    assert not any("<report" in prompt for prompt in cast.prompts("bob"))
    (summary,) = cast.prompts("lead")
    assert all(word in summary for word in ("wrote-a", "wrote-b", "joined", "saw-nothing", "no access"))

    shown = board(run)
    assert {member["name"] for member in shown["members"]} == {"ann", "bob", "lead"}
    assert {card["subject"] for card in shown["tasks"]["completed"]} == {"a", "b", "join", "blind", "summary"}
    assert [card["subject"] for card in shown["tasks"]["blocked"]] == ["stuck"]
    assert ("ann", "joined") in [(message["from"], message["content"]) for message in shown["messages"]]
    assert survivors(run.uid) == []


def test_an_agent_resolves_a_conflict_or_the_task_fails(flows, cast, repo):
    agents = [
        cast.agent("ann"),
        cast.agent("bob"),
        cast.agent("able", "echo both > README.md", "cat README.md"),
        cast.agent("unable", "echo Done!"),
    ]
    tasks = [
        task("a", "ann", "echo a > README.md"),
        task("b", "bob", "echo b > README.md"),
        task("resolved", "able", "Read it.", dependsOn=["a", "b"]),
        task("left", "unable", "Read it.", dependsOn=["a", "b"], onError="continue"),
    ]
    run = flows.run({"repo": on(repo), "agents": agents, "tasks": tasks})

    assert "README.md" in cast.prompts("able")[0]
    assert run.output("resolved")["text"] == "both"
    assert run.condition("left")["reason"] == "MergeConflict"
    assert len(cast.prompts("unable")) == 3


def test_llm_and_skill_tasks_see_upstream_work_and_commit_nothing(flows, cast, repo):
    steps = [
        task("write", "ann", "echo a > a.txt"),
        {"id": "ask", "type": "llm", "agent": "bob", "prompt": "What is in a.txt?"},
        {"id": "use", "type": "skill", "agent": "bob", "action": "weather", "args": {"city": "{{ask.text}}"}},
        task("more", "bob", "Go on."),
    ]
    agents = [cast.agent("ann"), cast.agent("bob", "cat a.txt; touch scratch", "echo sunny", "touch b.txt")]
    run = flows.run({"repo": on(repo), "agents": agents, "steps": steps}).succeeded()

    question, use, _ = cast.prompts("bob")
    assert question == "What is in a.txt?"
    assert "`weather`" in use
    assert '{"city": "a"}' in use
    assert (run.output("use")["text"], run.output("use")["commit"]) == ("sunny", None)
    assert repo.files(repo.run_branch()) == ["README.md", "a.txt", "b.txt"]


def test_parallel_rounds_and_subagents_work_in_copies_that_are_freed_afterwards(flows, cast, repo):
    each = [task("write", "ann", "touch {{item}}.txt; ls *.txt")]
    steps = [
        {"id": "each", "type": "loop", "foreach": ["x", "y"], "parallelism": 2, "do": each},
        {"id": "sub", "type": "subagent", "prompt": "touch z.txt; ls *.txt", "wait": True},
        script("freed", 'while find "$HOME/../clawteam" -name "?.txt" | grep .; do sleep 0.1; done'),
    ]
    run = flows.run({"repo": on(repo), "agents": [cast.agent("ann")], "steps": steps}).succeeded()

    assert [round_["text"] for round_ in run.output("each")] == ["x.txt", "y.txt"]
    assert run.output("sub")["result"].split() == ["x.txt", "y.txt", "z.txt"]
    assert repo.files(repo.run_branch()) == ["README.md", "x.txt", "y.txt", "z.txt"]


def test_an_agent_with_a_home_remembers_in_its_second_run(flows, cast, repo, tmp_path):
    home = Repo(tmp_path / "home.git", {"SOUL.md": "Be brief.\n"})
    spec = cast.agent("ann", home={"url": home.url})
    agent = manifest("Agent", spec.pop("name"), spec)

    def run(prompt):
        agents = [{"name": "ann", "agentRef": {"name": "ann"}}]
        flow = {"repo": on(repo), "agents": agents, "tasks": [task("t", "ann", prompt)]}
        return flows.run(flow, extra=[agent]).succeeded()

    run('echo the-code-is-4711 > "$CLAWFLOW_AGENT_HOME/MEMORY.md"; touch work.txt')
    assert repo.files(repo.run_branch()) == ["README.md", "work.txt"]
    assert "the-code-is-4711" in run('cat "$CLAWFLOW_INSTRUCTIONS_FILE"').output("t")["text"]


def test_a_secret_reaches_the_agent_and_no_argv_status_log_board_or_commit(flows, cast, repo):
    value = "s3cr3t-of-the-agent"
    agents = [cast.agent("ann", envFrom=[{"secretRef": {"name": "keys"}}]), cast.agent("bob")]
    look = f"cat /proc/[0-9]*/cmdline > {cast.folder}/argv 2>/dev/null"
    steps = [
        task("tell", "ann", f'{look}; touch a; echo "$KEY" >&2; echo "${{#KEY}} $KEY"'),
        task("hear", "bob", 'echo "[$KEY$OUTSIDE]"'),
    ]
    flow = {"repo": on(repo), "agents": agents, "steps": steps}
    run = flows.run(flow, extra=[secret("keys", KEY=value)], env={"OUTSIDE": value}).succeeded()

    argv = (cast.folder / "argv").read_text(errors="replace")
    assert "clawflow.host" in argv
    assert f"{len(value)} ***" in run.log("tell")
    assert run.output("hear")["text"] == "[]"
    messages = repo.git("log", "--all", "--format=%B")
    seen = [
        argv,
        run.run,
        run.stderr,
        run.log("tell"),
        run.audit(),
        board(run),
        cast.prompts("bob"),
        messages,
    ]
    assert [text for text in map(str, seen) if value in text] == []


def test_a_tasks_env_reaches_its_own_turn_and_no_later_one(flows, cast):
    steps = [
        task("first", "ann", 'echo "[$ONLY$OWN]"', env=[{"name": "ONLY", "value": "here"}]),
        task("second", "ann", 'echo "[$ONLY$OWN]"'),
    ]
    agent = cast.agent("ann", env=[{"name": "OWN", "value": "+own"}])
    run = flows.run({"agents": [agent], "steps": steps}).succeeded()

    assert [run.output(step["id"])["text"] for step in steps] == ["[here+own]", "[+own]"]
