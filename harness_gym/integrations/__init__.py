"""Ways in for other trainers and frameworks. None of their packages is imported here."""

from harness_gym.integrations.rows import play_row

__all__ = ["play_row"]
