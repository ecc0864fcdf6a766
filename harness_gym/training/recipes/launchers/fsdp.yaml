# For `accelerate launch --config_file`. `harness-gym train` uses it for more than one GPU.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 8
# Passes run in bfloat16, and the sharded weights stay in float32, where a step of 1e-6 is not lost.
mixed_precision: bf16
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_cpu_ram_efficient_loading: true
  fsdp_offload_params: false
  # TRL checkpoints activations by itself.
  fsdp_activation_checkpointing: false
  # One whole model, which `eval` and servers can load.
  fsdp_state_dict_type: FULL_STATE_DICT
