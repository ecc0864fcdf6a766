"""Finds a space by name or path, and loads it."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from harness_space.errors import UsageError, suggestion
from harness_space.space import Space, interned

if TYPE_CHECKING:
    from harness_space.config.document import Document

MAX_EXTENDS = 16

_BUNDLED = Path(__file__).parents[1] / "spaces"


def load_space(space: str | os.PathLike[str] | Space = "paper") -> Space:
    """Reads a harness space, and checks it.

    Args:
        space: A bundled space's name, or a YAML file. A `Space` is returned as it is.

    Returns:
        The space.

    Raises:
        UsageError: Names the mistake, and where it is in the file.
    """
    if isinstance(space, Space):
        return space
    if not isinstance(space, str | os.PathLike):
        raise UsageError(f"space must be a bundled space's name or a file's path, not {space!r}")
    if space in _bundled_files():
        return _bundled(space)
    return checked_space(_expanded(space))


def checked_space(path: Path) -> Space:
    """Checks even a bundled space, which `load_space` takes on trust."""
    from harness_space.config.checking import check_document

    if not _is_there(path):
        raise UsageError(_not_found(os.fspath(path)))
    document = _read(path, ())
    space = document.space()
    check_document(document, space)
    return interned(space)


def space_file(name: str) -> Path:
    """The file of a bundled space, or else `name` as a path."""
    return _bundled_files().get(name) or _expanded(name)


@cache
def _bundled(name: str) -> Space:
    return interned(_read(_bundled_files()[name], ()).space())


@cache
def _bundled_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def _read(path: Path, extended_by: tuple[Path, ...]) -> "Document":
    from harness_space.config.document import check_top, extended
    from harness_space.config.yaml_file import read_yaml

    file = read_yaml(path)
    check_top(file)
    name = file.data.get("extends")
    if name is None:
        return extended(None, file)
    parent, chain = path.parent / space_file(name), (*extended_by, path.resolve())
    if not _is_there(parent):
        raise file.mistake(("extends",), _not_found(name))
    if parent.resolve() in chain:
        raise file.mistake(("extends",), f"{name} leads back to this file")
    if len(chain) > MAX_EXTENDS:
        raise file.mistake(("extends",), f"at most {MAX_EXTENDS} files may extend one another")
    return extended(_read(parent, chain), file)


def _expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))


def _is_there(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isdir(path)


def _not_found(name: str) -> str:
    hint = suggestion(name, _bundled_files())
    return f"there is no harness space {name!r}: it is neither bundled nor a file. {hint}"
