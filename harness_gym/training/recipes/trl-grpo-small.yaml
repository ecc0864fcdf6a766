# GRPO at a size that takes minutes, with no vLLM. `harness-gym experiment small` gives the model
# a warm start first; without one it solves too few tasks to learn from.
format: 1
trainer: trl
hardware: {gpus: 1, memory_gb: 24}
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template: chatml
out: runs/trl-grpo-small
env:
  id: HarnessScaled-CRM-v0
  arguments: {tasks: "crm:train", per_operation: 100, max_turns: 4}
steps: 20
tasks_per_step: 8
rollouts: 8
tokens: {prompt: 2560, response: 1024, reply: 128}
cache_gb: 3
validation: {tasks: "crm:test", episodes: 64}
settings:
  learning_rate: 1.0e-5
  epsilon: 0.2
  epsilon_high: 0.28
  beta: 0.0
  loss_type: dapo
  lr_scheduler_type: constant
  temperature: 1.0
  logging_steps: 1
  save_steps: 10
