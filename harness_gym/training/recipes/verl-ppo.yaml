# PPO with the settings of Harness Scaling (Bai et al., arXiv 2610.29458), on verl.
format: 1
trainer: verl
hardware: {gpus: 8, memory_gb: 80}
model: Qwen/Qwen3-4B-Instruct-2507
out: runs/verl-ppo
env:
  id: HarnessScaled-ClawGym-v0  # the array, with K=2
steps: 300
tasks_per_step: 128
rollouts: 1
# The paper does not limit one reply; that figure is ours.
tokens: {prompt: 8192, response: 32768, reply: 8192}
settings:
  algorithm:
    adv_estimator: gae
    gamma: 1.0
    lam: 1.0
    use_kl_in_reward: false
  actor_rollout_ref:
    # Not the paper's. Without it, the logits of one long segment take 46 GiB.
    model: {use_fused_kernels: true}
    actor:
      optim: {lr: 1.0e-6}
      clip_ratio_low: 0.2
      clip_ratio_high: 0.28
      use_kl_loss: false
      entropy_coeff: 0
      loss_agg_mode: token-mean
      # The rest are not the paper's.
      use_dynamic_bsz: true
    rollout: {name: vllm, mode: async, tensor_model_parallel_size: 1}
  trainer: {logger: [console], save_freq: 20}
