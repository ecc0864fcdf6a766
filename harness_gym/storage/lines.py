"""Reads a file by lines, and refuses one that is too long before holding it in memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from harness_space import UsageError

MAX_LINE_BYTES = 2**30
_BLOCK = 2**24


def numbered_lines(file: BinaryIO, path: Path) -> Iterator[tuple[int, bytes]]:
    number = 0
    while line := file.readline(_BLOCK):
        number, size = number + 1, len(line)
        if size == _BLOCK:
            while line and not line.endswith(b"\n") and size <= MAX_LINE_BYTES:
                size += len(line := file.readline(_BLOCK))
            if size > MAX_LINE_BYTES:
                raise UsageError(f"{path}, line {number}: it is longer than 1 GiB")
            file.seek(-size, os.SEEK_CUR)
            line = file.read(size)
        yield number, line
