"""Reads a recipe's YAML, and the `key=value` changes to it."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from harness_space import UsageError
from harness_space.config.yaml_file import MAX_DEPTH, YamlFile, read_yaml

_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]\d+")


def read_settings(path: Path) -> YamlFile:
    file = read_yaml(path)
    if not isinstance(file.data, dict):
        raise file.mistake((), "it is no recipe; start from `harness-gym train trl-grpo --show`")
    file.data = _with_numbers(file.data)
    return file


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
