"""The TRL adapter on a tiny model, where every gradient can be checked."""

import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.policies.token_policy import GenerationRequest
from harness_gym.report.curves import Curves
from harness_gym.training.episode_log import NothingToLearn
from harness_gym.training.recipe import Lora, bundled_recipes, load_recipe
from harness_space import UsageError
from support.ladder import ENV_ID, BonusHook, forget_openings
from support.recipe_memory import check_fits_its_hardware
from support.tiny_model import save_tiny_model

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*unscored and left out")]
pytest.importorskip("trl")
torch = pytest.importorskip("torch")

SCRIPT = Path(__file__).with_name("scripted_trainer.py")
scripted_trainer = runpy.run_path(str(SCRIPT))["scripted_trainer"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


def load(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder)


def flat(network):
    return torch.cat([weights.detach().flatten() for weights in network.parameters()])


@pytest.fixture(scope="module")
def one_step(model, tmp_path_factory):
    """A step's trainer, and the weights that it should give, from a plain pass over each turn."""
    forget_openings()
    trainer = scripted_trainer(model, tmp_path_factory.mktemp("out"))
    trainer.train()
    advantages = {0: 1 / 1.0001, 1: -1 / 1.0001, 2: 0.0}
    turns = [turn for turn in trainer.turns if turn[0] in advantages]
    assert len(turns) == 2 + (7 + 1) + (10 + 2)
    network, tokens = load(model), sum(len(reply) for _, _, reply in turns)
    for number, prompt, reply in turns:
        logits = network(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        logprob = logits.log_softmax(-1)[range(len(reply)), reply].sum()
        (advantages[number] * logprob / tokens).backward()
    step = torch.cat([weights.grad.flatten() for weights in network.parameters()])
    assert step.abs().max() > 0.01
    return trainer, flat(network) + step


def test_a_step_is_the_mean_gradient_over_sampled_tokens(one_step):
    trainer, expected = one_step
    assert torch.allclose(flat(trainer.model), expected, atol=1e-4)


IN_ONE_GO = {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 1}


@pytest.mark.parametrize(("tokens", "passes"), [(1, 3), (2400, 2), (100_000, 1)])
def test_micro_batches_of_any_size_give_the_gradient_of_a_plain_pass(
    one_step, model, tmp_path, tokens, passes
):
    options = {"micro_batch_tokens": tokens}
    trainer = scripted_trainer(model, tmp_path, options=options, pad_to_multiple_of=64, **IN_ONE_GO)
    trainer.train()
    assert torch.allclose(flat(trainer.model), one_step[1], atol=1e-4)
    assert len(trainer.passes) == passes
    assert all(len(p.segments) == 1 or len(p.layout.rows[0]) <= tokens for p in trainer.passes)


def test_kl_an_entropy_bonus_and_a_second_pass_do_not_depend_on_the_micro_batches(model, tmp_path):
    def trained(tokens, entropy_coef):
        forget_openings()
        settings = {"beta": 0.1, "num_iterations": 2, "max_steps": 2, "entropy_coef": entropy_coef}
        options = {"micro_batch_tokens": tokens}
        trainer = scripted_trainer(model, tmp_path, options=options, **settings, **IN_ONE_GO)
        trainer.train()
        return flat(trainer.model)

    whole = trained(100_000, 0.5)
    assert torch.allclose(trained(1, 0.5), whole, atol=1e-4)
    assert not torch.allclose(trained(100_000, 0.0), whole, atol=1e-2)


def test_lora_leaves_a_whole_model_that_answers_as_the_adapted_one(model, tmp_path):
    from harness_gym.training.trl.launch import lora_config, save_whole_model

    options = {"peft_config": lora_config(Lora(rank=2))}
    trainer = scripted_trainer(model, tmp_path, options=options, beta=0.1)
    trainer.train()
    save_whole_model(trainer, model, tmp_path)
    ids = torch.arange(20)[None]
    assert not (tmp_path / "adapter_config.json").exists()
    assert torch.allclose(load(tmp_path)(ids).logits, trainer.model(ids).logits, atol=1e-4)
    assert not torch.allclose(load(tmp_path)(ids).logits, load(model)(ids).logits, atol=1e-2)


def test_merging_keeps_a_step_that_bfloat16_would_round_away(model, tmp_path):
    from harness_gym.training.trl.launch import lora_config, save_whole_model

    options, half = {"peft_config": lora_config(Lora(rank=2))}, {"dtype": "bfloat16"}
    trainer = scripted_trainer(model, tmp_path, options=options, model_init_kwargs=half)
    layer = trainer.model.get_submodule("base_model.model.model.layers.0.mlp.up_proj")
    layer.lora_B["default"].weight.data.fill_(1e-4)
    save_whole_model(trainer, model, tmp_path)
    step = load(tmp_path).model.layers[0].mlp.up_proj.weight.float() - layer.base_layer.weight
    assert torch.allclose(step, layer.get_delta_weight("default").float(), atol=1e-6)


@pytest.mark.parametrize("lora", [None, Lora(rank=2)])
def test_the_cached_sampler_writes_what_trls_own_does_and_reads_less(model, tmp_path, lora):
    from harness_gym.training.trl import HarnessGRPOTrainer
    from harness_gym.training.trl.launch import lora_config

    def played(cache_gb):
        forget_openings()
        options = {"cache_gb": cache_gb, "peft_config": lora and lora_config(lora)}
        nearly_greedy = {"temperature": 1e-4, "max_completion_length": 6}
        env = {"max_turns": 3}
        trainer = scripted_trainer(model, tmp_path, env=env, options=options, **nearly_greedy)
        trainer.__class__, read = HarnessGRPOTrainer, []
        embedding = trainer.model.get_input_embeddings()
        embedding.register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
        records = trainer._play(list(trainer.train_dataset) * 4, validation=False)
        trainer.close()
        return sorted([s.sampling["completion_ids"] for s in r.steps] for r in records), sum(read)

    (expected, plainly_read), (written, read) = played(None), played(0.01)
    assert written == expected
    assert min(map(len, written)) > 1
    assert read < plainly_read / 3


def test_the_cached_sampler_refuses_what_it_would_ignore(model, tmp_path):
    with pytest.raises(UsageError, match="with the setting top_k"):
        scripted_trainer(model, tmp_path, options={"cache_gb": 1}, top_k=5)


def test_a_vllm_server_is_never_asked_for_more_than_the_window_has_left(model, tmp_path):
    trainer = scripted_trainer(model, tmp_path)
    trainer.use_vllm, trainer.vllm_mode, trainer.vllm_generation = True, "server", SimpleNamespace()
    trainer._generate_single_turn = lambda prompts, *_: (
        [[*prompt, trainer.vllm_generation.max_completion_length] for prompt in prompts],
        *(None, None),
    )
    requests = [GenerationRequest([n], limit) for n, limit in enumerate([64, 7, 64])]
    assert [each.ids for each in trainer._complete(requests)] == [[0, 64], [1, 7], [2, 64]]


def test_the_log_counts_each_episode_once(one_step):
    log = one_step[0].state.log_history[0]
    assert log["reward"] == log["harness/reward"] == log["harness/reward/C2"] == 2.0
    assert (log["harness/score"], log["harness/unscored"]) == (0.5, 0.25)
    assert (log["harness/format_errors/T0"], log["harness/terms/left"]) == (0, 0)
    assert log["harness/compactions"] == 1


def run_in_two_processes(script, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {
        **os.environ,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
        "WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[2:4])),
    }
    command = [sys.executable, script, *arguments]
    ranks = [subprocess.Popen(command, env={**shared, "RANK": n, "LOCAL_RANK": n}) for n in "01"]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_two_processes_with_unequal_segments_take_the_same_step(one_step, model, tmp_path):
    run_in_two_processes(SCRIPT, model, tmp_path)
    assert torch.allclose(flat(load(tmp_path)), one_step[1], atol=1e-4)


@pytest.fixture(scope="module")
def sharded(model, tmp_path_factory):
    """The folder of several runs under FSDP2, which sample through a stand-in for vLLM."""
    folder = tmp_path_factory.mktemp("sharded")
    run_in_two_processes(SCRIPT.with_name("sharded_runs.py"), model, folder)
    return folder


def logged(run, name):
    history = json.loads((run / "checkpoint-2/trainer_state.json").read_text())["log_history"]
    return [entry[name] for entry in history if name in entry]


LOGPROB_GAP = "sampling/sampling_logp_difference/max"


def test_two_shards_take_the_step_of_a_plain_pass(one_step, sharded):
    assert torch.allclose(flat(load(sharded / "scripted")), one_step[1], atol=1e-4)


@pytest.mark.parametrize(
    ("run", "most"), [("whole", 1e-4), ("asleep", 1e-4), ("lora", 1e-4), ("bfloat16", 0.1)]
)
def test_the_sampler_agrees_with_the_trainer_after_an_update(model, sharded, run, most):
    before, after = logged(sharded / run, LOGPROB_GAP)
    assert max(before, after) < most
    assert not torch.allclose(flat(load(sharded / run)).float(), flat(load(model)), atol=0.02)


def test_they_disagree_if_the_new_weights_are_not_sent(sharded):
    before, after = logged(sharded / "not sent", LOGPROB_GAP)
    assert before < 1e-4
    assert after > 0.1


@pytest.mark.parametrize("run", ["whole", "lora"])
def test_every_shard_of_the_reference_is_the_starting_model(sharded, run):
    before, after = logged(sharded / run, "kl")
    assert before == pytest.approx(0, abs=1e-6)
    assert after > 1e-5


def test_no_process_spreads_the_reference_over_the_gpus(sharded):
    assert json.loads((sharded / "whole/seen-1.json").read_text())["device_maps"] == [None, None]


def test_a_sampler_that_sleeps_gets_the_weights_once_for_each_batch(sharded):
    seen = json.loads((sharded / "asleep/seen-1.json").read_text())
    assert len(logged(sharded / "asleep", "eval_harness/reward")) == 2
    assert seen["syncs"] == 2 + 2 * 2 < seen["rounds"]


def test_the_hook_follows_updates_through_validation_and_a_resume(model, tmp_path):
    def run(max_steps, resume):
        forget_openings()
        trainer = scripted_trainer(
            model,
            tmp_path,
            steps=2,
            env={"heights": (1, 2, 1, 1)},
            options={"hook": BonusHook()},
            max_steps=max_steps,
            save_strategy="steps",
            save_steps=1,
            per_device_eval_batch_size=1,
            num_generations_eval=1,
        )
        trainer.train(resume_from_checkpoint=resume)
        return trainer

    first = run(1, None)
    validation = first.evaluate(first.train_dataset.select([1]))
    assert first.hook.calls == [("play", 0), ("learnt", 1), ("validate", 1)]
    assert validation["eval_harness/reward"] == 13
    resumed = run(2, True)
    assert resumed.hook.calls == [("play", 1), ("learnt", 2)]
    [records] = resumed.hook.batches
    assert {record.reward for record in records} == {13, 11, 12, None}
    assert {record.seed for record in records} == {resumed.train_dataset[1]["seed"]}
    assert resumed.state.log_history[-2]["hook/episodes"] == 4


def test_kl_and_a_second_pass_use_each_segments_own_logprobs(model, tmp_path):
    trainer = scripted_trainer(
        model, tmp_path, options={"hook": BonusHook()}, beta=0.1, num_iterations=2, max_steps=2
    )
    trainer.train()
    first, second = trainer.state.log_history[:2]
    assert first["kl"] == pytest.approx(0, abs=1e-6)
    assert first["clip_ratio/region_mean"] == 0
    assert second["kl"] > 1e-4
    assert trainer.hook.calls == [("play", 0), ("learnt", 2)]


def test_a_batch_with_nothing_to_learn_from_stops_the_run(model, tmp_path):
    trainer = scripted_trainer(model, tmp_path, options={"window": 50})
    with pytest.raises(NothingToLearn, match="does not fit"), pytest.warns(UserWarning):
        trainer.train()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss_type": "grpo"}, "number of segments"),
        ({"gradient_accumulation_steps": 8}, "has 1 tasks a step, but TRL would take 2"),
        ({"mask_truncated_completions": True}, "must be off"),
        ({"options": {"reward_funcs": []}}, "the env gives"),
        ({"options": {"window": 70_000}}, "over the 65536 tokens"),
        ({"use_vllm": True}, "favours compaction"),
    ],
)
def test_settings_that_would_skew_training_are_refused(model, tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        scripted_trainer(model, tmp_path, **settings)


ON_CPU = ["settings.use_cpu=true", "settings.bf16=false", "settings.use_vllm=false"]


def test_the_recipe_gives_trl_the_papers_settings(tmp_path):
    from harness_gym.training.trl.launch import configure

    config = configure(load_recipe("trl-grpo", [*ON_CPU, f"out={tmp_path}"]))
    assert (config.generation_batch_size, config.num_generations, config.max_steps) == (128, 8, 300)
    assert (config.learning_rate, config.epsilon, config.epsilon_high) == (1e-6, 0.2, 0.28)
    assert (config.beta, config.entropy_coef, config.loss_type) == (0, 0, "dapo")


def is_for_trl_on_gpus(name):
    return name.startswith("trl") and not name.endswith("-cpu")


@pytest.mark.parametrize("name", [name for name in bundled_recipes() if is_for_trl_on_gpus(name)])
def test_each_recipe_fits_its_hardware(name, tmp_path):
    from harness_gym.training.trl.launch import configure, workload

    recipe = load_recipe(name, [f"out={tmp_path}"])
    work = workload(recipe, configure(recipe, checking=True), recipe.gpus, True)
    check_fits_its_hardware(recipe, work)


def test_a_recipe_corrects_for_vllm_only_if_asked_and_only_by_the_token(tmp_path):
    from harness_gym.training.trl.launch import configure

    def configured(settings):
        changes = [f"out={tmp_path}", "cache_gb=null", f"settings={{use_vllm: true, {settings}}}"]
        return configure(load_recipe("trl-grpo-small", changes), checking=True)

    on = "vllm_importance_sampling_correction: true"
    assert not configured("").vllm_importance_sampling_correction
    assert configured(on).vllm_importance_sampling_mode == "token_truncate"
    for mode in ("sequence_mask", "sequence_truncate"):
        with pytest.raises(UsageError, match="favours compaction"):
            configured(f"vllm_importance_sampling_mode: {mode}")
    with pytest.raises(UsageError, match="with top_p, top_k"):
        configured(f"{on}, top_k: 20")


@pytest.mark.parametrize("is_stretched", [False, True])
def test_a_window_beyond_the_models_positions_is_refused(model, tmp_path, is_stretched):
    folder = shutil.copytree(model, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"max_position_embeddings": 32768}
    if is_stretched:
        config["rope_parameters"] |= {"rope_type": "yarn", "factor": 4.0}
    (folder / "config.json").write_text(json.dumps(config))
    command = ["train", "trl-grpo", "--check", "--model", str(folder), *ON_CPU, "steps=1"]
    command += [f"env.id={ENV_ID}", "tasks_per_step=1", f"out={tmp_path}/out"]
    error = CliRunner().invoke(app, command).exception
    assert error is None if is_stretched else "tokens.response=24576" in str(error)


def test_a_template_whose_marks_the_tokenizer_lacks_is_refused(model):
    from harness_gym.policies import TokenTrail
    from harness_gym.policies.templates import load_template, load_tokenizer

    foreign = load_template("chatml").replace("<|im_", "<|turn_")
    with pytest.raises(UsageError, match=r"no token for <\|turn_end\|>"):
        load_tokenizer(model, foreign)
    with pytest.raises(UsageError, match="no token for"):
        TokenTrail(load_tokenizer(model, "chatml"), chat_template=foreign)
    assert load_tokenizer(model, load_template("chatml") + "{# <|image_pad|> #}")
    assert load_tokenizer(model, "<|user|>{{ messages[0].content + eos_token }}")


@pytest.mark.skipif(find_spec("vllm") is not None, reason="vLLM is installed")
def test_a_missing_vllm_is_named_before_any_model_loads(tmp_path):
    from harness_gym.training.trl.launch import configure

    with pytest.raises(UsageError, match="vLLM, which is not installed"):
        configure(load_recipe("trl-grpo", [*ON_CPU, "settings.use_vllm=true", f"out={tmp_path}"]))


def test_the_command_checks_a_recipe_and_trains_on_it(model, tmp_path):
    small = [
        *("train", "trl-grpo", "--model", model, "--out", str(tmp_path), *ON_CPU),
        *(f"env.id={ENV_ID}", "steps=2", "tasks_per_step=2", "rollouts=2", "tokens.reply=3"),
        "env.arguments.max_turns=2",
        f"validation={{env: {{id: '{ENV_ID}', arguments: {{max_turns: 2}}}}, every: 2}}",
    ]
    run = CliRunner().invoke
    assert "The longest first prompt has" in run(app, [*small, "--check"]).output
    assert "over tokens.prompt=9" in str(run(app, [*small, "tokens.prompt=9", "--check"]).exception)
    forget_openings()
    watched = ["keep_checkpoints=1", "settings={save_steps: 1, report_to: tensorboard}"]
    trained = run(app, [*small, *watched], catch_exceptions=False)
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-2"]
    [events] = tmp_path.glob("runs/*/events.*")
    assert b"train/harness/score/T" in events.read_bytes()
    assert [(p.step, p.validation, p.episodes) for p in Curves.read(tmp_path).points] == [
        *[(1, False, 4), (2, False, 4), (2, True, 2)]
    ]
    assert b"eval/harness/score" in events.read_bytes()
    lines = [line for line in trained.stdout.splitlines() if "reward" in line]
    assert [line.split("  ")[0] for line in lines] == ["step 1/2", "step 2/2", "validation"]
    assert re.search(r"groups differ  sampling \S+s  envs \S+s  update \S+s$", lines[0])
    assert max(map(len, lines)) <= 100
    assert not torch.equal(flat(load(tmp_path)), flat(load(model)))
    assert "seed was 0 and is now 1" in str(run(app, [*small, "--seed", "1"]).exception)


def test_the_command_finds_an_env_in_the_current_folder(model, tmp_path, monkeypatch):
    register = "harness_gym.register_family('Mine', 'harness_gym.envs.crm:CRM')"
    (tmp_path / "my_module.py").write_text(f"import harness_gym\n{register}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [each for each in sys.path if each])
    command = ["train", "trl-grpo", "--check", "--model", model, *ON_CPU, "steps=1"]
    command += ["tokens.prompt=20000", "env.id=my_module:HarnessScaled-Mine-v0"]
    assert "The longest first prompt has" in CliRunner().invoke(app, command).output
