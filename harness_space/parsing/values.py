"""Reads an argument from a form that has no types, by its schema."""

import json
from collections.abc import Mapping
from typing import Any

from harness_space.parsing.call_blocks import CALL_DECODER
from harness_space.tools.arguments import fits

TEXT: Mapping[str, Any] = {"type": "string"}
# Some chat templates print these as Python does, and their models learn to.
_PYTHON_CONSTANTS = {"True": True, "False": False, "None": None}


def typed_value(text: str, schema: Mapping[str, Any]) -> Any:
    """Raises `ValueError` if the schema's one type is not text, and `text` is not JSON.

    Where the schema takes both readings, `4` is a number, but `4.10` and `"4"` stay as written.
    """
    if isinstance(kind := schema.get("type"), str):
        return text if kind == "string" else _parsed(text)
    try:
        value = _parsed(text)
        spelling = json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    if not fits(text, schema):
        return value
    is_exact = isinstance(value, list | dict) or text in (spelling, str(value))
    return value if is_exact and not isinstance(value, str) and fits(value, schema) else text


def _parsed(text: str) -> Any:
    word = text.strip()
    return _PYTHON_CONSTANTS[word] if word in _PYTHON_CONSTANTS else CALL_DECODER.decode(text)
