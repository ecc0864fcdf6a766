# The paper's question at a size for one GPU: SmolLM2-135M on CRM.
format: 1
title: SmolLM2-135M on CRM
out: runs/small
recipe: trl-grpo-small
seeds: 3
# This stands in for a large model's own training in using tools. Its harnesses are randomized
# draws, so it teaches none of the paper's made-up names and none of the unseen test's words.
warm_start:
  env:
    id: HarnessRandomized-CRM-v0
    arguments: {tasks: "crm:train", per_operation: 100, k: 1}
  episodes: 1024
  settings: {learning_rate: 1.0e-4, per_device_train_batch_size: 8, warmup_steps: 5}
arms:
  warm start only: untrained
  # Repeating its harness gives this arm the same tasks at the same steps as the others.
  one harness: {env.arguments: {harnesses: base, pairing: repeat}}
  18 at random: {env.arguments.harnesses: "random:18:{seed}"}
  the array: {}
  randomized: {env.id: HarnessRandomized-CRM-v0}
reference: the array
evaluation:
  arguments: {tasks: "crm:test", per_operation: 100, max_turns: 4}
  tests:
    held out: {env: {id: HarnessHeldOut-CRM-v0}, budget: 360}
    base: {env: {id: HarnessScaled-CRM-v0}, harnesses: base, budget: 160}
    unseen: {env: {id: HarnessUnseen-CRM-v0}, budget: 360}
  drop: [held out, unseen]
  concurrency: 128
