"""A real model and tokenizer, and TRL's own reading of the SFT rows."""

import json
import pickle

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.policies import TokenTrail, TransformersPolicy
from harness_gym.policies.messages import for_template
from harness_gym.policies.templates import load_template
from harness_gym.rollouts import Job, Sampled, collect, read_records, run_episode
from harness_gym.sft import chat_rows, rerender
from harness_space import UsageError
from support.chat import block
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env
from support.tiny_model import save_tiny_model

pytestmark = pytest.mark.heavy
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def tokenizer():
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    pytest.importorskip("transformers")
    return save_tiny_model(tmp_path_factory.mktemp("model"))


def play_with_trail(tokenizer, template, encode):
    trail = TokenTrail(tokenizer, chat_template=template)

    def policy(observation):
        prompt_ids = trail.prompt_ids(observation)
        total = sum("The total is 20" in message["content"] for message in observation["messages"])
        ids = encode("Done." if total else f"Adding.\n{block('add_to_tally', {'amount': 2})}")
        return Sampled(
            trail.add_reply(ids, "stop"), {"prompt_ids": prompt_ids, "completion_ids": ids}
        )

    record = run_episode(tally_env(), policy, harness="S0T0O0C2W2")
    assert (record.score, record.steps[-1].segment) == (1, 2)
    return record


@pytest.mark.parametrize("stops", [True, False], ids=["stop token", "none given"])
@pytest.mark.parametrize("template", ["chatml", "qwen2_5"])
def test_sampled_ids_are_kept_and_spell_the_template_s_own_text(tokenizer, template, stops):
    if template != "chatml":
        template = pytest.importorskip("trl.chat_template_utils").qwen2_5_chat_template

    def letter_by_letter(text):
        ids = [n for letter in text for n in tokenizer.encode(letter, add_special_tokens=False)]
        return ids + [tokenizer.eos_token_id] * stops

    record = play_with_trail(tokenizer, template, letter_by_letter)
    so_far, segment = [], 0
    for step, prompt in zip(record.steps, record.prompts(), strict=True):
        ids = step.sampling["prompt_ids"]
        assert tokenizer.decode(ids) == tokenizer.apply_chat_template(
            for_template(prompt),
            tools=record.tools,
            chat_template=load_template(template),
            tokenize=False,
            add_generation_prompt=True,
        )
        assert (ids[: len(so_far)] == so_far) == (step.segment == segment)
        so_far, segment = ids + step.sampling["completion_ids"], step.segment


def test_smollm_answers_a_plain_prompt_and_its_blindness_to_tools_is_caught(tokenizer):
    policy = TransformersPolicy(SMOL, tokenizer, 12, temperature=0)
    question = {"messages": [{"role": "user", "content": "What is the capital of France?"}]}
    assert "Paris" in policy(question).action
    for use in (policy.check, lambda: run_episode(tally_env(), policy)):
        with pytest.raises(UsageError, match=r"ignores `tools`.*--chat-template chatml"):
            use()
    TransformersPolicy(policy.model, tokenizer, chat_template="chatml").check()


def test_logprobs_equal_a_forward_pass_and_threads_keep_their_own_tokens(tiny):
    import torch

    policy = pickle.loads(pickle.dumps(TransformersPolicy(tiny, max_new_tokens=6, temperature=0.7)))
    torch.manual_seed(0)
    jobs = [Job(f"t{number}", "S0T0O0C0W1", 0) for number in range(3)]
    for record in collect(tally_env, policy, jobs, env_kwargs={"max_turns": 2}, concurrency=3):
        first, second = (step.sampling for step in record.steps[:2])
        before = first["prompt_ids"] + first["completion_ids"]
        assert second["prompt_ids"][: len(before)] == before
        ids, start = second["prompt_ids"] + second["completion_ids"], len(second["prompt_ids"])
        logits = policy.model(torch.tensor([ids])).logits[0, start - 1 : -1]
        expected = (logits / 0.7).log_softmax(-1)[range(len(logits)), ids[start:]]
        assert second["logprobs"] == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_prompt_past_the_window_is_never_cut_and_is_scored_unless_it_is_the_first(tiny):
    policy = TransformersPolicy(tiny, max_new_tokens=2, temperature=0, context_tokens=100)
    with pytest.raises(UsageError, match=r"first prompt .* tokens fill 100"):
        run_episode(tally_env(), policy, harness=BASE)
    policy.context_tokens = 2000
    record = run_episode(tally_env(), policy, harness=BASE)
    assert (record.score, record.end_reason) == (0, "context_overflow")
    assert record.steps and all(step.cut_off for step in record.steps)


def test_the_command_runs_a_local_model(tiny, tmp_path):
    command = ["rollout", "--local", "--model", tiny, "--max-tokens", "3", "--temperature", "0"]
    command += ["--max-turns", "1"]
    command += ["--tasks", "starter:1", "--harnesses", BASE, "--out", str(tmp_path / "out.jsonl")]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    (record,) = read_records(tmp_path / "out.jsonl")
    assert len(record.steps[0].sampling["completion_ids"]) == 3


def test_trl_trains_on_each_reply_once_with_each_harness_s_own_names(tiny, tmp_path):
    trl, datasets = pytest.importorskip("trl"), pytest.importorskip("datasets")
    source = run_episode(tally_env(), lambda observation: adder(observation, 3), harness=BASE)
    records = list(rerender(tally_env, [source], [BASE, "S1T1O1C2W1", "S2T2O2C2W2"]))
    rows = [row for record in records for row in chat_rows(record)]
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    settings = {"max_steps": 1, "per_device_train_batch_size": 1, "use_cpu": True, "bf16": False}
    trainer = trl.SFTTrainer(
        tiny,
        trl.SFTConfig(tmp_path, assistant_only_loss=True, max_length=None, **settings),
        train_dataset=datasets.Dataset.from_json(str(path), cache_dir=tmp_path),
    )
    tokenizer = trainer.processing_class
    trained = ""
    for row, prepared in zip(rows, trainer.train_dataset, strict=True):
        batch = trainer.data_collator([prepared])
        assert tokenizer.decode(batch["input_ids"][0]) == tokenizer.apply_chat_template(
            row["prompt"] + row["completion"], tools=json.loads(row["tools"]), tokenize=False
        )
        trained += tokenizer.decode(batch["labels"][0][batch["labels"][0] != -100])
    replies = for_template(step.reply for record in records for step in record.steps)
    assert trained == "".join(
        tokenizer.apply_chat_template([reply], tokenize=False).split("\n", 1)[1].rstrip()
        for reply in replies
    )
    assert trainer.train().training_loss > 0
