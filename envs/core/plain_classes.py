"""Lets a user's world or family be a plain class, which has only the members that it needs."""

from typing import Any, cast

from harness_gym.envs.core.family import Family, World
from harness_gym.envs.criteria import CheckedFamily, CheckedWorld

WORLD_MEMBERS = (
    *("briefing", "call", "score", "close", "exact_tools", "unscored_on", "save_note", "info"),
    *("views", "panel", "malformed", "evidence", "user_reply", "current_tools"),
    *("observe", "retrieve", "check", "grade", "conduct"),
)
_CHECKED_MEMBERS = ("subtypes", "profile", "solution")
_FAMILY_MEMBERS = (
    "source",
    "task_ids",
    "open",
    "close",
    "left_out",
    "info_defaults",
    "task_content",
)


def as_world(world: object) -> World:
    return world if isinstance(world, World) else _PlainWorld(world)


def as_family(family: object) -> Family:
    if isinstance(family, Family):
        return family
    members = _members(family, (*_FAMILY_MEMBERS, *_CHECKED_MEMBERS))
    adapter = CheckedFamily() if members.keys() >= set(_CHECKED_MEMBERS) else Family()
    vars(adapter).update(members)
    return adapter


def open_checked(family: CheckedFamily, task_id: str, seed: int) -> CheckedWorld:
    return cast(CheckedWorld, as_world(family.open(task_id, seed)))


class _PlainWorld(CheckedWorld):
    def __init__(self, plain: object) -> None:
        vars(self).update(_members(plain, WORLD_MEMBERS))
        self._plain = plain

    @property
    def unwrapped(self) -> Any:
        return self._plain


def _members(plain: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(plain, name) for name in names if hasattr(plain, name)}
