"""Describes a run's env and policy as JSON, so that a rerun or a replay can match them."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import gymnasium as gym

from harness_gym.envs import Limits
from harness_gym.rollouts.record import EpisodeRecord

_SECRET = re.compile(r"(^|[_-])(key|apikey|token|secret|password|authorization)$", re.IGNORECASE)
# A job names its own harness, and the rest are about the machine rather than the experiment.
_NOT_RECORDED = (
    *("harnesses", "k", "assignment_seed", "pairing", "even_anchors"),
    *("sandbox", "python", "shared", "render_mode"),
    "search_url",  # It may hold a key.
)


def describe_run(env: object, env_kwargs: Mapping[str, Any], policy: object) -> dict[str, Any]:
    """An object with a `settings` dict is described by that, and any other is left out."""
    recorded = {name: value for name, value in env_kwargs.items() if name not in _NOT_RECORDED}
    for name in ("tasks", "space"):
        # A shell's completion adds a slash to a folder's name one day, and not the next.
        if isinstance(recorded.get(name), str):
            recorded[name] = recorded[name].rstrip("/") or "/"
    return {
        "env": env if isinstance(env, str) else "",
        "env_kwargs": _described(recorded),
        "policy": _described(_settings_of(policy)),
    }


def changes_since(record: EpisodeRecord, now: Mapping[str, Any]) -> list[str]:
    """How a run differs from the one that made `record`. To name a default changes nothing."""
    spec = gym.registry.get(record.env)
    defaults = {"space": spec.kwargs.get("space", "paper")} if spec else {}
    if now["env_kwargs"].get("tasks") == record.source:
        defaults["tasks"] = record.source

    def filled(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {**settings, "env_kwargs": {**defaults, **settings.get("env_kwargs", {})}}

    return differences(filled(record.settings), filled(now))


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    found = []
    for name in sorted({*before, *now}):
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            found += differences(old, new)
        elif old != new:
            found.append(f"{name} was {json.dumps(old)} and is now {json.dumps(new)}")
    return found


def _settings_of(thing: object) -> Mapping[str, Any]:
    settings = getattr(thing, "settings", None)
    return settings if isinstance(settings, Mapping) else {}


def _described(value: Any) -> Any:
    if isinstance(value, Limits):
        value = asdict(value)
    if isinstance(value, Mapping):
        pairs = ((str(name), _described(item)) for name, item in value.items())
        return {name: item for name, item in pairs if item is not None and not _SECRET.search(name)}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return _described(_settings_of(value)) or None
