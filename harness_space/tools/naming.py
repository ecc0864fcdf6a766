"""Chooses the names under which tools and their arguments are shown."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from harness_space.calls import ToolSpec
from harness_space.hashing import stable_hash

if TYPE_CHECKING:
    from harness_space.config.settings import ToolSettings

_FILLER_WORDS = frozenset(["a", "an", "and", "for", "in", "of", "or", "the", "to", "your"])


class Namer:
    """An empty `salt` gives the fixed names; any other draws fresh ones."""

    def __init__(self, settings: "ToolSettings", salt: str) -> None:
        self._settings = settings
        self._salt = salt

    def tool(self, spec: ToolSpec, is_distractor: bool, taken: Iterable[str]) -> str:
        naming = self._settings.naming
        if naming == "opaque":
            name = f"fn_{stable_hash('tool', self._salt, spec.name) % 16**6:06x}"
        elif naming == "alias" and not is_distractor:
            aliases = self._settings.aliases.get(spec.name) or [_from_description(spec)]
            name = self._pick(aliases, spec.name)
        else:
            name = spec.name
        return _unused(name, taken)

    def arguments(self, spec: ToolSpec) -> dict[str, str]:
        """Each canonical argument's shown name, in the order shown."""
        shown: dict[str, str] = {}
        for name in self.ordered(list(spec.arguments), spec.name):
            shown[name] = _unused(self._argument(spec, name), shown.values())
        return shown

    def ordered(self, names: list[str], scope: str = "") -> list[str]:
        if self._settings.naming == "canonical":
            return names
        keys = (self._settings.naming, self._salt, scope)
        return sorted(names, key=lambda name: stable_hash("order", *keys, name))

    def _argument(self, spec: ToolSpec, name: str) -> str:
        if self._settings.naming == "opaque":
            return f"p_{stable_hash('argument', self._salt, spec.name, name) % 16**3:03x}"
        if self._settings.naming == "canonical":
            return name
        table = self._settings.argument_aliases
        aliases = table.get(f"{spec.name}.{name}") or table.get(name) or [f"{name}_value"]
        return self._pick(aliases, name)

    def _pick(self, aliases: Sequence[str], key: str) -> str:
        return aliases[stable_hash("alias", self._salt, key) % len(aliases) if self._salt else 0]


def _from_description(spec: ToolSpec) -> str:
    """A related name for a tool that the space has no alias for."""
    left_out = _FILLER_WORDS | {spec.name.lower()}
    words = [w for w in re.findall("[a-z]+", spec.description.lower()) if w not in left_out]
    name = "_".join(words[:3])[:60]
    return name if name and spec.name not in name else "_".join(["use", *words[1:3]])[:60]


def _unused(name: str, taken: Iterable[str]) -> str:
    used = set(taken)
    if name not in used:
        return name
    return next(f"{name}_{number}" for number in count(2) if f"{name}_{number}" not in used)
