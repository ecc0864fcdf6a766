"""A space of components, and the harnesses composed from one realization of each."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import product
from random import Random
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from harness_space.draws import Draws, Sampler, is_drawn, sampler
from harness_space.draws import merged as merged
from harness_space.errors import UsageError
from harness_space.hashing import stable_hash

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
    """`levels` holds the index of the chosen realization in each component.

    Where realizations are distributions, a harness stands for a kind, and `drawn(seed)` gives one
    of that kind. Until it is drawn it has no `seed`, and its settings are those of seed 0.
    """

    space: "Space" = field(repr=False)
    levels: tuple[int, ...]
    seed: int | None = None

    def drawn(self, seed: int) -> "Harness":
        """Under one seed, a realization is drawn alike in every harness that has it."""
        return _drawn(self.space, self.levels, seed) if self.space.has_draws else self

    @property
    def draws(self) -> Mapping[str, str]:
        """The option that was drawn for each setting whose options have names."""
        return self._layers_and_draws[1]

    @property
    def layers(self) -> list[Mapping[str, Any]]:
        """The space's defaults and then each realization's settings, as drawn."""
        return self._layers_and_draws[0]

    @cached_property
    def _layers_and_draws(self) -> tuple[list[Mapping[str, Any]], Draws]:
        samplers, draws = self.space.samplers, Draws()
        layers = {"defaults": self.space.defaults} | {
            r.label: r.settings for r in self.realizations
        }
        for label in layers:
            if label in samplers:
                random = Random(stable_hash("draw", self.seed or 0, label))
                layers[label] = samplers[label](random, draws)
        return list(layers.values()), draws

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

        composed, *layers = self.layers
        for layer in layers:
            composed = merged(composed, layer)
        try:
            return Settings.model_validate(composed)
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
            raise UsageError(f"{self.name} of the space {self.space.name!r}: {cause}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        if self.seed is None:
            return Space.at, (self.space, self.levels)
        return Harness.drawn, (self.space.at(self.levels), self.seed)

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
    def samplers(self) -> dict[str, Sampler]:
        """For each realization that is a distribution, and for `defaults` if they are one."""
        layers = {r.label: r.settings for c in self.components for r in c.realizations}
        layers["defaults"] = self.defaults
        return {label: sampler(each, label) for label, each in layers.items() if is_drawn(each)}

    @property
    def has_draws(self) -> bool:
        return bool(self.samplers)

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


# The episodes of a group share a draw, and with it all that is cached by harness.
_drawn = lru_cache(maxsize=256)(Harness)

_LOADED: "WeakValueDictionary[object, Space]" = WeakValueDictionary()


def interned(space: Space) -> Space:
    """One object for each content, since harnesses compare and are cached by identity."""
    key = (space.name, space.fingerprint, repr(space.components))
    return _LOADED.setdefault(key, space)


def _unpickled(*fields: Any) -> Space:
    return interned(Space(*fields))


def _ordered(value: Any, place: tuple[str, ...] = ()) -> Any:
    """Sorts keys, except where the policy sees their order."""
    if isinstance(value, Mapping):
        is_seen = {"sections", "arguments"}.intersection(place) or place[-2:] == (
            "workflow",
            "tools",
        )
        keys = value if is_seen else sorted(value)
        return {key: _ordered(value[key], (*place, key)) for key in keys}
    return [_ordered(item, place) for item in value] if isinstance(value, list | tuple) else value
