"""Runs real agent programs on the same tasks, in the same sandbox, with the same grader."""

from harness_gym.blackbox.adapter import Adapter, load_adapter
from harness_gym.blackbox.agent import Agent
from harness_gym.blackbox.lineup import Lineup

__all__ = ["Adapter", "Agent", "Lineup", "load_adapter"]
