"""Keeps two writers from one file or folder."""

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
