"""Trains a real small model through an unchanged pydantic-ai agent, on one CPU core.

`harness-gym train` runs `sft.yaml` and then `grpo.yaml`. It runs in this process, so that what the
sampler gave can be compared with what the loss read. Each model then plays new tasks in that agent.
"""

import argparse
import resource
from collections import Counter, deque
from pathlib import Path
from unittest.mock import patch

import returns_desk  # noqa: F401
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from harness_gym.cli.app import app
from harness_gym.policies import TransformersPolicy
from harness_gym.policies.cpu_attention import use_cpu_attention
from harness_gym.rollouts import Job, collect, read_records
from harness_gym.stats import Scale, clustered_mean, paired_difference
from harness_gym.training.trl.batch import MicroBatch, Segment
from harness_gym.training.trl.cached_sampling import CachedSampler

HERE = Path(__file__).parent
MODELS = {
    "untrained": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "after SFT": "runs/agent-training/sft",
    "after GRPO": "runs/agent-training/grpo",
}


def train(recipe):
    app(["train", str(HERE / recipe)], standalone_mode=False)


def train_and_compare_tokens():
    """A token counts with all that came before it, so a changed prompt would show too."""
    sampled, in_batches, in_passes = Counter(), Counter(), Counter()
    sample, make, run = CachedSampler.__call__, Segment.__post_init__, MicroBatch.run

    def tokens_of(ids, places):
        return (hash(tuple(ids[: place + 1])) for place in places)

    def watch_sampler(self, asked):
        completions = sample(self, asked)
        for (prompt, _), completion in zip(asked, completions, strict=True):
            ids = [*prompt, *completion.ids]
            sampled.update(tokens_of(ids, range(len(prompt), len(ids))))
        return completions

    def watch_segment(self):
        make(self)
        in_batches.update(tokens_of(self.ids, self.sampled))

    def watch_pass(self, *arguments, **options):
        for each in self.segments:
            in_passes.update(tokens_of(each.ids, each.sampled))
        return run(self, *arguments, **options)

    with (
        patch.object(CachedSampler, "__call__", watch_sampler),
        patch.object(Segment, "__post_init__", watch_segment),
        patch.object(MicroBatch, "run", watch_pass),
    ):
        train("grpo.yaml")
    print(f"Tokens sampled: {sampled.total():,}. Marked for the loss: {in_batches.total():,}.")
    print(f"In groups whose rewards differed, and so in a pass: {in_passes.total():,}.")
    if sampled != in_batches or in_passes.keys() - sampled.keys():
        raise SystemExit("The tokens trained on are not those sampled.")


def scores_of(label, name):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    use_cpu_attention(model)
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name)
    policy = TransformersPolicy(model, tokenizer, 36, chat_template="chatml")
    jobs = [Job(f"task-{number}", "S0T0O0", 0) for number in range(1, 101)]
    env, out = "HarnessScaled-NewReturns-v0", f"runs/agent-training/{label}.jsonl"
    records = collect(env, policy, jobs, env_kwargs={"max_turns": 2}, concurrency=25, out=out)
    deque(records, maxlen=0)
    return {record.task: record.score for record in read_records(out)}


def in_points(value):
    return f"{100 * value.estimate:.0f} ({100 * value.low:.0f} to {100 * value.high:.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", nargs="+", default=["sft", "grpo", "test"])
    stages = parser.parse_args().stages
    torch.set_num_threads(1)
    if "sft" in stages:
        train("sft.yaml")
    if "grpo" in stages:
        train_and_compare_tokens()
    before = None
    for label, name in MODELS.items() if "test" in stages else ():
        scores = scores_of(label, name)
        gain = f", gain {in_points(paired_difference(before, scores))}" if before else ""
        print(
            f"{label}: {in_points(clustered_mean(scores.values(), scale=Scale(0, 1)))}{gain}",
            flush=True,
        )
        before = scores
    used = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"CPU minutes: {sum(each.ru_utime + each.ru_stime for each in used) / 60:.1f}")


if __name__ == "__main__":
    main()
