format: 1
trainer: trl
model: HuggingFaceTB/SmolLM2-135M-Instruct
chat_template: chatml
out: runs/small
env:
  id: HarnessScaled-ALFWorld-v0
  arguments: {tasks: generated}
steps: 2
tasks_per_step: 1
rollouts: 2
tokens: {prompt: 2048, response: 1024, reply: 64}
hook: {factory: "support.ladder:BonusHook"}
settings:
  learning_rate: 2e-6
