"""A space of components, and the harnesses composed from one realization of each."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from itertools import product
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harness_space.errors import UsageError

if TYPE_CHECKING:
    from harness_space.config.settings import Settings


@dataclass(frozen=True, eq=False)
class Realization:
    """One way to do a component. `label` is its part of a harness's name, such as `T2`."""

    label: str
    title: str
    settings: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Component:
    """One part of a harness. Its first realization is the base."""

    key: str
    title: str
    realizations: tuple[Realization, ...]


@dataclass(frozen=True, eq=False)
class Harness:
    """`levels` holds the index of the chosen realization in each component."""

    space: "Space" = field(repr=False)
    levels: tuple[int, ...]

    @cached_property
    def realizations(self) -> tuple[Realization, ...]:
        chosen = zip(self.space.components, self.levels, strict=True)
        return tuple(component.realizations[level] for component, level in chosen)

    @cached_property
    def name(self) -> str:
        return "".join(realization.label for realization in self.realizations)

    @cached_property
    def settings(self) -> "Settings":
        from pydantic import ValidationError

        from harness_space.config.settings import Settings

        composed = self.space.defaults
        for realization in self.realizations:
            composed = merged(composed, realization.settings)
        try:
            return Settings.model_validate(composed)
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
            raise UsageError(f"{self.name} of the space {self.space.name!r}: {cause}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Space.at, (self.space, self.levels)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Space:
    """Every combination of one realization for each component. `sets` names lists of them."""

    name: str
    components: tuple[Component, ...]
    defaults: Mapping[str, Any] = field(repr=False)
    sets: Mapping[str, Sequence[str]] = field(repr=False)
    _composed: dict[object, Harness] = field(default_factory=dict, init=False, repr=False)

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(len(component.realizations) for component in self.components)

    @property
    def base(self) -> Harness:
        return self.at([0] * len(self.components))

    @cached_property
    def fingerprint(self) -> str:
        """16 hex digits that change with any label, setting or set, but no name or title."""
        components = [
            [(realization.label, _ordered(realization.settings)) for realization in c.realizations]
            for c in self.components
        ]
        content = json.dumps([_ordered(self.defaults), components, _ordered(self.sets)])
        return blake2b(content.encode(), digest_size=8).hexdigest()

    def at(self, levels: Sequence[int]) -> Harness:
        """The harness for one row of a design."""
        row = tuple(map(int, levels))
        return self._composed.setdefault(row, Harness(self, row))

    def all(self) -> tuple[Harness, ...]:
        return tuple(map(self.at, product(*map(range, self.levels))))

    def harness(self, name: str) -> Harness:
        """The harness with a name such as `S0T2O1C1W2`."""
        if not isinstance(name, str):
            raise UsageError(f"a harness is named by a string such as {self.base}, not {name!r}")
        if name not in self._composed:
            self._composed[name] = self.at(self._parse(name))
        return self._composed[name]

    def _parse(self, name: str) -> list[int]:
        choices = [[r.label for r in component.realizations] for component in self.components]
        match = re.fullmatch("".join(f"({'|'.join(labels)})" for labels in choices), name)
        if match is None:
            parts = ", then ".join("/".join(labels) for labels in choices)
            raise UsageError(
                f"the space {self.name!r} has no harness {name!r}. "
                f"A name is {parts}, as in {self.base}."
            )
        return [labels.index(label) for labels, label in zip(choices, match.groups(), strict=True)]

    def __deepcopy__(self, memo: object) -> "Space":
        # Gymnasium deep-copies an env's arguments, and a space never changes.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, self.components, self.defaults, self.sets)


_LOADED: "WeakValueDictionary[object, Space]" = WeakValueDictionary()


def interned(space: Space) -> Space:
    """One object for each content, since harnesses compare and are cached by identity."""
    key = (space.name, space.fingerprint, repr(space.components))
    return _LOADED.setdefault(key, space)


def _unpickled(*fields: Any) -> Space:
    return interned(Space(*fields))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, mapping by mapping."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def _ordered(value: Any, place: tuple[str, ...] = ()) -> Any:
    """Sorts keys, except where the policy sees their order."""
    if isinstance(value, Mapping):
        is_seen = {"sections", "arguments"}.intersection(place) or place == ("workflow", "tools")
        keys = value if is_seen else sorted(value)
        return {key: _ordered(value[key], (*place, key)) for key in keys}
    return [_ordered(item, place) for item in value] if isinstance(value, list | tuple) else value
