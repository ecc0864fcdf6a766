"""Lets a command take a group of flags as one parameter, which Typer cannot do by itself."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from harness_gym.runs import Flag, Options


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is an `Options` model or a dataclass becomes a flag for each field.

    One of the type `Annotated[dict[str, Any], SomeStudy]` gets the values of that study's flags.
    """

    @wraps(command)
    def expanded(**given: Any) -> None:
        command(**_gathered(command, given))

    flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in _flags(command)]
    expanded.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


def _flags(group: Any) -> Iterator[Parameter]:
    for parameter in inspect.signature(group).parameters.values():
        if model := _model_in(parameter.annotation):
            yield from model_flags(model)
        elif is_dataclass(parameter.annotation):
            yield from _flags(parameter.annotation)
        else:
            yield parameter


def _gathered(group: Any, given: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for name, parameter in inspect.signature(group).parameters.items():
        kind: Any = parameter.annotation
        if model := _model_in(kind):
            own = {f.name: given[f.name] for f in model_flags(model) if given[f.name] is not None}
            values[name] = model(**own) if model is kind else own
        elif isinstance(kind, type) and is_dataclass(kind):
            values[name] = kind(**_gathered(kind, given))
        else:
            values[name] = given[name]
    return values


def _model_in(kind: Any) -> type[Options] | None:
    kinds = get_args(kind) if get_origin(kind) is Annotated else [kind]
    return next((each for each in kinds if Options in getattr(each, "__mro__", ())), None)


def model_flags(model: type[Options]) -> Iterator[Parameter]:
    for name, field in model.model_fields.items():
        named = [each.name for each in field.metadata if isinstance(each, Flag)]
        flag = named[-1] if named else f"--{name.replace('_', '-')}"
        if flag is None:
            continue
        kind, bounds = _plain_type(field.annotation, field.metadata)
        if kind is bool and field.default is not False:
            flag += f"/--no-{flag[2:]}"
        option = typer.Option(flag, help=" ".join((field.description or "").split()), **bounds)
        default = (
            Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
        )
        yield Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None if default == [] else default,
            annotation=Annotated[kind, option],
        )


def _plain_type(kind: Any, metadata: list[Any]) -> tuple[Any, dict[str, Any]]:
    """Of a union, a flag takes the first member."""
    if get_origin(kind) in (Union, UnionType):
        return _plain_type(next(each for each in get_args(kind) if each is not NoneType), metadata)
    if get_origin(kind) is Annotated:
        return _plain_type(get_args(kind)[0], FieldInfo.from_annotation(kind).metadata + metadata)
    ends = {"min": "ge", "max": "le"}
    return kind, {end: getattr(m, n) for end, n in ends.items() for m in metadata if hasattr(m, n)}
