"""Lets a user's world or family be a plain class, which has only the members that it needs."""

from functools import cache
from typing import Any, cast, get_type_hints

from harness_gym.envs.core.family import Family, World
from harness_gym.envs.criteria import CheckedFamily, CheckedWorld

_CHECKED_MEMBERS = ("subtypes", "profile", "solution")


def as_world(world: object) -> World:
    return world if isinstance(world, World) else _PlainWorld(world, _members(CheckedWorld))


def as_family(family: object) -> Family:
    if isinstance(family, Family):
        return family
    is_checked = all(hasattr(family, name) for name in _CHECKED_MEMBERS)
    adapter = _PlainCheckedFamily if is_checked else _PlainFamily
    return adapter(family, _members(CheckedFamily))


def open_checked(family: CheckedFamily, task_id: str, seed: int) -> CheckedWorld:
    return cast(CheckedWorld, as_world(family.open(task_id, seed)))


@cache
def _members(base: type) -> tuple[str, ...]:
    """Its properties are left out, since they are worked out from the other members."""
    names = (name for name in {*dir(base), *get_type_hints(base)} if name[0] != "_")
    return tuple(name for name in names if not isinstance(getattr(base, name, None), property))


class _Adapter:
    """Takes over the members that `plain` has. The base class has defaults for the rest."""

    def __init__(self, plain: object, members: tuple[str, ...]) -> None:
        vars(self).update({name: getattr(plain, name) for name in members if hasattr(plain, name)})
        self._plain = plain

    @property
    def unwrapped(self) -> Any:
        return self._plain


class _PlainWorld(_Adapter, CheckedWorld):
    pass


class _PlainFamily(_Adapter, Family):
    pass


class _PlainCheckedFamily(_Adapter, CheckedFamily):
    pass
