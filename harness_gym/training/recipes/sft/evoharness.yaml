# The first stage of EvoHarness-RL (Ning et al., arXiv 2608.05446), for `trl sft --config`.
model_name_or_path: Qwen/Qwen3-8B
use_peft: true
lora_r: 64
lora_alpha: 128
lora_target_modules: all-linear
optim: adamw_torch
learning_rate: 1.0e-5
lr_scheduler_type: cosine
warmup_steps: 0.1  # a share of all steps
# A batch of 16 on one GPU. Divide the second figure by the number of GPUs.
per_device_train_batch_size: 1
gradient_accumulation_steps: 16
num_train_epochs: 4
max_length: 4096
completion_only_loss: true
