# The second stage of EvoHarness-RL (Ning et al., arXiv 2608.05446), on TRL.
format: 1
trainer: trl
hardware: {gpus: 8, memory_gb: 80}
model: Qwen/Qwen3-8B  # give the first stage's checkpoint with --model
out: runs/trl-evoharness
env:
  id: HarnessBPE-ALFWorld-v0
  arguments: {tasks: "alfworld:train", space: evoharness, max_turns: 70}
steps: 150
tasks_per_step: 16
rollouts: 8
tokens: {prompt: 12288, response: 512, reply: 512}
validation:
  env:
    id: HarnessBPE-ALFWorld-v0
    arguments: {tasks: "alfworld:valid_seen", space: evoharness, max_turns: 70}
  every: 10  # ours
hook:
  factory: harness_gym.skills:BankHook
  arguments:
    folder: "{out}/bank"
    # Served at base_url, or $OPENAI_BASE_URL. The GPUs wait for it, so it gets little patience.
    consolidator: {model: Qwen/Qwen3-8B, timeout: 120, retries: 1}
settings:
  learning_rate: 1.0e-6
  beta: 0.01
  # The rest are not the paper's.
  loss_type: dapo  # a mean over policy tokens
  lr_scheduler_type: constant
  temperature: 1.0
  use_vllm: true
  vllm_gpu_memory_utilization: 0.3
  vllm_importance_sampling_correction: false
  logging_steps: 1
  save_steps: 10
