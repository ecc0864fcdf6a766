"""The memory that `train --check` estimates, beside the peak of two real steps.

The models have the named ones' sizes and random weights, and the segments are random tokens of the
longest length allowed. Without a GPU, only the cases marked for a CPU run.
"""

import argparse
import gc
import json
import time
from dataclasses import asdict, replace
from itertools import accumulate
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, Qwen3Config

from harness_gym.policies.templates import load_template
from harness_gym.policies.token_policy import GenerationRequest
from harness_gym.schedule import Schedule
from harness_gym.training import Sample
from harness_gym.training.memory import GIB, ModelShape, estimate_memory
from harness_gym.training.recipe import load_recipe
from harness_gym.training.trl import HarnessGRPOTrainer, segment_trainer
from harness_gym.training.trl.batch import Segment
from harness_gym.training.trl.cached_sampling import CachedSampler
from harness_gym.training.trl.launch import configure, lora_config, workload

SIZES = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads")
SIZES += ("num_key_value_heads", "head_dim", "vocab_size")
MODELS = {
    "tiny": (LlamaConfig, (4, 256, 1024, 4, 2, 64, 2048)),
    "SmolLM2-135M": (LlamaConfig, (30, 576, 1536, 9, 3, 64, 49152)),
    "SmolLM2-1.7B": (LlamaConfig, (24, 2048, 8192, 32, 32, 64, 49152)),
    "Qwen3-4B": (Qwen3Config, (36, 2560, 9728, 32, 8, 128, 151936)),
}
FULL, PLAIN = "lora=null", "settings.activation_checkpointing=false"
# A model, the tokens of a segment and of a pass, the episodes sampled at once, and other changes.
ON_CPU = [
    ("tiny", 256, 2048, 0, [FULL]),
    ("tiny", 256, 2048, 0, [PLAIN]),
    ("tiny", 256, 16384, 0, [FULL]),
    ("tiny", 512, 512, 32, [FULL]),
    ("SmolLM2-135M", 512, 1024, 0, [FULL]),
    ("SmolLM2-135M", 512, 1024, 0, []),
]
ON_GPU = [
    ("SmolLM2-135M", 4096, 16384, 0, [FULL]),
    ("SmolLM2-135M", 4096, 65536, 0, [FULL]),
    ("SmolLM2-135M", 4096, 16384, 0, [FULL, PLAIN]),
    ("SmolLM2-135M", 4096, 65536, 0, []),
    ("SmolLM2-135M", 4096, 4096, 32, [FULL]),
    ("SmolLM2-135M", 3584, 16384, 64, [FULL, "cache_gb=3"]),
    ("SmolLM2-1.7B", 8192, 32768, 0, [FULL]),
    ("SmolLM2-1.7B", 4096, 4096, 8, []),
    ("Qwen3-4B", 16384, 16384, 0, []),
    ("Qwen3-4B", 40960, 40960, 0, []),
]


class Synthetic(HarnessGRPOTrainer):
    def _generate_and_score_completions(self, inputs):
        window, count = self.work.window, 2 * self.work.tokens // self.work.window
        ids = torch.randint(3, 200, (window,)).tolist()
        if self.work.cache_bytes:
            # No two share a prefix, and each has a second turn.
            sampler = CachedSampler(self, self.work.cache_bytes, [])
            prompts = torch.randint(3, 200, (len(inputs), window)).tolist()
            for length in (window // 2, window - 8):
                sampler([GenerationRequest(p[:length], 1 + n % 8) for n, p in enumerate(prompts)])
        elif self.work.sampled_at_once:
            # One is shorter, so that the batch needs a mask as real ones do.
            short = [GenerationRequest(ids[:-9], 2)]
            self._complete(short + [GenerationRequest(ids[:-2], 2)] * (len(inputs) - 1))
        start = window // 5
        # No two share a prefix, so that every pass is full.
        rows = [[3 + n, *ids[1:]] for n in range(count)]
        samples = [Sample(row[:start], row[start:], [1] * (window - start), None) for row in rows]
        return self._numbered([Segment(each, (-1.0) ** n) for n, each in enumerate(samples)])

    def _after_step(self):
        pass


def peak_of(work):
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before, torch.cuda.max_memory_reserved()
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events)), None


# The estimate is for GPUs, so a CPU that stands in for one takes their tiles of logits.
@patch.object(segment_trainer, "_CPU_LOGITS_A_TILE", 32768)
def measure(tokenizer, name, window, tokens, at_once, changes):
    kind, sizes = MODELS[name]
    shape = kind(**dict(zip(SIZES, sizes, strict=True)), tie_word_embeddings=True)
    has_gpu = torch.cuda.is_available()
    with TemporaryDirectory() as folder:
        shape.save_pretrained(folder)
        small = [f"out={folder}", "env.id=HarnessScaled-CRM-v0", "steps=2", "validation=null"]
        small += ["tasks_per_step=1", f"rollouts={at_once or 2}", f"tokens.micro_batch={tokens}"]
        small += [f"tokens={{prompt: 1, response: {window - 1}, reply: 2}}"]
        small += ["settings={use_vllm: false, save_strategy: 'no', disable_tqdm: true}"]
        small += ["settings.logging_strategy='no'"]
        small += [] if has_gpu else ["settings={use_cpu: true, bf16: false}"]
        recipe = load_recipe("trl-grpo-lora", small + changes)
        config, model = configure(recipe), ModelShape.of(folder)
        work = workload(recipe, config, 1, False)
        work = replace(work, sampled_at_once=at_once)
        dtype, config.model_init_kwargs = (config.model_init_kwargs or {}).get("dtype"), None

        def two_steps():
            with torch.device("cuda" if has_gpu else "cpu"):
                network = AutoModelForCausalLM.from_config(shape, dtype=dtype or "float32")
            with recipe.env.make() as env:
                rows = Dataset.from_list(list(Schedule(env, 2, 1)))
            trainer = Synthetic(
                *(network, recipe.env.make, config, rows),
                micro_batch_tokens=tokens,
                processing_class=tokenizer,
                peft_config=recipe.lora and lora_config(recipe.lora),
            )
            trainer.work = work
            trainer.train()

        started = time.perf_counter()
        peak, reserved = peak_of(two_steps)
    return {
        "name": name,
        "model": asdict(model),
        "workload": asdict(work),
        "estimate": estimate_memory(model, work).peak,
        "peak": peak,
        "reserved": reserved,
        "seconds": round(time.perf_counter() - started, 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--out", help="a file that gets a line of JSON for each case")
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.tokenizer)
    tokenizer.chat_template = load_template("chatml")
    for case in ON_GPU if torch.cuda.is_available() else ON_CPU:
        found = measure(tokenizer, *case)
        estimate, peak = found["estimate"] / GIB, found["peak"] / GIB
        print(f"{case}: {estimate:.3f} GiB estimated, {peak:.3f} measured, {estimate / peak:.2f}x")
        if arguments.out:
            with open(arguments.out, "a") as file:
                print(json.dumps(found), file=file)
