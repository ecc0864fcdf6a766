"""The file that holds a trained controller. It is JSON, so opening one runs no code."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol

from harness_gym.storage import formats
from harness_gym.storage.json_files import read_json, write_json
from harness_space.errors import UsageError, suggestion

MAX_BYTES = 64 * 2**20
_KINDS = {
    "mdp": "harness_gym.controllers.mdp:MDPController",
    "levers": "harness_gym.controllers.levers:LeverController",
}


class Storable(Protocol):
    """Its class also has `from_dict(data)`, which raises `ValueError` for what it cannot use."""

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]: ...


def save_controller(controller: Storable, path: str | os.PathLike[str]) -> Path:
    """In one step, so that a crash leaves the earlier file whole."""
    path = Path(path)
    header = formats.CONTROLLER.stamped({"kind": controller.kind})
    try:
        write_json(path, {**header, "controller": controller.to_dict()})
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
    return path


def load_controller(path: str | os.PathLike[str], kind: str | None = None) -> Any:
    """Reads a trained controller.

    Args:
        path: A controller's file, or a run's folder that holds `controller.json`.
        kind: If given, a controller of any other kind is refused.

    Returns:
        An `MDPController` or a `LeverController`, whichever the file holds.
    """
    path = Path(path)
    if path.is_dir():
        path /= "controller.json"
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    data = read_json(path, MAX_BYTES)
    try:
        formats.CONTROLLER.check(data, "a controller file")
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        raise UsageError(f"{path} is damaged: it holds NaN or an infinity") from None
    found = data.get("kind")
    if not isinstance(found, str) or found not in _KINDS:
        raise UsageError(f"{path} holds an unknown kind, {found!r}. {suggestion(found, _KINDS)}")
    if kind not in (None, found):
        raise UsageError(f"{path} holds a controller of the kind {found!r}, not {kind!r}")
    module, name = _KINDS[found].split(":")
    build = getattr(import_module(module), name).from_dict
    try:
        return build(data["controller"])
    except KeyError as error:
        raise UsageError(f"{path} is damaged: it has no {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise UsageError(f"{path} is damaged: {' '.join(str(error).split())}") from None
