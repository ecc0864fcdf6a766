# The seven arms of Harness Scaling (Bai et al., arXiv 2610.29458), and one of ours.
# Each of the 21 trainings is 300 steps on a node of eight GPUs.
format: 1
title: Harness Scaling, Qwen3-4B on ClawGym
out: runs/paper
recipe: trl-grpo
changes:
  env.arguments.tasks: "clawgym:train"
seeds: 3
arms:
  untrained: untrained
  one harness: {env.arguments.harnesses: base}
  three that cover: {env.arguments.harnesses: cover}
  18 at random: {env.arguments.harnesses: "random:18:{seed}"}
  the array, K=1: {env.arguments.k: 1}
  the array, random partner: {env.arguments.pairing: random}
  the array: {}
  randomized: {env.id: HarnessRandomized-ClawGym-v0}  # ours
reference: the array
evaluation:
  arguments: {tasks: "clawgym:eval"}
  tests:
    held out: {env: {id: HarnessHeldOut-ClawGym-v0}, runs: 3}
    base: {env: {id: HarnessScaled-ClawGym-v0}, harnesses: base, runs: 3}
    unseen: {env: {id: HarnessUnseen-ClawGym-v0}, runs: 3}  # ours
  drop: [held out, unseen]
  concurrency: 128
  server: >-
    vllm serve {model} --host 127.0.0.1 --port {port} --max-model-len {window}
    --dtype bfloat16 --generation-config vllm --data-parallel-size {gpus}
    --enable-auto-tool-choice --tool-call-parser hermes
