"""Checks a call's arguments against a tool's schema."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from harness_space.text import encodable

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_MAX_DEPTH = 32
_ANY_TEXT = {"type", "description"}


class BadArgument(Exception):
    """The message completes a sentence that begins with the argument's name."""


def checked(value: Any, schema: Mapping[str, Any]) -> Any:
    """`value`, safe to encode, if it fits the whole schema."""
    # Most arguments are any text at all, and a validator costs as much as the rest of a step.
    if type(value) is str and schema.get("type") == "string" and schema.keys() <= _ANY_TEXT:
        return encodable(value)
    try:
        error = next(_validator(json.dumps(schema, default=dict)).iter_errors(value), None)
    except (RecursionError, OverflowError):
        raise BadArgument("is nested too deeply") from None
    if error is not None:
        raise BadArgument(_in_words(error))
    return _plain(value, schema, _MAX_DEPTH)


def admits_null(schema: Mapping[str, Any]) -> bool:
    return fits(None, schema)


def fits(value: Any, schema: Mapping[str, Any]) -> bool:
    from referencing.exceptions import Unresolvable

    try:
        return bool(_validator(json.dumps(schema, default=dict)).is_valid(value))
    except (RecursionError, OverflowError, Unresolvable):
        return False


def check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Raises `ValueError` for the usual slips in a schema that is written by hand."""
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


@lru_cache(maxsize=1024)
def _validator(schema: str) -> "Validator":
    from jsonschema import Draft202012Validator as Draft
    from referencing import Registry

    # A keyword that is not JSON Schema, such as `required: true`, says nothing to check.
    is_valid = Draft(Draft.META_SCHEMA, format_checker=Draft.FORMAT_CHECKER).is_valid
    sound = {key: value for key, value in json.loads(schema).items() if is_valid({key: value})}
    # With a registry of its own, it never fetches a `$ref`.
    return Draft(sound, registry=Registry())


def _in_words(error: "ValidationError") -> str:
    """The library's own messages would repeat names of the policy's making."""
    keyword, wanted = str(error.validator), error.validator_value
    listed = list(map(str, wanted)) if isinstance(wanted, list) else [str(wanted)]
    if keyword == "type":
        problem = f"must be of type {' or '.join(listed)}"
    elif keyword == "enum":
        problem = f"must be one of {', '.join(listed)}"
    elif keyword == "required":
        problem = f"must have the keys {', '.join(listed)}"
    elif keyword == "additionalProperties":
        problem = "has a key that it does not take"
    else:
        problem = f"must fit {json.dumps({keyword: wanted}, ensure_ascii=False)}"
    named = set(error.absolute_schema_path)
    inside = (
        "has an item that "
        if isinstance(place, int)
        else f"has a {place if place in named else 'value'} that "
        for place in error.absolute_path
    )
    return "".join(inside) + problem


def _plain(value: Any, schema: Any, depth: int) -> Any:
    schema = schema if isinstance(schema, Mapping) else {}
    if isinstance(value, str):
        return encodable(value)
    if depth == 0:
        raise BadArgument("is nested too deeply")
    if isinstance(value, list):
        try:
            return [_plain(item, schema.get("items"), depth - 1) for item in value]
        except BadArgument as problem:
            raise BadArgument(f"has an item that {problem}") from None
    if isinstance(value, dict):
        known = schema.get("properties") or {}
        return {encodable(k): _plain(item, known.get(k), depth - 1) for k, item in value.items()}
    if isinstance(value, int | float) and not abs(value) < 1e300:
        raise BadArgument("must be a finite number")
    return int(value) if schema.get("type") == "integer" else value
