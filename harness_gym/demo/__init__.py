"""Scripted policies on real tasks: what a harness does to one that memorised it."""

from harness_gym.demo.demo import run_demo

__all__ = ["run_demo"]
