"""From episodes to training samples. The adapters are `training.trl` and `training.verl`."""

from harness_gym.training.advantages import grpo_advantages, ppo_targets
from harness_gym.training.hook import TrainingHook
from harness_gym.training.metrics import batch_metrics
from harness_gym.training.samples import Sample, episode_samples

__all__ = [
    "Sample",
    "TrainingHook",
    "batch_metrics",
    "episode_samples",
    "grpo_advantages",
    "ppo_targets",
]
