from pathlib import Path

import pytest
import yaml

from clawflow import importers
from clawflow.api.validation import parse_flow
from tests.support.flows import secret, shell_agent

SAMPLES = Path(__file__).parent / "samples"


def imported(script):
    conversion = importers.convert(script, "script")
    (flow,) = conversion.flows
    parse_flow(flow["spec"])
    return flow["spec"], conversion.notes


def said(flows, script, **options):
    """What the script's step `say` logs, with an agent that answers with its prompt."""
    spec, _ = imported(script)
    if "agents" in spec:
        spec["agents"] = [
            shell_agent("main", "read line; case $line in *boom) exit 1;; esac; echo re: $line")
        ]
    return flows.run(spec, **options).succeeded().output("say")


def test_clawflow_run_takes_a_script_as_it_is(flows):
    run = flows.launch(SAMPLES / "orders.yaml").wait().succeeded()
    assert run.output("report") == '["3 is many", "1.1/2 thé y", 6, "+15551234567", "1.10", 2] {{nobody}}'
    assert "nothing defines {{nobody}}" in run.stderr


def test_the_fan_out_with_a_tracker_changed_in_place_works(flows):
    script = """
    steps:
      - {id: pending, type: code, python: "result = []"}
      - type: loop
        foreach: one,boom,three
        parallel: true
        do:
          - {id: child, type: subagent, task: "read {{item}}", wait: false, thinking: off, spawn_retries: 2}
          - type: code
            python: |
              mine = pending if isinstance(pending, list) else []
              keys = {key: child.get(key) for key in ("spawn_session_key", "child_session_key")}
              mine.append(dict(keys, word=item))
      - {id: done, type: wait_subagents, tracker: "{{pending}}", extra_fields: [word]}
      - id: rows
        type: code
        python: result = [[r["word"], r["status"], r["classification"]] for r in done]
      - {id: ask, type: llm, prompt: "sum {{rows.0.0}}", save_to: answer}
      - {id: say, type: log, when: len(answer.text) > 0, message: "{{rows}} {{answer.text}}"}
    """
    rows = '[["one", "completed", "re: read one"], ["boom", "failed", ""], ["three", "completed", "re: read three"]]'
    assert said(flows, script) == f"{rows} re: sum one"


def test_the_output_keys_that_a_script_reads_carry_over(flows):
    script = """
    variables: {pause: 0.25}
    steps:
      - {id: child, type: subagent, task: read, wait: true, export: helper}
      - {id: nap, type: wait, seconds: "{{pause}}"}
      - {id: blink, type: wait, seconds: 0}
      - {id: passed-over, type: wait, seconds: 9, when: pause > 1}
      - {type: set, var: copy, value: "{{child}}"}
      - {id: facts, type: code, python: "result = [copy.get('run_id') == copy['id'], copy['mode']]"}
      - id: say
        type: log
        when: child.waited and helper.status == 'completed'
        message: "{{facts}} {{helper.text}} {{nap.waited}} {{blink.output.waited}} {{passed-over}}"
    """
    assert said(flows, script) == '[true, "run"] re: read 0.25 0 null'
    assert not [note for note in imported(script)[1] if "its output's" in note]


@pytest.mark.parametrize(
    ("step", "keys"),
    [
        ("type: llm, prompt: p", "run_id session_id session_key usage"),
        ("type: agent, message: m", "run_id session_id session_key usage delivered"),
        ("type: skill, action: a", "run_id session_key"),
        ("type: subagent, task: t", "elapsed wait_timeout item item_index"),
        ("type: wait, until: 'true'", "waited"),
        ("type: message, target: t, message: m", "text result session_key"),
        ("type: http, url: 'http://a.test'", "headers"),
        ("type: condition, if: 'true', then: [{type: log, message: m}]", "branch steps"),
        ("type: loop, times: 1, do: [{type: log, message: m}]", "items var steps parallel max_parallel"),
    ],
)
@pytest.mark.parametrize(
    "reader",
    [
        'type: log, message: "{{it.KEY}}"',
        "type: log, message: m, when: it.KEY",
        "type: code, python: 'x = it; x.get(\"KEY\")'",
    ],
)
def test_an_output_key_that_cannot_carry_over_is_named_if_the_script_reads_it(step, keys, reader):
    for key in (*keys.split(), "other"):
        _, notes = imported(f"steps: [{{id: it, {step}}}, {{{reader.replace('KEY', key)}}}]")
        named = [note.split("`")[1] for note in notes if note.startswith("steps[0]: its output's")]
        assert named == ([] if key == "other" else [key])


