"""Which task meets which harness at each training step."""

from harness_gym.schedule.files import read_schedule
from harness_gym.schedule.schedule import Schedule

__all__ = ["Schedule", "read_schedule"]
