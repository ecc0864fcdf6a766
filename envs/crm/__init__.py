"""Generated requests to create, update, delete and merge contacts."""

from harness_gym.envs.crm.family import CRM

__all__ = ["CRM"]
