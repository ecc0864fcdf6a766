# Goes on from the model of sft.yaml.
format: 1
trainer: trl
model: runs/agent-training/sft
chat_template: chatml
lora: {rank: 16, modules: '.*\.(1[5-9]|2\d)\.self_attn\.._proj'}
out: runs/agent-training/grpo
env:
  id: returns_desk:HarnessScaled-Returns-v0
  arguments: {harnesses: base, max_turns: 2}
steps: 6
tasks_per_step: 6
rollouts: 4
tokens: {prompt: 200, response: 120, reply: 36}
cache_gb: 1
validation: null
settings:
  use_cpu: true
  learning_rate: 5.0e-4
  lr_scheduler_type: constant
  beta: 0.0
  loss_type: dapo
  temperature: 1.0
  gradient_checkpointing: false
  logging_steps: 1
  save_steps: 4
