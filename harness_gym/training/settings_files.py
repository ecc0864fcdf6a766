"""Reads a recipe's YAML, and the `key=value` changes to it."""

import re
from pathlib import Path
from typing import Any

import yaml

from harness_space import UsageError

_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000
_DEEPEST = 32


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is set twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


# YAML 1.1 reads 1e-6 as text, and nobody means it so.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_settings(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MiB, which no recipe needs")
    document = _parse(path.read_bytes(), str(path))
    if not isinstance(document, dict):
        raise UsageError(f"{path} is not a recipe; start from `harness-gym train trl-grpo --show`")
    return document


def read_override(override: str) -> dict[str, Any]:
    """`a.b=1` as `{"a": {"b": 1}}`."""
    key, equals, text = override.partition("=")
    if not equals or not all(key.split(".")) or key.count(".") > _DEEPEST:
        raise UsageError(f"a change is written key=value, such as steps=50, not {override!r}")
    value = _parse(text, f"the value of {key}")
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def _parse(text: str | bytes, place: str) -> Any:
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{place}{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise UsageError(f"{place} cannot be read as YAML in UTF-8: {error}") from None
    _check_plain(document, place)
    return document


def _check_plain(document: Any, place: str) -> None:
    """Aliases let a small file stand for an endless one."""
    pending = [(document, 0)]
    for _ in range(_MOST_VALUES):
        if not pending:
            return
        value, depth = pending.pop()
        if depth > _DEEPEST:
            break
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            pending += [(inner, depth + 1) for inner in value.values()]
        elif isinstance(value, list):
            pending += [(inner, depth + 1) for inner in value]
        elif not isinstance(value, str | int | float | None):
            raise UsageError(f"{place}: put quotes round what is meant as text in {value!s:.60}")
    raise UsageError(f"{place} has over {_MOST_VALUES:,} values or {_DEEPEST} levels")
