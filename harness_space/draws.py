"""Settings that are distributions: `$one_of` and `$some_of` may stand wherever a value does."""

import re
from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any

from orthogonal_designs.chance import draw

ONE_OF, SOME_OF, COUNT = "$one_of", "$some_of", "$count"

Place = tuple[str | int, ...]
Draws = dict[str, str]
"""The option that was drawn, by the name of the setting."""
Sampler = Callable[[Random, Draws], Any]
"""Gives a value, and notes in its second argument what it drew."""

_WORD = re.compile(r"[a-z]+(_[a-z]+)*")


class DrawMistake(Exception):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, mapping by mapping."""
    result = dict(base)
    for key, value in changes.items():
        if key in result and isinstance(value, Mapping) and isinstance(result[key], Mapping):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def is_drawn(value: Any) -> bool:
    if isinstance(value, Mapping):
        has_own = not value.keys().isdisjoint((ONE_OF, SOME_OF, COUNT))
        return has_own or any(map(is_drawn, value.values()))
    return isinstance(value, list) and any(map(is_drawn, value))


def sampler(value: Any, label: str, path: tuple[str, ...] = (), place: Place = ()) -> Sampler:
    """Raises `DrawMistake`. `path` names the setting, and `place` is where it is written.

    `label` names a draw of the whole of `value`. Keys are visited in sorted order, as the space's
    fingerprint takes them, so that spaces with one fingerprint give the same draws.
    """
    if not is_drawn(value):
        return lambda random, draws: value
    if isinstance(value, list):
        items = [sampler(v, label, (*path, str(n)), (*place, n)) for n, v in enumerate(value)]
        return lambda random, draws: [item(random, draws) for item in items]
    if ONE_OF in value:
        return _one_of(value, label, path, place)
    if SOME_OF in value:
        return _some_of(value, label, path, place)
    if COUNT in value:
        raise DrawMistake((*place, COUNT), f"{COUNT} goes beside {SOME_OF}")
    drawn = [
        (key, sampler(value[key], label, (*path, key), (*place, key)))
        for key in sorted(value)
        if is_drawn(value[key])
    ]

    def sample(random: Random, draws: Draws) -> Any:
        result = dict(value)
        for key, each in drawn:
            result[key] = each(random, draws)
        return result

    return sample


def variants(value: Any) -> list[Any]:
    """Plain values among which every option appears at least once."""
    if not is_drawn(value):
        return [value]
    if isinstance(value, list):
        return list(_side_by_side(value))
    rest = _siblings(value)
    if ONE_OF in value:
        options = [each for _, option in _entries(value[ONE_OF]) for each in variants(option)]
        return (
            [merged(own, option) for own in variants(rest) for option in options]
            if rest
            else options
        )
    if SOME_OF in value:
        return variants({**rest, **value[SOME_OF]} if rest else value[SOME_OF])
    return [dict(zip(value, row, strict=True)) for row in _side_by_side(list(value.values()))]


def _side_by_side(values: list[Any]) -> Iterator[list[Any]]:
    columns = list(map(variants, values))
    for row in range(max(map(len, columns))):
        yield [column[row % len(column)] for column in columns]


def _one_of(value: Mapping[str, Any], label: str, path: tuple[str, ...], place: Place) -> Sampler:
    entries, rest = _options(value, ONE_OF, place), _siblings(value)
    if SOME_OF in value or COUNT in value:
        raise DrawMistake(place, f"{ONE_OF} cannot stand beside {SOME_OF} or {COUNT}")
    name, names = ".".join(path) or label, _option_names(value[ONE_OF])
    options = []
    for key, option in entries:
        if rest and not _gives_mapping(option):
            cause = f"the keys beside {ONE_OF} are laid under each option, so it must be a mapping"
            raise DrawMistake((*place, ONE_OF, key), cause)
        # A draw straight inside another would otherwise take its name.
        is_nested = isinstance(option, Mapping) and (ONE_OF in option or SOME_OF in option)
        own_path = (*path, str(key)) if is_nested and names else path
        options.append(sampler(option, label, own_path, (*place, ONE_OF, key)))
    shared = sampler(rest, label, path, place)

    def sample(random: Random, draws: Draws) -> Any:
        index = int(random.random() * len(options))
        if names:
            draws[name] = names[index]
        if rest:
            return merged(shared(random, draws), options[index](random, draws))
        return options[index](random, draws)

    return sample


def _some_of(value: Mapping[str, Any], label: str, path: tuple[str, ...], place: Place) -> Sampler:
    entries, rest = _options(value, SOME_OF, place), _siblings(value)
    is_mapping = isinstance(value[SOME_OF], Mapping)
    if rest and not is_mapping:
        raise DrawMistake(
            place, f"only a {SOME_OF} that is a mapping may have other keys beside it"
        )
    given = value.get(COUNT, len(entries))
    counts = given if isinstance(given, list) else [given]
    if not counts or not all(type(n) is int and 0 <= n <= len(entries) for n in counts):
        cause = f"it must be a whole number from 0 to {len(entries)}, or a list of them"
        raise DrawMistake((*place, COUNT), cause)
    name = ".".join(path) or label
    pool = [(k, sampler(v, label, (*path, str(k)), (*place, SOME_OF, k))) for k, v in entries]
    always = [(k, sampler(rest[k], label, (*path, k), (*place, k))) for k in sorted(rest)]

    def sample(random: Random, draws: Draws) -> Any:
        count = counts[int(random.random() * len(counts))]
        if len(counts) > 1:
            draws[name] = str(count)
        chosen = draw(pool, count, random)
        for entry in always:
            chosen.insert(int(random.random() * (len(chosen) + 1)), entry)
        if is_mapping:
            return {key: each(random, draws) for key, each in chosen}
        return [each(random, draws) for _, each in chosen]

    return sample


def _options(value: Mapping[str, Any], key: str, place: Place) -> list[tuple[Any, Any]]:
    if not isinstance(value[key], list | Mapping) or not value[key]:
        cause = "it must be a list of one or more options, or a mapping of names to options"
        raise DrawMistake((*place, key), cause)
    return _entries(value[key])


def _entries(options: Any) -> list[tuple[Any, Any]]:
    if isinstance(options, Mapping):
        return [(key, options[key]) for key in sorted(options)]
    return list(enumerate(options))


def _siblings(value: Mapping[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in (ONE_OF, SOME_OF, COUNT)}


def _gives_mapping(option: Any) -> bool:
    if not isinstance(option, Mapping):
        return False
    if isinstance(inner := option.get(ONE_OF), list | Mapping):
        return all(_gives_mapping(each) for _, each in _entries(inner))
    return not isinstance(option.get(SOME_OF), list)


def _option_names(options: Any) -> list[str]:
    """None for a list of texts or of mappings, which is mere wording and goes unrecorded."""
    if isinstance(options, Mapping):
        return sorted(options)
    if all(
        _WORD.fullmatch(each) if isinstance(each, str) else not isinstance(each, list | Mapping)
        for each in options
    ):
        return [str(each).lower() for each in options]
    return []
