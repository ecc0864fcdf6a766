"""Renders wording. Task text and tool output are only ever values, never template source."""

from functools import lru_cache
from typing import TYPE_CHECKING

from harness_space.calls import ToolCall

if TYPE_CHECKING:
    from jinja2 import Template

    from harness_space.config.settings import CallTemplate


class TemplateFailure(Exception):
    """A template is malformed, uses a name that it is not given, or does what is not allowed."""


def render(source: str, /, **values: object) -> str:
    try:
        plain = _as_format(source)
        if plain is not None and values.keys() >= plain[1]:
            return plain[0].format_map(values)
        template = _compiled(source)
        # What `Template.render` does, less its copies of the values.
        return "".join(template.root_render_func(template.new_context(values, shared=True)))
    except Exception as error:
        raise TemplateFailure(_cause(error)) from error


def render_call(template: "CallTemplate", /, **values: object) -> ToolCall:
    arguments = {name: render(source, **values) for name, source in template.arguments.items()}
    return ToolCall(template.tool, arguments)


def names_used(source: str) -> set[str]:
    """Every value that a template asks for, in whichever branch."""
    from jinja2.meta import find_undeclared_variables

    from harness_space.template_sandbox import ENVIRONMENT

    try:
        return find_undeclared_variables(ENVIRONMENT.parse(source))
    except Exception as error:
        raise TemplateFailure(_cause(error)) from error


@lru_cache(maxsize=1024)
def _compiled(source: str) -> "Template":
    from harness_space.template_sandbox import ENVIRONMENT

    return ENVIRONMENT.from_string(source)


@lru_cache(maxsize=1024)
def _as_format(source: str) -> tuple[str, set[str]] | None:
    """A template of only text and `{{ names }}` as a format string, which is far quicker."""
    from jinja2.nodes import Name, Output, TemplateData

    from harness_space.template_sandbox import ENVIRONMENT

    text, names = "", set()
    for statement in ENVIRONMENT.parse(source).body:
        if not isinstance(statement, Output):
            return None
        for node in statement.nodes:
            if isinstance(node, TemplateData):
                text += node.data.replace("{", "{{").replace("}", "}}")
            elif isinstance(node, Name):
                text += f"{{{node.name}!s}}"
                names.add(node.name)
            else:
                return None
    return text, names


def _cause(error: Exception) -> str:
    line = getattr(error, "lineno", None)
    cause = getattr(error, "message", None) or str(error) or type(error).__name__
    return f"{cause} (line {line} of the template)" if line else cause
