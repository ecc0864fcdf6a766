"""A running program in a sandbox, whichever backend confines it."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox.daemon.confine import STATUS_FD
from harness_gym.envs.sandbox.pipes import Capture

__all__ = ["STATUS_FD", "Completed", "Program", "run_to_end"]

_KEPT_CHARS = 200_000


class Program(Protocol):
    status_prefix: str
    """What must begin each line that it writes to `STATUS_FD`, as a word of bash."""

    @property
    def has_ended(self) -> bool: ...

    def exchange(
        self, data: bytes, seconds: float, out: Capture | None, errors: Capture | None
    ) -> tuple[str, bytes]:
        """Sends `data` and collects output until something happens, and says what did.

        One of ("status", the line), ("ended", b""), ("timeout", b"") or ("flood", b"").
        """

    def drain(self, out: Capture, errors: Capture) -> None:
        """Reads what has already come. A background job may be printing for ever."""

    def stop(self) -> tuple[int, str]:
        """Returns once every process is gone: the exit code, and the limit that ended it if any."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Completed:
    """`stopped` is empty, or says which limit ended the program. `cause` names that limit."""

    stdout: str
    stderr: str
    exit_code: int
    stopped: str
    cause: str = ""


def run_to_end(
    program: Program, seconds: float, limits: Limits, outward: Callable[[str], str] = str
) -> Completed:
    out, errors = (Capture(_KEPT_CHARS, limits.flood_bytes) for _ in range(2))
    with closing(program):
        event, deadline = "status", time.monotonic() + seconds
        # Under bubblewrap, a program can reopen the status pipe through /proc.
        while event == "status" and time.monotonic() < deadline:
            event, _ = program.exchange(b"", deadline - time.monotonic(), out, errors)
        exit_code, limit = program.stop()
        program.drain(out, errors)
    cause = limit or {"ended": "", "status": "timeout"}.get(event, event)
    stdout, stderr = (each.text(_KEPT_CHARS, outward) for each in (out, errors))
    stopped = cause and describe_stop(cause, limits, seconds)
    return Completed(stdout, stderr, exit_code, stopped, cause)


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
