"""Shows the tools of OpenAI's Responses as plain functions, which any model can call."""

from typing import NamedTuple

from pydantic import BaseModel

from harness_gym.envs.agents.dialects.dialect import Json, NotServed, function_tool

# The agent runs these, but only OpenAI's models know how to call them.
_BUILT_IN = ("apply_patch", "computer", "computer_use_preview", "local_shell", "shell")


class _Grammar(BaseModel):
    syntax: str = ""
    definition: str = ""


class Tool(BaseModel):
    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: _Grammar | None = None
    tools: "list[Tool]" = []


class FlatTool(NamedTuple):
    """`function` is what the model is shown. The rest is what the agent knows it by."""

    function: Json
    namespace: str | None
    name: str
    is_freeform: bool


def flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace.removesuffix('__')}__{name}" if namespace else name


def flat_tools(tools: list[Tool] | None) -> dict[str, FlatTool]:
    """Those that the provider's own servers would run are left out."""
    flat: dict[str, FlatTool] = {}
    for outer in tools or ():
        is_namespace = outer.type == "namespace"
        namespace, about = (outer.name, outer.description) if is_namespace else (None, None)
        for tool in outer.tools if is_namespace else [outer]:
            if tool.type in _BUILT_IN:
                raise NotServed(f"the {tool.type} tool has no schema; offer it as a function")
            if tool.type not in ("function", "custom"):
                continue
            name, is_freeform = flat_name(namespace, tool.name), tool.type == "custom"
            if name in flat:
                raise NotServed(f"two tools would both be shown as {name!r}")
            description = "\n\n".join(filter(None, (tool.description, about)))
            parameters = _freeform_schema(tool.format) if is_freeform else tool.parameters
            function = function_tool(name, description, parameters, tool.strict)
            flat[name] = FlatTool(function, namespace, tool.name, is_freeform)
    return flat


def _freeform_schema(grammar: _Grammar | None) -> Json:
    description = "The tool's whole input, as plain text."
    if grammar and grammar.definition:
        description += f" It must follow this {grammar.syntax} grammar:\n{grammar.definition}"
    properties = {"input": {"type": "string", "description": description}}
    return {"type": "object", "properties": properties, "required": ["input"]}
