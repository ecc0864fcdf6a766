# GRPO at a size for a laptop. It needs a model that solves some tasks, such as sft-cpu's.
format: 1
trainer: trl
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template: chatml
# The attention of the upper half, so that the backward pass stops halfway down.
lora: {rank: 16, modules: '.*\.(1[5-9]|2\d)\.self_attn\.._proj'}
out: runs/trl-grpo-cpu
env:
  id: HarnessScaled-Hotel-v0
  arguments: {tasks: "hotel:train", max_turns: 2}
steps: 20
tasks_per_step: 2
rollouts: 8
tokens: {prompt: 2560, response: 512, reply: 48, micro_batch: 3072}
cache_gb: 1
validation: null
settings:
  use_cpu: true
  learning_rate: 6.0e-4
  beta: 0.0
  loss_type: dapo
  temperature: 1.0
  gradient_checkpointing: false
  logging_steps: 1
  save_steps: 4
