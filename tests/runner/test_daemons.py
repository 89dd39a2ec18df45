"""A daemon that has left its session, parent, pipes and environment still ends with what started it."""

from tests.conformance.test_processes import alive
from tests.support.control_plane import eventually
from tests.support.flows import script, shell_agent


def daemon(file):
    start = f"(setsid env -i sh -c 'echo $$ > {file}; exec sleep 600' </dev/null >/dev/null 2>&1 &)"
    return f"{start}; until [ -s {file} ]; do sleep 0.05; done"


def is_running(file):
    return f"grep -qs 'State:.[^Z]' /proc/$(cat {file})/status"


def test_a_daemon_ends_with_its_tasks_timeout_or_else_with_the_run(flows, tmp_path):
    files = served, agents, late, late_agents = [tmp_path / f"{number}.pid" for number in range(4)]
    overdue = {"timeout": "3s", "onError": "continue"}
    steps = [
        script("serve", daemon(served)),
        {"type": "agent", "agent": "a", "prompt": daemon(agents)},
        script("late", f"{daemon(late)}; sleep 600", **overdue),
        {"type": "agent", "agent": "b", "prompt": f"{daemon(late_agents)}; sleep 600", **overdue},
        script("look", f"{is_running(served)} && ! {is_running(late)} && ! {is_running(late_agents)}"),
    ]
    flows.run({"agents": [shell_agent("a"), shell_agent("b")], "steps": steps}).succeeded()
    assert [file.name for file in files if alive(int(file.read_text()))] == []


def test_the_next_runner_ends_the_daemon_that_a_killed_one_left(flows, tmp_path):
    file, waiting = tmp_path / "pid", tmp_path / "waiting"
    hang = script("hang", f"test -e {waiting} || {{ touch {waiting}; sleep 600; }}", retries=1, retryDelay=0)
    started = flows.start(
        {"steps": [script("serve", daemon(file)), hang, script("look", f"! {is_running(file)}")]}
    )
    eventually(waiting.exists)
    started.kill()
    assert alive(int(file.read_text()))
    flows.resume(started.name).succeeded()
