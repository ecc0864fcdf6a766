# Is any way of training as good as both the array and randomized harnesses? From a clone:
#   python benchmarks/training_mixtures/mixed_space.py > mixed.yaml
#   harness-gym experiment benchmarks/training_mixtures/search.yaml --parallel 2
# Neither test has a held-out harness, an unseen word or a test task.
format: 1
title: Mixtures of harnesses, on validation
out: runs/mixtures
recipe: sft-cpu
seeds: 1
arms:
  the array: {}
  randomized: {env.id: HarnessRandomized-Hotel-v0}
  mixed: {env.arguments.space: mixed.yaml}
  fresh names: {env.arguments.fresh_names: true}
  even draws: {env.id: HarnessRandomized-Hotel-v0, env.arguments: {k: 1, even_anchors: true}}
reference: the array
evaluation:
  arguments: {tasks: "hotel:validation", max_turns: 2}
  temperature: 0
  concurrency: 27
  tests:
    new combinations:
      env: {id: HarnessScaled-Hotel-v0}
      harnesses: [S0T1O1C0W0, S0T1O2C0W0, S0T2O0C0W1, S1T0O0C0W0, S1T0O1C0W1,
        S1T1O2C0W0, S2T0O0C0W1, S2T2O1C0W0, S2T2O2C0W1]
      budget: 54
    new words:
      env:
        id: HarnessScaled-Hotel-v0
        arguments: {space: benchmarks/training_mixtures/validation.yaml}
      harnesses: train
      budget: 54