def test_a_name_holds_whatever_wrote_it_last(flows):
    script = """
    variables: {best: none, run: 1, env: prod, class: first}
    steps:
      - type: loop
        times: 4
        as: tasks
        do:
          - type: condition
            if: tasks == 1
            then: [{id: hit, type: script, command: "echo hit {{tasks}}", export: best}]
          - {id: before, type: log, message: "{{best}}"}
      - {id: same, type: script, command: echo a}
      - {id: same, type: script, command: "echo {{same.output}}b"}
      - {id: same, type: script, command: exit 1, on_error: skip}
      - {id: run, type: set, var: run, value: "{{run}}{{run}}"}
      - {id: 获取, type: code, python: "ctx_export('a', 1); ctx_export('b', run)"}
      - {id: two-words, type: script, command: echo 2.50, export: price}
      - id: say
        type: log
        when: price > 2 and 获取.output.a == 1 and same.output == 'ab' and env == 'prod'
        message: "{{hit.text}}|{{before}}|{{same}}|{{获取}}|{{env}} {{env.TOKEN}} {{class}}"
    """
    extra = [secret("script", TOKEN="abc")]
    assert said(flows, script, extra=extra) == 'hit 1|hit 1|ab|{"a": 1, "b": "11"}|prod abc first'


def test_aliases_and_settings_carry_over():
    spec, _ = imported("""
    settings: {retry: 2, retry_delay: 1, on_error: ask, timeout: 60}
    steps:
      - {type: script, script: ./a.sh, env: {N: 1.10, ON: yes}, on_error: skip, retry: 0}
      - {type: agent, message: hi, thinking: off, deliver: yes, deliver_channel: signal, deliver_target: +1555}
      - {type: skill, action: a.b, args: {n: 1}}
      - {type: http, url: http://a.test, method: post, params: {v: 1.10}, body: {on: off}}
      - {type: wait, seconds: 0.50}
      - {type: wait, until: "true", poll_interval: 1, max_wait: 9}
      - {type: message, target: 007, message: no}
    """)
    assert spec["defaults"] == {"retries": 2, "retryDelay": 1, "onError": "pause", "timeout": 60}
    assert spec["agents"] == [{"name": "main", "kind": "openclaw"}]
    assert spec["steps"] == yaml.safe_load("""
      - {type: script, command: ./a.sh, onError: continue, retries: 0,
         env: [{name: "N", value: "1.10"}, {name: "ON", value: "yes"}]}
      - {type: agent, prompt: hi, context: none, thinking: none, deliver: {channel: signal, target: "+1555"}}
      - {type: skill, action: a.b, args: {n: 1}}
      - {type: http, url: "http://a.test", method: POST, params: {v: "1.10"}, body: {"on": false}}
      - {type: wait, duration: 0.5}
      - {type: wait, until: "True", pollInterval: 1, maxWait: 9}
      - {type: message, channel: imessage, target: "007", message: "no"}
    """)


def test_whatever_cannot_carry_over_is_named_with_its_place():
    _, notes = imported("""
    owner: me
    settings: {colour: red}
    steps:
      - {type: script, command: a, file: b, shell: zsh, when: false}
      - type: loop
        times: 1
        steps: [{type: subagent, task: a, poll_interval: 3}, {type: code, python: import urllib.parse}]
    """)
    assert {note.partition(": ")[0] for note in notes} >= {
        *("owner", "settings.colour", "steps[0].file", "steps[0].shell", "steps[0].when"),
        *("steps[1].steps[0].poll_interval", "steps[1].steps[1].python"),
    }


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("steps: []", "steps: there are none"),
        ("steps: 3", "steps: expected a list"),
        ("steps: [echo]", "steps[0]: expected an object"),
        ("steps: [{type: shell}]", "steps[0].type: `shell` is not one of script"),
        ("steps: [{type: llm}]", "steps[0]: needs `prompt`"),
        ("steps: [{type: wait, seconds: soon}]", "steps[0].seconds: `soon` is not a number"),
        ("steps: [{type: condition, if: a && b}]", "steps[0].if: not a valid Python expression"),
        ("steps:\n- type: log\n  message: {{x}}", "line 3: YAML reads a bare {{…}} as a mapping"),
        ("steps:\n- type: log\nsteps: []", "line 3: 'steps' is given twice"),
        ("steps: &a [{type: loop, do: *a}]", "aliases"),
    ],
)
def test_a_broken_script_gets_a_message_that_names_the_place(script, message):
    with pytest.raises(importers.ImportFailure) as failure:
        importers.convert(script, "script")
    assert message in str(failure.value)
