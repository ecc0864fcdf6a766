"""What every kind of user's tool becomes: a spec to show, and a way to run a call."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from harness_space import ToolSpec, UsageError

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


@dataclass(frozen=True)
class Tool:
    """`run(state, arguments)` gives any value, or something to await.

    `limits_itself` says that `run` keeps to the time limit without the world's help.
    """

    spec: ToolSpec
    run: Callable[[Any, dict[str, Any]], Any]
    limits_itself: bool = False


class Refused(Exception):
    """The policy is shown the message as it stands."""


def tool_spec(name: object, description: object, parameters: object) -> ToolSpec:
    """Equal definitions give one object, since harnesses cache their renamings by identity."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise UsageError(
            f"a tool's name must be 1 to 64 letters, digits, '_' or '-', as chat APIs require, "
            f"not {name!r}"
        )
    if not isinstance(parameters, Mapping) or parameters.get("type", "object") != "object":
        raise UsageError(f'the parameters of {name} must be a JSON schema with "type": "object"')
    if stray := [key for key, value in parameters.items() if _is_stray_argument(key, value)]:
        raise UsageError(f'in the parameters of {name}, {stray[0]!r} belongs inside "properties"')
    try:
        frozen = json.dumps({**parameters, "type": "object"}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the parameters of {name} are not JSON: {error}") from None
    return _spec(name, str(description or ""), frozen)


def declared_spec(schema: Mapping[str, Any]) -> ToolSpec:
    """From a tool as OpenAI's, Anthropic's or MCP's API writes it."""
    inner = schema.get("function", schema)
    if not isinstance(inner, Mapping) or "name" not in inner:
        raise UsageError(f"a tool's schema needs a name, and this has none: {schema!r:.200}")
    parameters: object = next((inner[key] for key in _SCHEMA_KEYS if inner.get(key)), {})
    return tool_spec(inner["name"], inner.get("description"), parameters)


def schema_tool(schema: Mapping[str, Any], function: Callable[..., Any]) -> Tool:
    """The function gets the call's arguments as keywords."""
    spec = declared_spec(schema)
    bind = state_binder(function, is_argument="state" in spec.arguments)
    required = [name for name in spec.arguments if name not in spec.optional]
    for names in (spec.arguments, required):
        if problem := misfit(bind(None), **dict.fromkeys(names)):
            raise UsageError(f"the function for {spec.name} does not fit its schema: {problem}")
    return Tool(spec, lambda state, arguments: bind(state)(**arguments))


def handled_tool(schema: Mapping[str, Any], handler: Callable[..., Any] | None) -> Tool:
    """One handler serves many tools, so it gets a name and a dict of arguments."""
    spec = declared_spec(schema)
    if handler is None:
        raise UsageError(
            f"nothing runs the tool {spec.name}. Give it as a pair (schema, function), or pass "
            "handler=, a function of a tool's name and its arguments"
        )
    bind = state_binder(handler)
    if problem := misfit(bind(None), "", {}):
        raise UsageError(f"handler must take (name, arguments), after `state` if any: {problem}")
    return Tool(spec, lambda state, arguments: bind(state)(spec.name, arguments))


def state_binder(
    function: Callable[..., Any], is_argument: bool = False
) -> Callable[[Any], Callable[..., Any]]:
    """Gives the function with the episode's state filled in, if its first parameter asks."""
    if next(iter(parameters_of(function)), None) == "state" and not is_argument:
        return lambda state: partial(function, state)
    return lambda state: function


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """None, for a built-in that does not say."""
    try:
        return inspect.signature(function).parameters
    except ValueError:
        return {}


def misfit(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> str:
    """Why the function cannot be called so; or nothing."""
    try:
        inspect.signature(function).bind(*arguments, **named)
    except TypeError as error:
        return str(error)
    except ValueError:
        pass
    return ""


def _is_stray_argument(key: str, value: object) -> bool:
    is_keyword = key.startswith("$") or key.endswith(("roperties", "definitions"))
    is_keyword = is_keyword or key in ("not", "if", "then", "else", "propertyNames")
    return not is_keyword and isinstance(value, Mapping) and "type" in value


@lru_cache(maxsize=4096)
def _spec(name: str, description: str, parameters: str) -> ToolSpec:
    return ToolSpec(name, description, json.loads(parameters))
