"""Makes a tool of a Python function: its schema from type hints, its words from the docstring."""

import inspect
import json
import math
import re
from collections.abc import Callable
from enum import EnumType
from functools import partial
from inspect import Parameter
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import docstring_parser
from pydantic import BaseModel, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from harness_gym.envs.functions.tools import (
    Refused,
    Tool,
    parameters_of,
    state_binder,
    tool_spec,
)
from harness_space import UsageError

# In Google's, NumPy's and Sphinx's style. The parser gives no places, and drops loose paragraphs.
_PARAMETER_LIST = re.compile(
    r"""^(?:Args|Arguments|Parameters|Params):[ ]*\n(?:[ \t]+.*\n|\n)*
      | ^Parameters[ ]*\n-+[ ]*\n(?:[ \t]+.*\n|\n|\w+[ ]:[ ].*\n|\w.*\n(?=[ \t]))*
      | ^:(?:param|parameter|arg|type)[ ].*\n(?:[ \t]+.*\n)*""",
    re.MULTILINE | re.VERBOSE,
)
# Where smolagents, LangChain and OpenAI's Agents SDK keep a tool's real arguments.
_OWN_SCHEMAS = ("inputs", "args_schema", "params_json_schema")


class _Untitled(GenerateJsonSchema):
    """A title repeats the name, which a harness may have changed."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        """Some chat APIs refuse an array that has no `items`."""
        return {"items": {}, **super().tuple_schema(schema)}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> dict[str, Any]:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return _closed(super().typed_dict_schema(schema))


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Otherwise pydantic drops, in silence, a key that it does not know."""
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def function_tool(function: Callable[..., Any]) -> Tool:
    """The function gets values of its own types: an enum's member, a date, a dataclass."""
    defined, fixed = _definition(function)
    name = getattr(function, "__name__", None) or getattr(defined, "__name__", None)
    if name == "<lambda>":
        raise UsageError("a lambda has no name to show; define the tool with def")
    name = name or type(defined).__name__
    _refuse_unusable(function, name)
    state_types = _state_types(function, defined, name)
    is_choice = any(
        get_origin(each) is Literal or isinstance(each, EnumType) for each in state_types
    )
    bind = state_binder(function, is_argument=is_choice)
    try:
        signature = inspect.signature(bind(None))
    except ValueError:
        raise UsageError(f"the tool {name} has no signature; wrap it in a function") from None
    parameters = [
        each
        for each in signature.parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in fixed
    ]
    description, words = _documentation(defined)
    # Numbered, since pydantic keeps some names for itself.
    fields = {f"field_{number}": each for number, each in enumerate(parameters)}
    try:
        model: type[BaseModel] = create_model(
            name, **{key: _field(each, defined, name) for key, each in fields.items()}
        )
        schema = model.model_json_schema(schema_generator=_Untitled)
    except PydanticUserError as error:
        cause = error.message.partition(". ")[0]
        if error.code == "schema-for-unknown-type":
            cause += ". For an object that setup makes, call the first parameter `state`"
        raise UsageError(f"the arguments of {name} have no JSON schema: {cause}") from None
    for argument, own in schema["properties"].items():
        if words.get(argument):
            own.setdefault("description", words[argument])
        if isinstance(own.get("default"), float) and not math.isfinite(own["default"]):
            del own["default"]
    is_scalar = bool(state_types) and all(each in (str, int, float, bool) for each in state_types)

    def run(state: Any, arguments: dict[str, Any]) -> Any:
        if is_scalar and not isinstance(state, str | int | float):
            raise UsageError(
                f"{name}'s first parameter is called `state`, so it gets what setup gave. If the "
                "model is to fill it in, rename it or put another first"
            )
        try:
            valid = model.model_validate(arguments)
        except ValidationError as error:
            # By its value, since a harness may show the argument under another name.
            first = error.errors()[0]
            value = json.dumps(first["input"], ensure_ascii=False, default=str)
            raise Refused(f"Error: the value {value:.80} is wrong: {first['msg']}") from None
        values = {
            each.name: getattr(valid, key)
            for key, each in fields.items()
            if each.name in arguments or isinstance(each.default, FieldInfo)
        }
        leading = (each for each in parameters if each.kind is each.POSITIONAL_ONLY)
        return bind(state)(*[values.pop(each.name, each.default) for each in leading], **values)

    return Tool(tool_spec(name, description, schema), run)


def _refuse_unusable(function: Callable[..., Any], name: str) -> None:
    """What would be offered with arguments that are not the tool's own."""
    if not inspect.isroutine(function) and any(hasattr(function, a) for a in _OWN_SCHEMAS):
        raise UsageError(
            f"{name} is another framework's tool. Give the plain function behind it, or a pair "
            "(schema, function)"
        )
    if next(iter(parameters_of(function)), None) in ("self", "cls"):
        raise UsageError(
            f"{name} is a method with no object. Make the object in setup, and give a function "
            f"such as `def {name}(state, ...): return state.{name}(...)`"
        )


def _state_types(function: Callable[..., Any], defined: Any, tool: str) -> list[Any]:
    """The types that a first parameter called `state` admits, apart from None."""
    first = next(iter(parameters_of(function).values()), None)
    if first is None or first.name != "state":
        return []
    try:
        return _alternatives(_resolved(first, defined, tool))
    except (UsageError, AttributeError, SyntaxError, TypeError):
        return []


def _alternatives(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return _alternatives(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [kind for each in get_args(hint) for kind in _alternatives(each)]
    return [] if hint is NoneType else [hint]


def _definition(function: Callable[..., Any]) -> tuple[Any, set[str]]:
    """What a partial stands for, and the keywords that it fixes, which may be secrets."""
    fixed: set[str] = set()
    while isinstance(function, partial):
        fixed.update(function.keywords)
        function = function.func
    return function, fixed


def _documentation(defined: Any) -> tuple[str, dict[str, str]]:
    """All of the docstring but its list of parameters, and the words for each of those."""
    text = inspect.getdoc(defined) or ""
    if not text and inspect.isfunction(call := type(defined).__call__):
        text = inspect.cleandoc(call.__doc__ or "")
    listed = docstring_parser.parse(text).params
    words = {each.arg_name: " ".join((each.description or "").split()) for each in listed}
    return _PARAMETER_LIST.sub("", f"{text}\n").strip() if words else text, words


def _field(parameter: Parameter, defined: Any, tool: str) -> Any:
    hint = Any if parameter.annotation is parameter.empty else _resolved(parameter, defined, tool)
    notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    for note in notes:
        if isinstance(note, str):
            hint = Annotated[hint, Field(description=note)]
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, Field(alias=parameter.name)], default


def _resolved(parameter: Parameter, defined: Any, tool: str) -> Any:
    """One at a time, since the state's and the result's hints may exist only for a type checker."""
    code = inspect.unwrap(defined if inspect.isroutine(defined) else type(defined).__call__)
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(holder, getattr(code, "__globals__", {}), include_extras=True)["hint"]
    except NameError as error:
        raise UsageError(
            f"the type of {tool}'s {parameter.name} cannot be read: {error} in its module"
        ) from None
