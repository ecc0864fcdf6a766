"""Keeps two writers from one bank."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from harness_space import UsageError


def claim(lock: Path, bank: Path) -> BinaryIO:
    """The claim lasts until the file is closed or the process ends, however it ends."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    file = lock.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise UsageError(f"another run is changing {bank}; wait for it to end") from None
    except OSError:
        # Some cluster file systems have no locks.
        pass
    return file
