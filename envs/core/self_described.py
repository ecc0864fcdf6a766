"""Keeps the meaning of a name that a harness takes away.

Users' tools often say what an argument is by its name alone. Renamed, `move(source, destination)`
could only be guessed at, and the drop in score would be put down to the model.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

from harness_gym.envs.core.family import World
from harness_space import Harness, ToolSpec

_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def self_described(world: World) -> World:
    """The world as a harness that renames shows it. Only one with `exact_tools` changes."""
    return cast(World, _Described(world)) if getattr(world, "exact_tools", False) else world


def renames(harness: Harness) -> bool:
    tools = harness.settings.tools
    return {tools.naming, tools.argument_naming or tools.naming} != {"canonical"}


class _Described:
    def __init__(self, world: World) -> None:
        self._world = world
        self.briefing = replace(world.briefing, tools=_all_described(world.briefing.tools))
        if current := getattr(world, "current_tools", None):
            self.current_tools = lambda: _all_described(current())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)


def _all_described(specs: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
    return tuple(map(_described, specs))


@lru_cache(maxsize=4096)
def _described(spec: ToolSpec) -> ToolSpec:
    arguments = {
        name: own if own.get("description") else {**own, "description": _in_words(name)}
        for name, own in spec.arguments.items()
    }
    description = spec.description if spec.description.strip() else _in_words(spec.name)
    return replace(spec, description=description, arguments=arguments)


def _in_words(name: str) -> str:
    return f"{_BETWEEN_WORDS.sub(' ', name).strip().capitalize()}."
