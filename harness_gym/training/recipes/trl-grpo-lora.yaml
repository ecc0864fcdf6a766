# `trl-grpo` for one GPU. Harness Scaling (Bai et al., arXiv 2610.29458) trains every weight;
# the adapter, and the higher learning rate that it needs, are ours.
format: 1
trainer: trl
hardware: {gpus: 1, memory_gb: 80}
model: Qwen/Qwen3-4B-Instruct-2507
lora: {rank: 32}
out: runs/trl-grpo-lora
env:
  id: HarnessScaled-ClawGym-v0  # the array, with K=2
steps: 300
tasks_per_step: 16
rollouts: 8
# The paper does not limit one reply; that figure is ours.
tokens: {prompt: 8192, response: 32768, reply: 8192}
settings:
  learning_rate: 1.0e-5
  epsilon: 0.2
  epsilon_high: 0.28
  beta: 0.0
  loss_type: dapo  # a mean over policy tokens
  # The rest are not the paper's.
  lr_scheduler_type: constant
  temperature: 1.0
  use_vllm: true
  vllm_gpu_memory_utilization: 0.4
  vllm_importance_sampling_correction: false
  logging_steps: 1
  save_steps: 20
