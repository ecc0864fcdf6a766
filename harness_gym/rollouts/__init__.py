"""The one rollout loop, and the one record that it gives."""

from harness_gym.rollouts.loop import ContextOverflow, Policy, Sampled, run_episode
from harness_gym.rollouts.record import EpisodeRecord, StepRecord

__all__ = ["ContextOverflow", "EpisodeRecord", "Policy", "Sampled", "StepRecord", "run_episode"]
