"""Writes our own JSON files whole, and reads them back."""

import json
from pathlib import Path
from typing import Any

from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.formats import Format
from harness_gym.storage.json_input import read_json
from harness_space import UsageError


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json.dumps(data, indent=2, allow_nan=False) + "\n")


def read_stamped(path: Path, format: Format) -> dict[str, Any] | None:
    """All but the format's name and version. None if there is no such file."""
    if not path.is_file():
        return None
    data = read_json(path)
    try:
        format.check(data)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    return {key: value for key, value in data.items() if key not in ("format", "version")}
