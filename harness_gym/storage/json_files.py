"""Writes JSON files whole, and reads back those that a dataclass describes."""

import json
from pathlib import Path
from typing import TypeVar

from harness_gym.storage.atomic_write import write_atomically
from harness_space import UsageError

Stored = TypeVar("Stored")


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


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
