"""Replaces a file in one step, so that a crash leaves the old content or the new."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness_space.text import encodable


@contextmanager
def replacing(path: Path, kind: str = "draft") -> Iterator[TextIO]:
    """Keeps a link at `path`, and its mode. A crash may leave `.KIND-*.partial` beside it."""
    target = path.expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{kind}-{os.getpid()}-{threading.get_ident()}.partial")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, text: str, kind: str = "draft") -> Path:
    with replacing(path, kind) as file:
        file.write(encodable(text))
    return path
