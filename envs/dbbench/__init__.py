"""AgentBench's DB-Bench, on SQLite."""

from harness_gym.envs.dbbench.family import DBBench

__all__ = ["DBBench"]
