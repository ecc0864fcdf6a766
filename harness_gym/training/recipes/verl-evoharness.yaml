# The second stage of EvoHarness-RL (Ning et al., arXiv 2608.05446), on verl.
format: 1
trainer: verl
hardware: {gpus: 8, memory_gb: 80}
model: Qwen/Qwen3-8B  # give the first stage's checkpoint with --model
out: runs/verl-evoharness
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
  algorithm:
    adv_estimator: grpo
    use_kl_in_reward: false
  actor_rollout_ref:
    actor:
      optim: {lr: 1.0e-6}
      use_kl_loss: true
      kl_loss_coef: 0.01
      # The rest are not the paper's.
      entropy_coeff: 0
      loss_agg_mode: token-mean
      use_dynamic_bsz: true
    rollout: {name: vllm, mode: async, tensor_model_parallel_size: 1}
  trainer: {logger: [console], save_freq: 10}
