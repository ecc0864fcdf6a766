"""Checks a call's arguments against a tool's schema."""

from collections.abc import Mapping
from typing import Any

from harness_space.text import encodable

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_MAX_DEPTH = 32


class BadArgument(Exception):
    """The message completes a sentence that begins with the argument's name."""


def checked(value: Any, schema: Mapping[str, Any], depth: int = _MAX_DEPTH) -> Any:
    """`value`, safe to encode, if it fits the schema's `type`, `enum` and `items`."""
    kind = schema.get("type")
    if isinstance(kind, str) and kind in _TYPES and type(value) not in _TYPES[kind]:
        if kind == "integer" and isinstance(value, float) and value.is_integer():
            return checked(int(value), schema)
        raise BadArgument(f"must be of type {kind}")
    if "enum" in schema and value not in schema["enum"]:
        raise BadArgument(f"must be one of {', '.join(map(str, schema['enum']))}")
    if isinstance(value, str):
        return encodable(value)
    if depth == 0:
        raise BadArgument("is nested too deeply")
    if isinstance(value, list):
        try:
            return [checked(item, schema.get("items", {}), depth - 1) for item in value]
        except BadArgument as problem:
            raise BadArgument(f"has an item that {problem}") from None
    if isinstance(value, dict):
        return {encodable(key): checked(item, {}, depth - 1) for key, item in value.items()}
    if isinstance(value, int | float) and not abs(value) < 1e300:
        raise BadArgument("must be a finite number")
    return value


def check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Raises `ValueError` if the parts of `schema` that we read are malformed."""
    kind = schema.get("type", "string")
    if not isinstance(kind, str) or kind not in _TYPES:
        raise ValueError(f"type must be one of {', '.join(_TYPES)}, not {kind!r}")
    if not isinstance(schema.get("enum", []), list):
        raise ValueError("enum must be a list")
    if "items" in schema:
        if not isinstance(schema["items"], dict):
            raise ValueError("items must be a schema, such as {type: string}")
        check_schema(schema["items"])
    return schema
