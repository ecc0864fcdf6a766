"""Describes a run's env and policy as JSON, so that a rerun or a replay can match them."""

import json
import math
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import gymnasium as gym

from harness_gym.envs import Limits
from harness_gym.rollouts.code_digest import code_digest
from harness_gym.rollouts.record_file import Provenance
from harness_gym.rollouts.secrets import digest, is_digest, is_key, is_suspect
from harness_gym.rollouts.sources import Sources
from harness_space import Space, UsageError, load_space
from harness_space.hashing import stable_hash

# A job names its own harness. The rest are about the machine; `_runtime` has what matters of it.
_NOT_RECORDED = (
    *("harnesses", "k", "assignment_seed", "pairing", "even_anchors", "only"),
    *("sandbox", "python", "shared", "render_mode"),
    "search_url",
)


class RunSettings:
    """What each of a run's records stores, and how the run differs from a stored one's."""

    def __init__(
        self, env: object, env_kwargs: Mapping[str, Any], policy: object, play: object
    ) -> None:
        given = {"env": env, "policy": policy, "play": play, **env_kwargs}
        spec = _spec(env) if isinstance(env, str) else None
        # What `register_tasks` was given.
        parts = getattr(spec and spec.kwargs.get("family"), "parts", {})
        self._bare_code = {
            name: each for name, each in given.items() if _is_bare_code(each)
        } | parts
        roles = {name: each for name, each in given.items() if callable(each)} | parts
        # Each task has a digest of its own, so that more can be added.
        roles.pop("tasks", None)
        others = [each for name, each in given.items() if name != "tasks" or type(each) is not str]
        if spec is not None:
            others += [spec.entry_point, spec.kwargs.get("family")]
        self.sources = Sources(roles, others)
        self._described = {**describe_run(env, env_kwargs, policy), "sources": self.sources.digests}
        self._default_space = spec.kwargs.get("space", "paper") if spec else "paper"
        self._given_space = env_kwargs.get("space")
        self._space: Space | None = None
        # Read now, as the envs do. A mistake in it is theirs to report.
        with suppress(UsageError):
            self._space = load_space(self._given_space or self._default_space)

    def of(self, harness: str) -> dict[str, Any]:
        """A space's file may be edited between runs, while its harnesses keep their names."""
        definition = self._given_space and self._definition(harness)
        return {**self._described, "harness": definition} if definition else self._described

    def changes_since(self, record: Provenance) -> list[str]:
        """To name a default changes nothing."""
        defaults = {"space": self._default_space}
        if self._described["env_kwargs"].get("tasks") == record.source:
            defaults["tasks"] = record.source
        before, now = (
            {**each, "harness": None, "env_kwargs": {**defaults, **each.get("env_kwargs", {})}}
            for each in (record.settings, self._described)
        )
        changes, was = run_differences(before, now), record.settings.get("harness")
        if was and self._space and not changes and was != self._definition(record.harness):
            return [f"the space's definition of {record.harness} has changed"]
        return changes

    def edits_since(self, settings: Mapping[str, Any]) -> list[str]:
        """What has changed in the user's code, since a record with these settings."""
        if settings.get("env") != self._described["env"]:
            return []
        if "sources" in settings:
            return self.sources.changes_since(settings["sources"])
        # The older digest took in values that differ from one process to the next.
        before = {} if self.sources.has_computed_values else settings.get("code", {})
        shared = sorted(before.keys() & self._bare_code.keys())
        return [f"the {n}" for n in shared if before[n] != code_digest(self._bare_code[n])]

    def _definition(self, harness: str) -> str:
        with suppress(UsageError):
            if self._space is not None:
                own = [each.settings for each in self._space.harness(harness).realizations]
                return f"{stable_hash(self._space.defaults, own) % 2**48:012x}"
        return ""


def _spec(env: str) -> gym.envs.registration.EnvSpec | None:
    module, _, name = env.rpartition(":")
    # As Gymnasium will, which also reports what is wrong.
    with suppress(ImportError, ValueError):
        import_module(module)
    return gym.registry.get(name)


def describe_run(env: object, env_kwargs: Mapping[str, Any], policy: object) -> dict[str, Any]:
    """An object with a `settings` dict is described by that, and any other is left out."""
    recorded = {name: value for name, value in env_kwargs.items() if name not in _NOT_RECORDED}
    for name in ("tasks", "space"):
        # A shell's completion adds a slash to a folder's name one day, and not the next.
        if isinstance(recorded.get(name), str):
            recorded[name] = recorded[name].rstrip("/") or "/"
    return {
        "env": env if isinstance(env, str) else "",
        "env_kwargs": described(recorded),
        "policy": described(_settings_of(policy)),
        "runtime": described(_runtime(env_kwargs)),
    }


def _runtime(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Every sandbox but `none` gives the same scores. A search's address may hold a key."""
    python = env_kwargs.get("python")
    if python is not None:
        python = os.path.abspath(shutil.which(python) or os.path.expanduser(python))
    return {
        "python": None if python == sys.executable else python,
        "sandbox": "none" if env_kwargs.get("sandbox") == "none" else None,
        "search_host": urlsplit(str(env_kwargs.get("search_url") or "")).hostname,
    }


def _is_bare_code(thing: object) -> bool:
    return callable(thing) and not _settings_of(thing)


def run_differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Between two records' `settings`. Those of the first release have no `runtime` to compare."""
    left_out = dict.fromkeys(["code", "sources", "edits"])
    left_out |= dict.fromkeys({"runtime"} - (before.keys() & now.keys()))
    return differences({**before, **left_out}, {**now, **left_out})


def differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    found = []
    for name in sorted({*before, *now}):
        old, new = before.get(name), now.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            found += differences(old, new)
        elif change := old != new and _change(name, old, new):
            found.append(f"{name} {change}")
    return found


def _change(name: str, old: Any, new: Any) -> str:
    """Earlier releases stored the values that a digest now stands for. Those are never shown."""
    was, now = described(old, name), described(new, name)
    if is_digest(was) or is_digest(now):
        return "" if digest(old) == digest(new) else "has changed"
    if now is None and isinstance(was, str | dict | list):
        return "was set and is not now"
    return "" if was == now else f"was {json.dumps(was)} and is now {json.dumps(now)}"


def _settings_of(thing: object) -> Mapping[str, Any]:
    settings = getattr(thing, "settings", None)
    return settings if isinstance(settings, Mapping) else {}


def described(value: Any, name: str = "") -> Any:
    """JSON data with no keys in it, and a digest for whatever else may be secret."""
    plain = _plain(value)
    return digest(plain) if is_suspect(name, plain) else plain


def _plain(value: Any) -> Any:
    if isinstance(value, Limits):
        value = asdict(value)
    if isinstance(value, Mapping):
        pairs = ((str(name), described(item, str(name))) for name, item in value.items())
        return {name: item for name, item in pairs if item is not None and not is_key(name)}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return described(_settings_of(value)) or None
