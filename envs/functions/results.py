"""Writes what a user's function returned as text, with all of its data."""

import json
import sqlite3
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from harness_gym.envs.functions.tools import Refused

_MOST_ITEMS = 1_000_000
# Those of NumPy, Polars, Arrow and `datasets`, whose own text leaves rows out.
_TO_LIST = ("tolist", "to_dicts", "to_pylist", "to_list")


def as_text(value: Any) -> str:
    """Text as it stands, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterator):
        value = _bounded(list(islice(value, _MOST_ITEMS + 1)))
    try:
        data = to_jsonable_python(value, fallback=_plainer)
    except (ValueError, TypeError):
        return str(value)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


async def collected(source: AsyncIterator[Any]) -> list[Any]:
    items = []
    async for item in source:
        items.append(item)
        _bounded(items)
    return items


def _bounded(items: list[Any]) -> list[Any]:
    if len(items) > _MOST_ITEMS:
        raise Refused(f"Error: the result has over {_MOST_ITEMS:,} items.")
    return items


def _plainer(value: Any) -> Any:
    if isinstance(value, sqlite3.Row):
        return dict(value)
    if hasattr(value, "iloc"):
        return _table(value.to_frame() if value.ndim == 1 else value)
    for method in _TO_LIST:
        if hasattr(value, method):
            return getattr(value, method)()
    # The default repr is an address, which differs from run to run and says nothing.
    if str(value) == object.__repr__(value) and hasattr(value, "__dict__"):
        return {name: item for name, item in vars(value).items() if not name.startswith("_")}
    return str(value)


def _table(frame: Any) -> dict[str, Any]:
    """A pandas index becomes columns, unless it only counts the rows."""
    if any(frame.index.names) or frame.index.tolist() != list(range(len(frame))):
        frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return {"columns": frame.columns.tolist(), "rows": rows}
