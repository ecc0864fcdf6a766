format: 1
title: A sample
out: runs/sample
recipe: trl-grpo-small
changes: {steps: 2, tasks_per_step: 2, rollouts: 2, validation: null}
seeds: 3
arms:
  untrained: untrained
  one harness: {env.arguments.harnesses: base}
  the array: {}
reference: the array
evaluation:
  arguments: {tasks: "crm:test", per_operation: 5}
  tests:
    held out: {env: {id: HarnessHeldOut-CRM-v0}}
    base: {env: {id: HarnessScaled-CRM-v0}, harnesses: base, budget: 6}
  drop: [base, held out]
