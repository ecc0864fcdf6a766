"""The digest of a function that records hold up to 0.3.1. It must stay as it is."""

from functools import partial
from inspect import ismethod
from types import CodeType, FunctionType
from typing import Any

from harness_gym.rollouts.worker import OutsidePlay
from harness_space.hashing import stable_hash

_MOST_DEPTH = 5


def code_digest(thing: object) -> str:
    """It covers the code, and the plain values that the code is bound to."""
    return f"{stable_hash(repr(_outline(thing, _MOST_DEPTH))) % 2**48:012x}"


def _outline(thing: Any, depth: int) -> Any:
    if isinstance(thing, str | bytes | int | float | None):
        return thing
    if not depth:
        return None
    if isinstance(thing, tuple):
        return [_outline(each, depth - 1) for each in thing]
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, _outline(thing.co_consts, depth)
    if isinstance(thing, partial):
        return _outline((thing.func, thing.args, *sorted(thing.keywords.items())), depth)
    if isinstance(thing, OutsidePlay):
        return _outline(thing.play, depth)
    if ismethod(thing):
        return _outline(thing.__func__, depth)
    if not isinstance(thing, FunctionType):
        return (thing if isinstance(thing, type) else type(thing)).__qualname__
    if str(thing.__module__).startswith("harness_gym."):
        # Our own code changes with each release, which `scored_by` covers.
        return "harness_gym"
    bound = tuple(_content(cell) for cell in thing.__closure__ or ())
    return _outline((thing.__code__, thing.__defaults__, bound), depth)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
