"""A program that never outlives this process."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SECONDS_TO_STOP = 25
# Its input closes when this process ends, even by `kill -9`.
_GUARD = f"""
read _
kill -TERM "-$0"
for _ in $(seq {_SECONDS_TO_STOP}); do kill -0 "-$0" || exit; sleep 1; done
kill -KILL "-$0"
"""


@contextmanager
def stopped_at_exit(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """It is asked first. Killed outright, it would leave its own children on the GPUs."""
    with (
        subprocess.Popen(command, start_new_session=True) as child,
        subprocess.Popen(
            ["sh", "-c", _GUARD, str(child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as guard,
    ):
        try:
            yield child
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_STOP)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            guard.kill()
