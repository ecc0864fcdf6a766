"""A study says what to play and what it found. A run gives it a folder, a cap and a report."""

from harness_gym.runs.options import NO_FLAG, ClusterOptions, Count, Flag, Options, RunOptions
from harness_gym.runs.plan import Plan
from harness_gym.runs.study import Run, Study

__all__ = [
    "NO_FLAG",
    "ClusterOptions",
    "Count",
    "Flag",
    "Options",
    "Plan",
    "Run",
    "RunOptions",
    "Study",
]
