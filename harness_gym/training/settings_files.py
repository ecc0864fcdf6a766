"""Reads a recipe's or an experiment's YAML, and the `key=value` changes to it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from harness_space import UsageError
from harness_space.config.yaml_file import MAX_DEPTH, YamlFile, read_yaml
from harness_space.errors import suggestion
from harness_space.space import merged

_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]\d+")
# A change of `model` takes these with it.
_OF_THE_MODEL = ("chat_template", "call_format")


Settings = TypeVar("Settings", bound=BaseModel)


def load_settings(
    kind: type[Settings],
    name: str,
    bundled: Mapping[str, Path],
    changes: Sequence[Mapping[str, Any]],
    prepared: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> Settings:
    """A bundled file or the user's, with `changes` laid over it in turn."""
    what, path = kind.__name__.lower(), bundled.get(name, Path(name).expanduser())
    if not path.is_file():
        hint = suggestion(name, bundled)
        raise UsageError(f"{name} is neither a bundled {what} nor a file. {hint}")
    file = read_yaml(path)
    if not isinstance(file.data, dict):
        raise file.mistake(
            (), f"it is no {what}; start from what `--show` prints for a bundled one"
        )
    document = prepared(_with_numbers(file.data))
    if any(each.get("model", document.get("model")) != document.get("model") for each in changes):
        document = {key: value for key, value in document.items() if key not in _OF_THE_MODEL}
    for change in changes:
        document = merged(document, change)
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        if changes:
            # The value may not be the file's, so a line number could mislead.
            file = YamlFile(Path(name))
        place, cause = first["loc"], first["msg"]
        if first["type"] == "extra_forbidden" and len(place) == 1:
            cause = f"there is no such key. {suggestion(place[0], kind.model_fields)}"
        raise file.mistake(place, cause) from None


def read_override(override: str) -> dict[str, Any]:
    """`a.b=1` as `{"a": {"b": 1}}`."""
    key, equals, text = override.partition("=")
    if not equals or not all(key.split(".")) or key.count(".") > MAX_DEPTH:
        raise UsageError(f"a change is written key=value, such as steps=50, not {override!r}")
    if text.count("[") + text.count("{") > MAX_DEPTH:
        raise UsageError(f"the value of {key} has over {MAX_DEPTH} brackets; put it in a file")
    try:
        value = _with_numbers(json.loads(json.dumps(yaml.safe_load(text), default=str)))
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise UsageError(f"the value of {key} is not plain YAML: {error}") from None
    return nested(key, value)


def nested(key: str, value: Any) -> dict[str, Any]:
    if key.count(".") > MAX_DEPTH:
        raise UsageError(f"a key may have up to {MAX_DEPTH} levels")
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def _with_numbers(value: Any) -> Any:
    """YAML 1.1 reads a learning rate of 1e-6 as text."""
    if isinstance(value, dict):
        return {key: _with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return float(value) if isinstance(value, str) and _EXPONENT.fullmatch(value) else value
