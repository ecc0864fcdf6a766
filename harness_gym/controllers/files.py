"""The file that holds a trained controller. It is JSON, so opening one runs no code."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol

from harness_space.errors import UsageError, suggestion

FORMAT = "harness-gym/controller"
VERSION = 1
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
    from harness_gym.storage.json_files import write_json

    path = Path(path)
    header = {"format": FORMAT, "version": VERSION, "kind": controller.kind}
    try:
        write_json(path, {**header, "controller": controller.to_dict()})
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}") from None
    return path


def load_controller(path: str | os.PathLike[str], kind: str | None = None) -> Any:
    """The controller in a file, or in a run's folder. `kind` refuses one of any other kind."""
    path = Path(path)
    if path.is_dir():
        path /= "controller.json"
    data = _read(path)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise UsageError(f"{path} is not a controller file")
    if (version := data.get("version")) != VERSION:
        if not isinstance(version, int):
            raise UsageError(f"{path} is damaged: its version should be a whole number")
        raise UsageError(f"{path} is of version {version}; upgrade harness-gym")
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


def _read(path: Path) -> Any:
    try:
        if not path.is_file():
            raise UsageError(f"there is no file {path}")
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 2**20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    try:
        return json.loads(content, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a controller file: {error}") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")
