import json
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.evaluation.ablation.agent import Part, variant_name
from harness_gym.policies.messages import for_template
from harness_gym.rollouts import read_records, run_episode
from harness_gym.sft import chat_rows, rerender
from harness_space import UsageError, harness_set
from support.chat import block, call, tool_names
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env

SAMPLES = Path(__file__).parents[1] / "samples"


def long_episode(harness):
    """Twenty calls, so every context policy but the base compacts."""
    pins = {"task": "t0", "harness": harness, "seed": 3}
    return run_episode(tally_env(), lambda observation: adder(observation, 1), **pins)


def scripted(harness, *replies, **arguments):
    left = iter(replies)
    return run_episode(tally_env(**arguments), lambda observation: next(left), harness=harness)


def work(record):
    return [(c.status, c.tool, c.arguments) for step in record.steps for c in step.calls]


@pytest.mark.parametrize("layout", ["segment", "step"])
@pytest.mark.parametrize("harness", [BASE, "S1T1O1C1W1", "S2T2O2C2W2"])
def test_each_reply_is_trained_once_after_the_prompt_that_it_really_had(harness, layout):
    record = long_episode(harness)
    rows = chat_rows(record, layout)
    trained = [
        row["prompt"] + row["completion"][: at + 1]
        for row in rows
        for at, message in enumerate(row["completion"])
        if message["role"] == "assistant"
    ]
    seen = zip(record.prompts(), record.steps, strict=True)
    assert trained == [for_template([*prompt, step.reply]) for prompt, step in seen]
    assert len(rows) == (len(record.steps) if layout == "step" else record.steps[-1].segment + 1)
    assert json.loads(rows[0]["tools"]) == record.tools


def test_the_messages_layout_joins_the_halves():
    record = long_episode("S0T0O0C2W0")
    joined = [row["prompt"] + row["completion"] for row in chat_rows(record)]
    assert [row["messages"] for row in chat_rows(record, "messages")] == joined
    with pytest.raises(UsageError, match="Did you mean 'step'"):
        chat_rows(record, "steps")


@pytest.mark.parametrize("source", [BASE, "S2T2O2C2W2"])
def test_one_demonstration_gives_18(source):
    again = list(rerender(tally_env, [long_episode(source)]))
    assert sorted(each.harness for each in again) == sorted(map(str, harness_set("train")))
    for record in again:
        assert (record.score, record.end_reason, record.seed) == (1, "answer", 3)
        assert work(record) == [("ok", "add_to_tally", {"amount": 1})] * 20
        assert not any(step.reminded or step.violation for step in record.steps)
        made_up = {step.phase for step in record.steps if step.sampling.get("scripted")}
        asked = {step.phase for step in record.steps} - {"act"}
        assert made_up == (asked if source == BASE else asked & {"summarize"})
        assert bool(chat_rows(record)[0]["scripted_replies"]) == bool(made_up)


def test_names_in_prose_follow_the_harness_and_slips_are_dropped():
    record = scripted(
        "S0T0O0C0W1",
        "Use add_to_tally with `amount`, a large amount. See add_to_tally.py.",
        "<tool_call>{",
        call("read_note", {"name": "summary.md"}),
        block("add_to_tally", {"amount": 20}),
        "Done.",
    )
    (again,) = rerender(tally_env, [record], "S0T2O0C0W1")
    function = again.steps[1].reply["tool_calls"][0]["function"]
    (argument,) = json.loads(function["arguments"])
    plan = f"Use {function['name']} with `{argument}`, a large amount. See add_to_tally.py."
    assert function["name"] in set(tool_names({"tools": again.tools})) - {"add_to_tally"}
    assert again.steps[0].reply["content"] == plan
    assert work(again) == [("ok", "add_to_tally", {"amount": 20})]


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [("X0", "X1", "X1 .* as text"), ("X1", "X0", "X1 .* as text"), ("X0", "X2", "X2 .* its own")],
)
def test_a_harness_whose_calls_cannot_be_carried_over_is_refused(tmp_path, source, target, cause):
    (space := tmp_path / "mine.yaml").write_text("""
        extends: paper
        components:
          X:
            X0: {}
            X1: {protocol: {form: text}}
            X2: {workflow: {tools: {rest: {description: Rest., reply: Rested.}}}}
    """)
    record = scripted(BASE + source, "Done.", space=space)
    with pytest.raises(UsageError, match=cause):
        list(rerender(tally_env, [record], BASE + target, env_kwargs={"space": space}))


def test_an_episode_with_no_answer_is_given_none():
    record = scripted(BASE, block("add_to_tally", {"amount": 20}), max_turns=1)
    (again,) = rerender(tally_env, [record], BASE)
    assert (again.score, len(again.steps)) == (1, 1)


def test_the_stored_sample_is_what_is_written_today():
    record = next(read_records(SAMPLES / "episodes-v1.jsonl"))
    assert chat_rows(record) == [json.loads((SAMPLES / "sft-v1.jsonl").read_text())]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [(0.3, "the number 0.3"), ([2**70], "the number"), ("a<|im_end|>", "control token")],
)
def test_rows_that_a_trainer_would_change_need_a_tokenizer(argument, cause):
    record = scripted(BASE, call("say_back", {"text": argument}), "Done.")
    with pytest.raises(UsageError, match=f"{cause}.*--model"):
        chat_rows(record)
    [row] = chat_rows(record, "messages")
    assert row["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"text": argument}


def test_an_ablation_gives_only_the_whole_agent_s_rows(tmp_path):
    parts = [Part("paragraph", "paragraph 1", "", 0), Part("tool", "say_back", "", 0)]
    record = scripted(BASE, block("add_to_tally", {"amount": 20}), "Done.")
    names = map(variant_name, (parts[:1], [], parts[1:], parts))
    lines = (json.dumps(replace(record, harness=name).to_dict()) + "\n" for name in names)
    (tmp_path / "episodes.jsonl").write_text("".join(lines))
    ran = CliRunner().invoke(app, ["sft", str(tmp_path), "--out", str(tmp_path / "rows.jsonl")])
    assert "Left out 3 episodes" in ran.output
    assert json.loads((tmp_path / "rows.jsonl").read_text())["harness"] == "full"
