"""Says in words why a program was stopped."""

from harness_gym.envs.core.limits import Limits


def describe_stop(cause: str, limits: Limits, seconds: float) -> str:
    return {
        "timeout": f"it timed out after {seconds:g} s",
        "flood": f"it printed more than {size(limits.flood_bytes)}",
        "memory": f"it went over the memory limit of {size(limits.memory_bytes)}",
        "processes": f"it went over the limit of {limits.processes} processes",
        "disk": f"it went over the disk limit of {size(limits.disk_bytes)}",
    }[cause]


def size(count: int) -> str:
    return f"{count / 2**20:g} MiB" if count >= 2**20 else f"{count} bytes"
