"""Runs real agent programs on the same tasks, in the same sandbox, with the same grader."""

from harness_gym.blackbox.adapter import Adapter, load_adapter
from harness_gym.blackbox.agent import Agent
from harness_gym.blackbox.family import register_program

__all__ = ["Adapter", "Agent", "load_adapter", "register_program"]
