# Imitation at a size for a laptop: a step is one demonstration.
format: 1
trainer: sft
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template: chatml
# The attention of the upper half, so that the backward pass stops halfway down.
lora: {rank: 16, modules: '.*\.(1[5-9]|2\d)\.self_attn\.._proj'}
out: runs/sft-cpu
env:
  id: HarnessScaled-Hotel-v0
  arguments: {tasks: "hotel:train", max_turns: 2}
steps: 120
tasks_per_step: 1
rollouts: 1
tokens: {prompt: 2560, response: 512, reply: 56}
settings:
  use_cpu: true
  learning_rate: 1.5e-3
  warmup_steps: 5
  gradient_checkpointing: false
  logging_steps: 10
  save_steps: 20
