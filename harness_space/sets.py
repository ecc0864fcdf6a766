"""Turns a set's name, a harness's name or a list into harnesses."""

from collections.abc import Iterable
from functools import lru_cache

from harness_space.errors import UsageError
from harness_space.loading import load_space
from harness_space.space import Harness, Space
from orthogonal_designs import orthogonal_array


def harness_set(
    harnesses: str | Iterable[str] = "train", space: str | Space = "paper"
) -> tuple[Harness, ...]:
    """`"train"`, `"heldout"`, `"all"`, a name, or several names (a list, or joined by commas)."""
    space = load_space(space)
    if isinstance(harnesses, str):
        return _named(harnesses, space)
    if not isinstance(harnesses, Iterable):
        raise UsageError(f"harnesses must be a name or a list of names, not {harnesses!r}")
    chosen = tuple(space.harness(str(name)) for name in harnesses)
    if not chosen:
        raise UsageError("the list of harnesses is empty; name at least one, or use 'train'")
    if len(set(chosen)) < len(chosen):
        twice = next(harness for harness in chosen if chosen.count(harness) > 1)
        raise UsageError(f"the list of harnesses names {twice} twice; name each once")
    return chosen


@lru_cache(maxsize=64)
def _named(name: str, space: Space) -> tuple[Harness, ...]:
    if name in space.sets:
        return harness_set(space.sets[name], space)
    if name == "train":
        return tuple(map(space.at, orthogonal_array(space.levels).tolist()))
    if name == "all":
        return space.all()
    try:
        return harness_set([part.strip() for part in name.split(",")], space)
    except UsageError as error:
        known = ", ".join(sorted({"train", "all", *space.sets}))
        raise UsageError(f"{error} Named sets: {known}.") from None
