"""Turns a set's name, a harness's name or a list into harnesses."""

import os
import re
from collections.abc import Callable, Iterable, Set
from functools import lru_cache
from math import prod

from harness_space.config.loading import load_space
from harness_space.errors import UsageError
from harness_space.sets import derived
from harness_space.space import Harness, Space
from orthogonal_designs import DesignError
from orthogonal_designs.avoiding import Run, random_runs

MOST_HARNESSES = 100_000

_SIZED = re.compile(r"(random|balanced):([0-9]{1,9})(?::([0-9]{1,18}))?")
_OWN_SETS = "List smaller sets under `sets:` in the space's file, or use 'balanced:<count>'."


def harness_set(
    harnesses: str | Iterable[str] = "train", space: str | os.PathLike[str] | Space = "paper"
) -> tuple[Harness, ...]:
    """Looks up harnesses by name.

    Args:
        harnesses: A set's name, such as `"heldout"` (see `docs/harnesses.md`), or harnesses' names,
            in a list or with commas between them.
        space: A bundled space's name, a YAML file or a `Space`.

    Returns:
        The harnesses.
    """
    space = load_space(space)
    if isinstance(harnesses, str):
        return _named(harnesses.strip(), space)
    if not isinstance(harnesses, Iterable):
        raise UsageError(f"harnesses must be a name or a list of names, not {harnesses!r}")
    names = list(map(str, harnesses))
    # A Python set's order differs between processes, and the order decides each task's anchor.
    return _listed(sorted(names) if isinstance(harnesses, Set) else names, space)


def _listed(names: Iterable[str], space: Space) -> tuple[Harness, ...]:
    chosen: dict[Harness, None] = {}
    for harness in map(space.harness, names):
        if harness in chosen:
            raise UsageError(f"the list of harnesses names {harness} twice; name each once.")
        chosen[harness] = None
    if not chosen:
        raise UsageError("the list of harnesses is empty; name at least one, or use 'train'.")
    return tuple(chosen)


@lru_cache(maxsize=64)
def _named(name: str, space: Space) -> tuple[Harness, ...]:
    if name in space.sets:
        listed = _listed(space.sets[name], space)
        if name in ("heldout", "heldout-orthogonal"):
            _require_untrained(listed, name, space)
        return listed
    try:
        if name in _DERIVED:
            runs = _DERIVED[name](space)
            _require_few(len(runs), name, space)
            return tuple(map(space.at, runs))
        if sized := _SIZED.fullmatch(name):
            build = _random if sized[1] == "random" else _balanced
            return tuple(map(space.at, build(space, int(sized[2]), int(sized[3] or 0))))
    except DesignError as error:
        raise UsageError(f"the space {space.name!r} has no set {name!r}: {error}") from None
    try:
        return _listed([part.strip() for part in name.split(",") if part.strip()], space)
    except UsageError as error:
        known = ", ".join([*sorted({*_DERIVED, *space.sets}), "random:<count>", "balanced:<count>"])
        raise UsageError(f"{error} Named sets: {known}.") from None


def _runs(name: str, space: Space) -> set[Run]:
    return {harness.levels for harness in _named(name, space)}


def _require_few(size: int, name: str, space: Space) -> None:
    if size > MOST_HARNESSES:
        raise UsageError(
            f"{name!r} would be {size:,} harnesses in the space {space.name!r}, and a set holds "
            f"at most {MOST_HARNESSES:,}. {_OWN_SETS}"
        )


def _require_untrained(held_out: Iterable[Harness], name: str, space: Space) -> None:
    trained = _runs("train", space)
    if shared := [harness.name for harness in held_out if harness.levels in trained]:
        raise UsageError(
            f"the space {space.name!r} lists {', '.join(shared[:5])} under sets.{name}, but "
            f"'train' has them too. Remove sets.{name} to get one that fits, or list sets.train."
        )


def _train(space: Space) -> list[Run]:
    try:
        return derived.training_runs(space.levels)
    except DesignError as error:
        cause = str(error).partition(". ")[0]
        raise UsageError(f"the space {space.name!r} has {cause}. {_OWN_SETS}") from None


def _train_varied(space: Space) -> list[Run]:
    if space.levels != derived.VARIED_LEVELS:
        raise UsageError(
            "'train-varied' is for five components of three realizations each, and the space "
            f"{space.name!r} has {list(space.levels)}. Use 'train'."
        )
    runs = derived.varied_runs()
    if shared := _runs("heldout", space).intersection(runs):
        raise UsageError(
            f"'train-varied' has {space.at(min(shared))}, which the space {space.name!r} holds "
            "out. Remove sets.heldout to get one that fits, or use 'train'."
        )
    return runs


def _heldout(space: Space, most: int | None = None) -> list[Run]:
    trained = _runs("train", space)
    # Someone who lists a small training set does not want to evaluate on thousands of harnesses.
    runs = derived.held_out_runs(space.levels, trained, most or max(len(trained), 100))
    if not runs:
        raise UsageError(
            f"the space {space.name!r} has nothing to hold out: 'train' takes all "
            f"{prod(space.levels)} of its harnesses. Add a component, or list a smaller "
            "sets.train in its file."
        )
    return runs


def _heldout_orthogonal(space: Space) -> list[Run]:
    runs = _heldout(space, MOST_HARNESSES)
    if not derived.is_orthogonal(runs, space.levels):
        raise UsageError(
            f"no strength-2 array was found outside the training set of the space {space.name!r}. "
            "Use 'heldout', which is as even as we can make it."
        )
    return runs


def _all(space: Space) -> list[Run]:
    _require_few(prod(space.levels), "all", space)
    return [harness.levels for harness in space.all()]


def _random(space: Space, size: int | None = None, seed: int = 0) -> list[Run]:
    size = len(_runs("train", space)) if size is None else size
    return random_runs(space.levels, size, _off_limits(space, size), seed)


def _balanced(space: Space, size: int, seed: int) -> list[Run]:
    held_out = _off_limits(space, size)
    return derived.balanced_runs(space.levels, size, held_out, seed)


def _off_limits(space: Space, size: int) -> set[Run]:
    """The held-out harnesses, which a training set of this size must be able to avoid."""
    held_out: set[Run] = set()
    for name in ("heldout", "heldout-orthogonal"):
        try:
            held_out |= _runs(name, space)
        except UsageError:
            if name in space.sets:
                raise
    most = min(prod(space.levels) - len(held_out), MOST_HARNESSES)
    if not 1 <= size <= most:
        raise UsageError(
            f"a training set in the space {space.name!r} has from 1 to {most:,} harnesses, "
            f"not {size:,}"
        )
    return held_out


_DERIVED: dict[str, Callable[[Space], list[Run]]] = {
    "train": _train,
    "train-varied": _train_varied,
    "heldout": _heldout,
    "heldout-orthogonal": _heldout_orthogonal,
    "base": lambda space: [space.base.levels],
    "cover": lambda space: derived.covering_runs(space.levels, _off_limits(space, 1)),
    "random": _random,
    "all": _all,
}
