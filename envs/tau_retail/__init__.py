"""The retail tasks of tau2-bench, adapted: no simulated customer, and a database-only score."""

from harness_gym.envs.tau_retail.family import TauRetail

__all__ = ["TauRetail"]
