"""Scripted policies on real tasks: what a harness does to one that memorised it."""

from harness_gym.demo.run import run_demo

__all__ = ["run_demo"]
