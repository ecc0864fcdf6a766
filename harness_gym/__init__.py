"""Gymnasium environments that run the same agent task under many harnesses.

Importing this package registers the env ids.
"""

from harness_gym.registration import register_bundled_families, register_family

__version__ = "0.1.0"
__all__ = ["register_family"]

register_bundled_families()
