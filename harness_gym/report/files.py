"""Writes files whole, and reads back the JSON ones that a dataclass describes."""

import json
import os
from pathlib import Path
from typing import TypeVar

from harness_space import UsageError
from harness_space.text import encodable

Stored = TypeVar("Stored")


def write_text(path: Path, text: str) -> Path:
    """In one step, so that a crash never leaves half a file in place of a whole one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A run and `harness-gym report` may write one folder at once.
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            file.write(encodable(text).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def write_json(path: Path, data: object) -> None:
    write_text(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def read_json(path: Path, kind: type[Stored], format: str, version: int) -> Stored | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    from pydantic import TypeAdapter, ValidationError

    try:
        data = json.loads(path.read_bytes())
        if not isinstance(data, dict) or data.get("format") != format:
            raise ValueError(f"its format is not {format}")
        if data.get("version") != version:
            raise ValueError(f"its format is version {data.get('version')!r}; upgrade harness-gym")
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None
