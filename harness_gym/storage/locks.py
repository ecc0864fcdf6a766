"""Keeps two writers from one file or folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness_space import UsageError


@contextmanager
def locked(target: Path, wait: bool = False) -> Iterator[None]:
    """The lock also ends with the process, however that ends. `target` need not exist yet."""
    from filelock import FileLock, Timeout

    real = target.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise UsageError(f"another run is writing {target}; wait for it to end") from None
    except (OSError, NotImplementedError):
        # Some cluster file systems have no locks.
        pass
    try:
        yield
    finally:
        if lock.is_locked:
            # filelock tries again if the file that it has just locked is gone.
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()


def lock_folder(folder: str | Path, is_shared: bool) -> int:
    """Returns a descriptor that holds the lock until it is closed.

    A shared lock says that the folder is in use, and is waited for. The other kind raises `OSError`
    unless the folder is known to be free.
    """
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        # Where a file system has no locks, no folder is ever known to be free.
        if not is_shared:
            os.close(descriptor)
            raise
    return descriptor
