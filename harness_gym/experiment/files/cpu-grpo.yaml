# Reinforcement learning at a size for two cores: GRPO on SmolLM2-135M, from one weak warm start.
format: 1
title: SmolLM2-135M after GRPO, on Hotel
out: runs/cpu-grpo
recipe: trl-grpo-cpu
seeds: 3
# Its harnesses are randomized draws, so it teaches none of the names in any test but the base.
warm_start:
  env:
    id: HarnessRandomized-Hotel-v0
    arguments: {tasks: "hotel:train", max_turns: 2}
  episodes: 120
  lora: {rank: 16, modules: '.*\.(1[5-9]|2\d)\.self_attn\.._proj'}
  settings:
    learning_rate: 1.5e-3
    per_device_train_batch_size: 1
    warmup_steps: 5
    gradient_checkpointing: false
    save_steps: 20
arms:
  warm start only: untrained
  one harness: {env.arguments.harnesses: base}
  the array: {}
reference: the array
evaluation:
  arguments: {tasks: "hotel:test", max_turns: 2}
  tests:
    held out: {env: {id: HarnessHeldOut-Hotel-v0}, budget: 56}
    base: {env: {id: HarnessScaled-Hotel-v0}, harnesses: base}
  concurrency: 28
