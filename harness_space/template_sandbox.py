"""The Jinja environment that every template runs in, and the filters that it offers."""

import json
import posixpath
import shlex
from collections.abc import Callable
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness_space.text import clip
from harness_space.tools.patches import patch_to_create, patch_to_replace

MAX_REPEATED = 1_000_000
_MAX_POWER_BITS = 4096


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for repeated, times in ((left, right), (right, left)):
                if (
                    isinstance(repeated, str | list | tuple)
                    and len(repeated) * times > MAX_REPEATED
                ):
                    raise SecurityError(f"* may give at most {MAX_REPEATED} characters or items")
        elif int(left).bit_length() * right > _MAX_POWER_BITS:
            raise SecurityError("the power is too large")
        return super().call_binop(context, operator, left, right)


def _heredoc(text: str) -> str:
    """Shell input that is `text`, ended by a line break."""
    mark = "EOF"
    while mark in text:
        mark += "_"
    body = text.removesuffix("\n")
    return f"<<'{mark}'\n{body}\n{mark}"


def _strict(function: Callable[..., str]) -> Callable[..., str]:
    def checked(*values: Any, **named: Any) -> str:
        for value in values:
            if isinstance(value, Undefined):
                str(value)  # Raises, naming the value.
        return function(*values, **named)

    return checked


_FILTERS: dict[str, Callable[..., str]] = {
    "clip": clip,
    # Jinja's own escapes <, > and & for HTML, which a model would then have to read.
    "tojson": lambda value, indent=None, ascii=False: json.dumps(
        value, ensure_ascii=ascii, indent=indent
    ),
    "repr": repr,
    "quote": shlex.quote,
    "heredoc": _heredoc,
    "within": lambda path, folder: posixpath.join(folder, path),
    "dirname": posixpath.dirname,
    "patch_to_create": patch_to_create,
    "patch_to_replace": patch_to_replace,
}

ENVIRONMENT = _Sandbox(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, autoescape=False
)
# `lipsum` and `random` would make prompts differ between runs with the same seed.
ENVIRONMENT.globals.clear()
del ENVIRONMENT.filters["random"]
ENVIRONMENT.filters.update({name: _strict(function) for name, function in _FILTERS.items()})
