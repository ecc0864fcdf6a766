"""Renders wording. Task text and tool output are only ever values, never template source."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment, Template


def render(source: str, /, **values: object) -> str:
    """Raises `jinja2.TemplateError` for a name that is not among `values`."""
    return _compiled(source).render(values)


@lru_cache(maxsize=1024)
def _compiled(source: str) -> "Template":
    return _environment().from_string(source)


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, autoescape=False
    )
    # Globals are copied on every render, and `lipsum` would make prompts random.
    environment.globals.clear()
    return environment
