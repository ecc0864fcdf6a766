"""The one rollout loop, the one record that it gives, and the collector that plays many."""

from harness_gym.envs.core.failures import ContextOverflow
from harness_gym.rollouts.budget import Spending
from harness_gym.rollouts.collector import collect
from harness_gym.rollouts.jobs import CollectionError, Job
from harness_gym.rollouts.loop import Policy, Sampled, run_episode
from harness_gym.rollouts.record import EpisodeRecord, StepRecord
from harness_gym.rollouts.record_lines import read_records
from harness_gym.rollouts.replays import replay

__all__ = [
    "CollectionError",
    "ContextOverflow",
    "EpisodeRecord",
    "Job",
    "Policy",
    "Sampled",
    "Spending",
    "StepRecord",
    "collect",
    "read_records",
    "replay",
    "run_episode",
]
