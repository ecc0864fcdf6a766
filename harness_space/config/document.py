"""A space's file, laid over the files that it extends."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_space.config.yaml_file import Place, YamlFile
from harness_space.errors import UsageError, suggestion
from harness_space.space import Component, Realization, Space

FORMAT = 1
MAX_COMPONENTS = 16
MAX_REALIZATIONS = 16

_TOP_KEYS = ("format", "extends", "defaults", "components", "sets")


@dataclass
class Document:
    """`files` runs from the user's own to the one that extends no other."""

    files: list[YamlFile]
    data: dict[str, Any]

    def mistake(self, place: Place, cause: str) -> UsageError:
        """Blames the file that holds the most of `place`, and of equals the user's own."""

        def held(file: YamlFile) -> int:
            return sum(place[:size] in file.lines for size in range(1, len(place) + 1))

        return max(self.files, key=held).mistake(place, cause)

    def space(self) -> Space:
        components = self._mapping(("components",), self.data.get("components"))
        if not 1 <= len(components) <= MAX_COMPONENTS:
            cause = f"a space has 1 to {MAX_COMPONENTS} components; `extends: paper` starts with 5"
            raise self.mistake(("components",), cause)
        return Space(
            Path(self.files[0].path).stem,
            tuple(self._component(key, body) for key, body in components.items()),
            self._mapping(("defaults",), self.data.get("defaults")),
            self._mapping(("sets",), self.data.get("sets")),
        )

    def _component(self, key: str, body: object) -> Component:
        place = ("components", key)
        if not re.fullmatch("[A-Z][A-Za-z]{0,15}", key):
            raise self.mistake(place, "a component's key is a capital and any letters, such as L")
        entries = self._mapping(place, body)
        title = self._title(place, entries)
        realizations = []
        for label, given in entries.items():
            if not re.fullmatch(f"{key}[0-9]{{1,3}}", label):
                cause = f"a component holds a title and realizations named {key}0, {key}1, ..."
                raise self.mistake((*place, label), cause)
            settings = self._mapping((*place, label), given)
            realizations.append(
                Realization(label, self._title((*place, label), settings), settings)
            )
        if not 1 <= len(realizations) <= MAX_REALIZATIONS:
            raise self.mistake(place, f"a component has 1 to {MAX_REALIZATIONS} realizations")
        return Component(key, title, tuple(realizations))

    def _title(self, place: Place, body: dict[str, Any]) -> str:
        title = body.pop("title", place[-1])
        if isinstance(title, dict | list):
            raise self.mistake((*place, "title"), "it must be text")
        return str(title)

    def _mapping(self, place: Place, value: object) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self.mistake(place, "it must be a mapping of keys to values")
        return dict(value or {})


def check_top(file: YamlFile) -> None:
    if not isinstance(file.data, dict):
        raise file.mistake((), "a space is a mapping, with keys such as extends and components")
    version = file.data.get("format", FORMAT)
    if isinstance(version, bool) or version not in (FORMAT, str(FORMAT)):
        cause = f"this version of harness-gym reads format {FORMAT}, not {version!r}"
        raise file.mistake(("format",), cause)
    for key in file.data:
        if key not in _TOP_KEYS:
            raise file.mistake((key,), f"there is no such key. {suggestion(key, _TOP_KEYS)}")
    if not isinstance(file.data.get("extends", ""), str):
        raise file.mistake(("extends",), "it must be a bundled space's name or a file's path")


def extended(parent: Document | None, file: YamlFile) -> Document:
    inherited = parent.data if parent else {}
    own = {k: v for k, v in file.data.items() if v is not None and k not in ("format", "extends")}
    data = _laid_over(inherited, own, (), file)
    # A list made for other realizations is no longer balanced, and may not even be valid.
    if _labels(data) != _labels(inherited):
        written = own.get("sets", {})
        is_mapping = isinstance(written, dict)
        data["sets"] = (
            {k: v for k, v in written.items() if v is not None} if is_mapping else written
        )
    return Document([file, *(parent.files if parent else ())], data)


def _laid_over(
    base: dict[str, Any], changes: dict[str, Any], place: Place, file: YamlFile
) -> dict[str, Any]:
    """Mappings merge, `null` drops a key, and any other value replaces the old one."""
    result = dict(base)
    for key, value in changes.items():
        if value is None and key not in base:
            cause = "it is empty, which drops a key, but there is none to drop. Give a value, or {}"
            raise file.mistake((*place, key), cause)
        if value is None:
            del result[key]
        elif isinstance(value, dict):
            old = base.get(key)
            result[key] = _laid_over(
                old if isinstance(old, dict) else {}, value, (*place, key), file
            )
        else:
            result[key] = value
    return result


def _labels(data: dict[str, Any]) -> list[list[str]]:
    components = data.get("components")
    bodies = components.values() if isinstance(components, dict) else ()
    return [[key for key in body if key != "title"] for body in bodies if isinstance(body, dict)]
