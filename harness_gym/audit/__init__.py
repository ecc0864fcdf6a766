"""Checks a set of workspace tasks for rewards that a policy could get, or lose, for no reason."""

from harness_gym.audit.findings import CHECKS, Audit, Finding
from harness_gym.audit.runner import audit

__all__ = ["CHECKS", "Audit", "Finding", "audit"]
