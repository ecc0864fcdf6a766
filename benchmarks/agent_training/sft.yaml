# A warm start just long enough for the model to write calls.
format: 1
trainer: sft
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template: chatml
lora: {rank: 16, modules: '.*\.(1[5-9]|2\d)\.self_attn\.._proj'}
out: runs/agent-training/sft
env:
  id: returns_desk:HarnessScaled-PlainReturns-v0
  arguments: {harnesses: base, max_turns: 2}
steps: 24
tasks_per_step: 1
tokens: {prompt: 200, response: 120, reply: 36}
settings:
  use_cpu: true
  learning_rate: 1.5e-3
  warmup_steps: 2
  gradient_checkpointing: false
  logging_steps: 8
