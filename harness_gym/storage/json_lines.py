"""Reads JSON lines: by their places in a file, for files that are too large to hold."""

import codecs
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from harness_space import UsageError

MAX_LINE_BYTES = 2**30
_BLOCK = 2**24


def numbered_lines(file: BinaryIO, path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each line that is not blank, with its number and its offset, from the file's start."""
    number = start = file.seek(0)
    while line := file.readline(_BLOCK):
        number, size = number + 1, len(line)
        if number == 1 and json.detect_encoding(line) in ("utf-16", "utf-32"):
            raise UsageError(f"{path}, line 1: it is UTF-16; save the file as UTF-8")
        # One that is too long is refused before it is held in memory.
        if size == _BLOCK:
            while line and not line.endswith(b"\n") and size <= MAX_LINE_BYTES:
                size += len(line := file.readline(_BLOCK))
            if size > MAX_LINE_BYTES:
                raise UsageError(f"{path}, line {number}: it is longer than 1 GiB")
            file.seek(-size, os.SEEK_CUR)
            line = file.read(size)
        if line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, start, line
        start += size


def parse_line(line: bytes | str) -> Any:
    """Raises a `ValueError` that says what is wrong with it."""
    try:
        # Joining files can leave a byte-order mark at the start of any line.
        text = line.decode() if isinstance(line, bytes) else line
        return json.loads(text.removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text; save the file as UTF-8") from error
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep or too long")
        raise ValueError(f"it is not valid JSON ({cause}); a line holds one value") from error
