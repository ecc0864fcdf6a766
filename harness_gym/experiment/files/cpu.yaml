# The paper's question at a size for two cores: SmolLM2-135M imitates 120 demonstrations.
format: 1
title: SmolLM2-135M after imitation, on Hotel
out: runs/cpu
recipe: sft-cpu
seeds: 3
arms:
  untrained: untrained
  one harness: {env.arguments.harnesses: base}
  three that cover: {env.arguments.harnesses: cover}
  18 at random: {env.arguments.harnesses: "random:18:{seed}"}
  the array: {}
  randomized: {env.id: HarnessRandomized-Hotel-v0}
reference: the array
evaluation:
  arguments: {tasks: "hotel:test", max_turns: 2}
  tests:
    held out: {env: {id: HarnessHeldOut-Hotel-v0}, budget: 56}
    base: {env: {id: HarnessScaled-Hotel-v0}, harnesses: base, budget: 24}
    unseen: {env: {id: HarnessUnseen-Hotel-v0}, budget: 54}
  drop: [held out, unseen]
  temperature: 0
  concurrency: 28
