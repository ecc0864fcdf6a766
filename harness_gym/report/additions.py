"""What a caller added to a report, kept beside it because the episodes cannot give it back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from math import isfinite
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from harness_gym.report.sections import Section
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, write_json
from harness_gym.storage.json_input import validated

SECTIONS = "sections.json"
PAGE = "report.html"


@dataclass(frozen=True)
class Additions:
    """`episodes` is how many the report had when the sections were written."""

    # A table's columns may have been given as numbers.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"coerce_numbers_to_str": True}

    title: str
    model: str
    scripted: bool
    notes: list[str]
    space: str
    episodes: int
    sections: list[Section]

    def write(self, folder: Path) -> None:
        if self.sections:
            write_json(folder / SECTIONS, formats.SECTIONS.stamped(_plain(self)))
        elif _is_ours(folder / SECTIONS):
            (folder / SECTIONS).unlink()

    @classmethod
    def read(cls, folder: Path) -> "Additions | None":
        data = read_stamped(folder / SECTIONS, formats.SECTIONS)
        return None if data is None else validated(data, cls, folder / SECTIONS)


def _is_ours(path: Path) -> bool:
    return path.is_file() and formats.SECTIONS.name.encode() in path.read_bytes()


def _plain(value: Any) -> Any:
    """As JSON data. NaN becomes text, which reads back as a number wherever one must be."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and isfinite(value):
        return float(value)
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, Iterable) else str(value)
