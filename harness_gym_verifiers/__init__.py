"""The id `harness-gym-verifiers`. verifiers loads plugins from top-level modules only."""

from harness_gym.integrations.verifiers import LocalEnv, RowHarness, ScheduleTaskset

__all__ = ["LocalEnv", "RowHarness", "ScheduleTaskset"]
