"""`--local` in batches, against one plain `generate` for each reply.

A real model plays the same CRM episodes greedily on each side, so all write the same tokens, but
for ties that rounding breaks. Times are CPU time on a CPU, and the clock's on a GPU. It needs the
transformers extra.
"""

import argparse
import time

import gymnasium as gym
import torch

from harness_gym.policies import TransformersPolicy
from harness_gym.rollouts import Job, collect

ENV = "HarnessScaled-CRM-v0"
HARNESSES = ("S0T0O0C0W1", "S1T1O1C1W2")


class OneAtATime(TransformersPolicy):
    def _sample(self, prompt_ids, most):
        ids = torch.tensor([prompt_ids], device=self.model.device)
        output = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=most,
            do_sample=False,
            eos_token_id=self._stop_ids,
            pad_token_id=self._stop_ids[0],
        )
        return output[0, len(prompt_ids) :].tolist(), []


def measure(policy, jobs, concurrency):
    clock = time.process_time if policy.model.device.type == "cpu" else time.perf_counter
    started = clock()
    records = list(collect(ENV, policy, jobs, env_kwargs={"max_turns": 2}, concurrency=concurrency))
    seconds = clock() - started
    assert all(record.score is not None for record in records)
    steps = {(r.task, r.harness, n): s.sampling for r in records for n, s in enumerate(r.steps)}
    return seconds, steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chat-template", default="chatml")
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--max-tokens", type=int, default=48)
    arguments = parser.parse_args()
    with gym.make(ENV) as env:
        tasks = env.unwrapped.task_ids
    jobs = [Job(task, harness, 0) for task in tasks for harness in HARNESSES][: arguments.episodes]
    settings = {"temperature": 0, "chat_template": arguments.chat_template}
    plain = OneAtATime(arguments.model, None, arguments.max_tokens, **settings)

    floor, expected = measure(plain, jobs, 1)
    read = sum(len(step["prompt_ids"]) for step in expected.values())
    written = sum(len(step["completion_ids"]) for step in expected.values())
    print(f"{len(jobs)} episodes, {len(expected)} replies; {read} tokens in, {written} out")
    print(f"one generate for each reply: {floor:.1f} s")
    for concurrency in (1, len(jobs)):
        policy = TransformersPolicy(plain.model, plain.tokenizer, arguments.max_tokens, **settings)
        seconds, steps = measure(policy, jobs, concurrency)
        same = sum(
            steps.get(key, {}).get("completion_ids") == step["completion_ids"]
            for key, step in expected.items()
        )
        print(
            f"--concurrency {concurrency}: {seconds:.1f} s, {floor / seconds:.1f} times as fast; "
            f"{same} of {len(expected)} replies are the same"
        )


if __name__ == "__main__":
    main()
