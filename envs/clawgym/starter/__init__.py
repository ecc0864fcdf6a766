"""Our own seeded workspace chores, in ClawGym's format, each with a reference solution."""

from harness_gym.envs.clawgym.starter.source import StarterTasks

__all__ = ["StarterTasks"]
