"""A GRPO update on CRM, against one plain pass for each episode. It needs the trl extra.

The episodes are simulated. Each is a task's solution under its harness, with the policy's tokens
drawn at random, so a group parts at its first sampled token and has no twins. `--flat` groups have
equal rewards. Both sides run in float32 and compute logits only for sampled tokens. Times are CPU
time.
"""

import argparse
import random
import time
from functools import partial
from tempfile import TemporaryDirectory

import gymnasium as gym
import torch
from transformers import AutoModelForCausalLM, LlamaConfig
from trl import GRPOConfig

from harness_gym.policies.templates import load_tokenizer
from harness_gym.schedule import Schedule
from harness_gym.sft.rows import NO_LOSS, chat_rows
from harness_gym.sft.solutions import play_solution
from harness_gym.training import Sample
from harness_gym.training.packing import as_tree
from harness_gym.training.trl import HarnessGRPOTrainer
from harness_gym.training.trl.batch import Segment

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {"num_hidden_layers": 3, "hidden_size": 128, "intermediate_size": 512}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 8192}
# Token ids are folded into it, so that the output layer is as small a part as in a real model.
SMALL_VOCABULARY = 1024
ROLLOUTS = 8


def simulated_group(env, row, tokenizer, vocabulary, is_flat):
    record = play_solution(env, row["task"], row["harness"], row["seed"])
    segments = []
    for shown in chat_rows(record, tokenizer=tokenizer):
        ids = [each % vocabulary for each in shown["input_ids"]]
        mask = [int(label != NO_LOSS) for label in shown["labels"]]
        start = mask.index(1)
        for number in range(ROLLOUTS):
            drawn = [
                random.randrange(vocabulary) if m else n for n, m in zip(ids, mask, strict=True)
            ]
            sample = Sample(ids[:start], drawn[start:], mask[start:], None)
            segments.append(Segment(sample, 0.0 if is_flat else (-1.0) ** number))
    return segments


def plain_update(model, segments, tokens):
    for each in segments:
        ids, sampled = torch.tensor(each.ids), torch.tensor(each.sampled)
        logits = model(ids[None], logits_to_keep=sampled - 1, use_cache=False).logits[0]
        loss = torch.nn.functional.cross_entropy(logits, ids[sampled], reduction="sum")
        (each.advantage * loss / tokens).backward()


def our_update(trainer, segments):
    trainer._generate_and_score_completions = lambda _: trainer._numbered(segments)
    trainer._buffered_inputs, trainer.current_gradient_accumulation_steps = None, 1
    trainer.training_step(trainer.model, None, None)


def timed(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def take_gradient(model):
    gradient = torch.cat([weights.grad.flatten() for weights in model.parameters()])
    model.zero_grad()
    return gradient


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="By default, a small one with random weights.")
    parser.add_argument("--chat-template", default="chatml")
    parser.add_argument("--harnesses", default="train")
    parser.add_argument("--groups", type=int, default=4)
    parser.add_argument("--flat", type=int, default=2)
    arguments = parser.parse_args()
    if not 0 <= arguments.flat < arguments.groups:
        parser.error("--flat must be less than --groups")
    random.seed(0)
    torch.manual_seed(0)
    tokenizer = load_tokenizer(arguments.model or SMOLLM, arguments.chat_template)
    if arguments.model:
        model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
    else:
        model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=SMALL_VOCABULARY, **SMALL))
    make_env = partial(gym.make, "HarnessScaled-CRM-v0", harnesses=arguments.harnesses, k=1)
    with make_env() as env:
        rows = Schedule(env, 1, arguments.groups).dataset()
        groups = [
            simulated_group(env, row, tokenizer, model.config.vocab_size, n < arguments.flat)
            for n, row in enumerate(rows)
        ]
    segments = [each for group in groups for each in group]
    flat, varied = ([s for s in segments if bool(s.advantage) == kind] for kind in (False, True))
    tokens, sampled = sum(len(s.ids) for s in segments), sum(len(s.sampled) for s in segments)
    with TemporaryDirectory() as out:
        settings = {"use_cpu": True, "bf16": False, "activation_checkpointing": False}
        settings |= {
            "num_generations": ROLLOUTS,
            "per_device_train_batch_size": len(rows) * ROLLOUTS,
        }
        config = GRPOConfig(out, gradient_accumulation_steps=1, **settings)
        # About a group to a pass, which bounds the memory of a real model without checkpointing.
        options = {"processing_class": tokenizer, "micro_batch_tokens": 4096}
        trainer = HarnessGRPOTrainer(model, make_env, config, rows, **options)
        ours = timed(partial(our_update, trainer, segments))
    gradient = take_gradient(model)
    plain_flat, plain = (timed(partial(plain_update, model, s, sampled)) for s in (flat, varied))
    expected = take_gradient(model)

    print(
        f"{len(groups)} groups of {ROLLOUTS}: {tokens:,} tokens, {sampled / tokens:.0%} with loss"
    )
    tree = as_tree(sorted(each.ids for each in varied), 0, None)
    print(f"our update, of {len(tree.rows[0]):,} distinct tokens: {ours:.1f} s")
    for name, seconds in (
        (f"with {arguments.flat / len(groups):.0%} of the groups flat", plain_flat + plain),
        ("without the flat groups", plain),
    ):
        print(f"a pass an episode, {name}: {seconds:.1f} s; ours is {seconds / ours:.1f}x as fast")
    difference = (gradient - expected).norm() / expected.norm()
    print(f"the gradients differ by {difference:.1e} of their norm")
    assert difference < 1e-4


if __name__ == "__main__":
    main()
