"""Real chat templates through the token path. The policies are scripted."""

import json
import pickle
import random
import re
from copy import deepcopy

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.policies import TokenTrail, TransformersPolicy
from harness_gym.policies.messages import for_template
from harness_gym.rollouts import run_episode
from harness_gym.rollouts.replays import first_difference, replay
from harness_gym.training import episode_samples
from harness_space import UsageError
from support.chat import call
from support.pages import examples
from support.playing import BASE
from support.real_templates import TEMPLATES, TemplateModel, template_file
from support.tally import tally_env
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy

SOURCE = '    def f(a):\n\t"""It\'s <b> & café \\n."""\n\n        return {"a": [1, True]}  \n\n'


@pytest.fixture(scope="module")
def tokenizer():
    transformers = pytest.importorskip("transformers")
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    pytest.importorskip("transformers")
    return save_tiny_model(tmp_path_factory.mktemp("model"))


def said(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def thinking(message):
    return {**message, "reasoning_content": "Let me see."}


def in_turn(*replies):
    left = list(replies)
    return lambda observation: left.pop(0)


def tallying(env):
    """Thinks before every reply, and answers each cue with text alone."""

    def script(observation):
        episode = env.episode
        if episode.dialogue.phase != "act" or episode.world.unwrapped.total == 20:
            return thinking(said("All is well."))
        return thinking(env.action_for("add_to_tally", amount=2))

    return script


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_model_s_own_call_puts_the_exact_bytes_in_the_workspace(tokenizer, make, name):
    env = make().unwrapped
    observation, _ = env.reset(seed=0, options={"harness": BASE})
    create = {"command": "create", "path": "f.py", "file_text": SOURCE}
    view = {"command": "view", "path": "f.py", "view_range": [1, 2]}
    dump = {"command": "od -An -v -tx1 f.py"}
    replies = [thinking(call("file_editor", create)), call("file_editor", view)]
    replies += [call("execute_bash", dump), thinking(said("Done."))]
    model = TemplateModel(tokenizer, template_file(name), in_turn(*replies))
    for _ in replies:
        observation, _, terminated, _, _ = env.step(
            pickle.loads(pickle.dumps(model(observation).action))
        )
    logs = [log for step in env.episode.dialogue.steps for log in step.calls]
    assert [(log.status, log.arguments) for log in logs] == [
        ("ok", a) for a in (create, view, dump)
    ]
    assert bytes.fromhex(logs[-1].output) == SOURCE.encode()
    assert (terminated, env.episode.dialogue.final_message) == (True, "Done.")


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_sample_lasts_until_a_compaction_and_each_new_stretch_is_the_template_s(tokenizer, name):
    env = tally_env()
    model = TemplateModel(tokenizer, template_file(name), tallying(env))
    record = run_episode(env, model, harness="S1T1O1C2W2")
    assert (record.score, record.end_reason) == (1, "answer")
    assert {log.status for step in record.steps for log in step.calls} == {"ok"}
    assert len(episode_samples(record)) == record.steps[-1].segment + 1 == 3
    prompts = list(record.prompts())
    for before, step, prompt in zip(record.steps, record.steps[1:], prompts[1:], strict=False):
        if before.segment == step.segment:
            so_far = len(before.sampling["prompt_ids"]) + len(before.sampling["completion_ids"])
            added = tokenizer.decode(step.sampling["prompt_ids"][so_far:])
            assert model.template.render(for_template(prompt), record.tools).endswith(added)
            assert "amount" not in added and len(added) > 10


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_call_that_is_cut_anywhere_never_runs_in_part_and_is_no_answer(tokenizer, name):
    env, arguments = tally_env(max_turns=1000), {"text": " two\n  lines"}
    observation, _ = env.reset(options={"harness": BASE})
    model = TemplateModel(tokenizer, template_file(name), None)
    whole = model.spelt(observation, thinking(call("say_back", arguments)))
    for length in range(1, len(whole), 3):
        observation, _ = env.reset(options={"harness": BASE})
        model.script = in_turn(whole[:length])
        assert not env.step(model(observation).action)[2]
        [log] = env.episode.dialogue.steps[-1].calls
        assert "was cut off" in log.output or (log.status, log.arguments) == ("ok", arguments)


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
def test_no_garbled_reply_stops_a_run_or_goes_unscored_and_each_replays(tokenizer, name):
    env, chance = tally_env(max_turns=9), random.Random(name)

    def garbled(observation):
        reply = chance.choice([call("say_back", {"text": "a\nb"}, "So."), said("So.")])
        text, end = model.template.split_end(model.spelt(observation, thinking(reply)))
        first, second = (chance.randrange(len(text)) for _ in range(2))
        return (
            text[:first] + text[second:] + end * (chance.random() < 0.5 and "tool_calls" in reply)
        )

    model = TemplateModel(tokenizer, template_file(name), garbled)
    for _ in range(6):
        record = run_episode(env, model, harness="S0T0O0C2W2")
        assert record.score == 0, record.error
        assert first_difference(record, replay(env, record)) == ""


@pytest.mark.parametrize(
    ("name", "slip", "expected"),
    [
        ("qwen3_coder", ("</parameter>", "</parameter></parameter>"), "<function=TOOL>"),
        ("glm4moe", ("</arg_value>", ""), "<arg_key>NAME"),
        ("glm4moe", ("</arg_value>", "</arg_value></arg_value>"), "<arg_key>NAME"),
        ("llama3_1", ('"}}', '"}'), '"parameters": {...}'),
        ("gptoss", ('"}', '"'), "functions.TOOL"),
        ("gemma4", ('<|"|>}', "}"), "call:TOOL"),
        ("mistral_medium_3_5", ("[ARGS]", " "), "one JSON object"),
        ("olmo3_instruct", ("text=", ""), "TOOL(NAME="),
        ("deepseekv4_1_flash", ("hi</", "hi<"), "invoke"),
    ],
)
def test_a_broken_call_is_answered_with_the_model_s_own_form(tokenizer, name, slip, expected):
    def broken(observation):
        return model.spelt(observation, call("say_back", {"text": "hi"})).replace(*slip)

    model = TemplateModel(tokenizer, template_file(name), broken)
    record = run_episode(tally_env(max_turns=2), model, harness=BASE)
    for step in record.steps:
        assert (step.calls[0].status, step.unread_calls) == ("format_error", 1)
        assert expected in step.calls[0].output
    assert len(episode_samples(record)) == 1


@pytest.mark.parametrize("name", ["qwen3_5_think", "gptoss", "gemma3", "mistral_v3"])
@pytest.mark.filterwarnings("ignore:The chat template refuses")
def test_a_text_protocol_works_through_reasoning_and_strict_orders_of_roles(
    tokenizer, name, tmp_path
):
    space = tmp_path / "space.yaml"
    space.write_text("format: 1\nextends: paper\ndefaults: {protocol: {form: text}}\n")
    env = tally_env(space=space)
    model = TemplateModel(tokenizer, template_file(name), tallying(env))
    record = run_episode(env, model, harness="S0T0O0C2W2")
    assert (record.score, record.end_reason, len(episode_samples(record))) == (1, "answer", 3)


def test_the_manual_s_loop_plays_an_episode(tokenizer):
    exec(examples("docs/models.md")[0], scope := {})
    tokenizer = deepcopy(tokenizer)
    tokenizer.chat_template = template_file("llama3_1").read_text()
    script = in_turn('{"name": "add_to_tally", "parameters": {"amount": 20}}', "Done.")

    def sample(ids):
        return tokenizer.encode(f"{script(ids)}<|eot_id|>")

    assert scope["play"](tally_env(harnesses=BASE), tokenizer, sample) == 1


ODD = """
{%- for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{%- for message in messages %}<|im_start|>{{ message.role }}:{{ message.content }}
{%- for call in message.tool_calls or [] %}
@{{ call.function.name }}@{{ call.function.arguments | tojson }}@@
{%- endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant:' if add_generation_prompt }}"""
READS_ODD = {
    "start_anchor": "assistant:",
    "fields": {
        "content": {"content": "text"},
        "tool_calls": {
            "open_pattern": r"@(?P<name>\w+)@",
            "close": "@@",
            "repeats": True,
            "content": "json",
            "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
        },
    },
}


def test_an_unknown_form_is_refused_up_front_until_a_response_template_reads_it(tiny, tmp_path):
    policy = TransformersPolicy(tiny, chat_template=ODD)
    for use in (policy.check, lambda: run_episode(tally_env(), policy)):
        with pytest.raises(UsageError, match=r"writes one as '@write_note@.*--call-format"):
            use()
    (named := tmp_path / "odd.json").write_text(json.dumps(READS_ODD), encoding="utf-8-sig")
    for options in ({"call_format": named}, {}):
        env = tally_env()
        model = TemplateModel(policy.tokenizer, ODD, tallying(env), **options)
        record = run_episode(env, model, harness=BASE)
        assert (record.score, len(episode_samples(record))) == (1, 1)
        policy.tokenizer.response_template = READS_ODD


@pytest.mark.parametrize(
    ("name", "call_format", "cause"),
    [
        ("qwen3_coder", "hermes", "the call format hermes does not read"),
        ("qwen3_coder", "qwen-xml", "Did you mean 'qwen_xml'"),
        ("qwen3_coder", __file__, "not valid JSON"),
        ("lfm2_2_5", None, "no known call format can read"),
        ("lfm2", None, "shows neither a call nor its result"),
        ("gemma3", None, "ignores `tools`"),
    ],
)
@pytest.mark.filterwarnings("ignore:The chat template refuses")
def test_what_cannot_be_read_back_exactly_is_refused(tokenizer, name, call_format, cause):
    trail = TokenTrail(tokenizer, chat_template=template_file(name), call_format=call_format)
    with pytest.raises(UsageError, match=cause):
        trail.check_tools()


def check(model, template, out, *more):
    harnesses = "[S0T0O0C0W0, S0T0O0C0W1, S0T0O0C0W2]"
    command = ["train", "trl-grpo", "--check", "--model", model, "--out", str(out), "steps=1"]
    command += ["--tasks", "starter:2", "tasks_per_step=2", f"env.arguments.harnesses={harnesses}"]
    command += ["settings={use_cpu: true, use_vllm: false, bf16: false}", "tokens.prompt=20000"]
    return CliRunner().invoke(app, [*command, "--chat-template", str(template), *more])


def test_train_check_names_the_format_and_where_a_server_would_differ(tiny, tmp_path):
    dropping = check(tiny, template_file("qwen3"), tmp_path).output
    assert "Calls are read as hermes" in dropping
    assert "Under 1 of 3 harnesses" in dropping
    assert "reasoning that a server would drop: S0T0O0C0W2." in dropping
    rewriting = check(tiny, template_file("qwen3_5_nothink"), tmp_path).output
    assert re.search(r"1 of 3 harnesses, a server would rewrite .*<think>.*: S0T0O0C0W2", rewriting)
    for name in ("qwen3_instruct_2507", "qwen3_coder", "chatml"):
        template = name if name == "chatml" else template_file(name)
        assert "the same prompts" in check(tiny, template, tmp_path).output
    assert "--call-format" in str(check(tiny, ODD, tmp_path).exception)
    named = check(tiny, template_file("qwen3"), tmp_path, "--call-format", "glm")
    assert "glm does not read" in str(named.exception)
