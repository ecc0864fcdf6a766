"""A real model, sampled and trained by TRL's own code."""

from collections import defaultdict
from functools import partial
from itertools import chain

import pytest

from harness_gym.envs import HarnessEnv
from harness_gym.schedule import Schedule
from harness_gym.training import TrainingHook
from harness_gym.training.memory import ModelShape
from harness_space import Space, UsageError, load_space
from harness_space.space import Component, Realization, merged
from support.ladder import CALL, Ladder, ladder_number, masked_runs
from support.recipe_memory import SHAPES

pytestmark = pytest.mark.heavy
pytest.importorskip("trl")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    "<|im_start|>assistant\n"
)


def terse_space():
    """One harness that compacts after every turn from the second, in very few tokens."""
    context = {"compact_at": 2, "keep": 1, "request": "Sum up.", "handover": "So far."}
    compacting = Component("C", "context", (Realization("C0", "short", {"context": context}),))
    defaults = merged(load_space().defaults, {"prompt": {"system": "Climb."}})
    return Space("terse", (compacting,), defaults, {})


class Keep(TrainingHook):
    def __init__(self):
        self.batches = []

    def after_update(self, update, records):
        self.batches.append(records)


def test_two_steps_on_compacted_episodes_change_the_weights(tmp_path):
    import torch
    from transformers import AutoTokenizer
    from trl import GRPOConfig

    from harness_gym.training.trl import HarnessGRPOTrainer

    tokenizer = AutoTokenizer.from_pretrained(MODEL, chat_template=TEMPLATE)
    make_env = partial(
        HarnessEnv, Ladder, space=terse_space(), harnesses="C0", heights=(1, 3, 2, 1)
    )
    # So small a model rarely writes a call. It is steered through one, then samples freely.
    opening, call = tokenizer.encode("assistant\n"), tokenizer.encode(CALL)
    steering = [[opening + call[: n + 1], 100.0] for n in range(len(call))]
    args = GRPOConfig(
        str(tmp_path),
        use_cpu=True,
        bf16=False,
        max_steps=2,
        num_generations=4,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=4,
        activation_checkpointing=False,
        max_completion_length=len(call) + 2,
        generation_kwargs={"sequence_bias": steering},
        logging_steps=1,
        save_strategy="no",
    )
    sampled, trained = defaultdict(list), defaultdict(list)

    class Watched(HarnessGRPOTrainer):
        def _generate_single_turn(self, prompts, *rest):
            result = super()._generate_single_turn(prompts, *rest)
            for prompt, ids in zip(prompts, result[0], strict=True):
                sampled[self.state.global_step, ladder_number(tokenizer, prompt)].append(ids)
            return result

        def _compute_loss(self, model, inputs):
            for row, segment in enumerate(inputs["micro_batch"].segments):
                sample, mask = segment.sample, inputs["completion_mask"][row].bool()
                runs = masked_runs(sample.response_ids, sample.loss_mask)
                assert inputs["completion_ids"][row][mask].tolist() == list(chain(*runs))
                advantage = inputs["advantages"][row].item()
                number = ladder_number(tokenizer, segment.ids)
                trained[self.state.global_step, number].append((runs, advantage))
            return super()._compute_loss(model, inputs)

    dataset = Schedule(make_env(), steps=2, tasks_per_step=1).dataset()
    options = {"hook": Keep(), "processing_class": tokenizer}
    with pytest.raises(UsageError, match="shows neither a call nor its result"):
        Watched(MODEL, make_env, args, dataset, **options)
    trainer = Watched(MODEL, make_env, args, dataset, call_format="hermes", **options)
    weights = trainer.model.model.layers[0].mlp.up_proj.weight
    before = weights.detach().clone()
    with pytest.warns(UserWarning, match="unscored and left out: Outage: the checker is gone"):
        trainer.train()

    assert trainer.state.global_step == 2
    assert torch.isfinite(weights).all()
    assert not torch.equal(before, weights)
    # Rewards 3, 1 and 2 have mean 2 and deviation 1; TRL adds 0.0001 to that.
    expected = {0: (1, 1 / 1.0001), 1: (2, -1 / 1.0001)}
    for step in (0, 1):
        assert any(s.phase == "summarize" for r in trainer.hook.batches[step] for s in r.steps)
        for not_run in (2, 3):
            assert sampled[step, not_run]
            assert not trained[step, not_run]
        for number, (segments, advantage) in expected.items():
            rows = trained[step, number]
            assert [given for _, given in rows] == pytest.approx([advantage] * segments)
            assert sorted(run for runs, _ in rows for run in runs) == sorted(sampled[step, number])


def test_the_sizes_in_the_docs_sums_are_those_of_the_real_model():
    assert ModelShape.of(MODEL) == SHAPES[MODEL]
