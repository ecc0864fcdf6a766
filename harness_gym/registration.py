"""The env ids. Families are named by string, so listing ids imports none of them."""

from collections.abc import Callable
from itertools import product
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

_CHAT_ENV = "harness_gym.envs:HarnessEnv"
_KINDS = {
    "Scaled": {"harnesses": "train"},
    "HeldOut": {"harnesses": "heldout", "k": "all"},
    "Randomized": {"harnesses": "train", "space": "randomized"},
    "Unseen": {"harnesses": "heldout", "k": "all", "space": "unseen"},
}
_AGENT_SPACES = {None: "agent", "randomized": "agent-randomized", "unseen": "agent-unseen"}
_SMALL_FAMILIES = {
    "CRM": "crm",
    "HumanEval": "humaneval",
    "HotpotQA": "hotpotqa",
    "DBBench": "dbbench",
    "TauRetail": "tau_retail",
}


def register_family(name: str, family: str | Callable[..., Any], *, fixed: bool = False) -> None:
    """Registers `HarnessScaled-<name>-v0`, and the `HeldOut`, `Randomized` and `Unseen` ids.

    Args:
        name: Goes into the ids.
        family: The family's class, or `"module:Class"`.
        fixed: Also gives each of the 243 harnesses an id, such as `Harness-<name>-S0T2O1C1W2-v0`.
    """
    for kind, arguments in _KINDS.items():
        if getattr(family, "has_agent", False):
            arguments = {**arguments, "space": _AGENT_SPACES[arguments.get("space")]}
        _register(f"Harness{kind}-{name}-v0", _CHAT_ENV, family=family, **arguments)
    if fixed:
        for levels in product(range(3), repeat=5):
            harness = "S{}T{}O{}C{}W{}".format(*levels)
            _register(f"Harness-{name}-{harness}-v0", _CHAT_ENV, family=family, harnesses=harness)


def register_bundled_families() -> None:
    register_family("ClawGym", "harness_gym.envs.clawgym:ClawGym", fixed=True)
    register_family("ALFWorld", "harness_gym.envs.alfworld:ALFWorld", fixed=True)
    register_family("BFCL", "harness_gym.envs.bfcl:BFCL")
    register_family("Harbor", "harness_gym.envs.harbor:Harbor")
    register_family("Hotel", "harness_gym.envs.hotel:hotel")
    _register("ALFWorldText-v0", "harness_gym.envs.alfworld:TextEnv")
    for name, rules in (
        ("ALFWorld", "alfworld_rules:ALFWorldRules"),
        ("ClawGym", "clawgym_rules:ClawGymRules"),
    ):
        _register(
            f"HarnessBPE-{name}-v0",
            "harness_gym.envs.bpe.family:make_env",
            family=f"harness_gym.envs.{name.lower()}:{name}",
            rules=f"harness_gym.envs.bpe.{rules}",
            harnesses="train",
        )
    for name, package in _SMALL_FAMILIES.items():
        family = f"harness_gym.envs.{package}:{name}"
        register_family(name, family)
        levers = f"HarnessLevers-{name}-v0"
        _register(levers, "harness_gym.controllers.levers:LeversEnv", family=family)
        # Its reward has a term for latency.
        gym.registry[levers].nondeterministic = True
        mdp = "harness_gym.controllers.mdp:HarnessMDPEnv"
        _register(f"HarnessMDP-{name}-v0", mdp, family=family, native_tools=False)
        _register(f"HarnessMDP-{name}-v1", mdp, family=family)


def _register(env_id: str, entry_point: str, **kwargs: Any) -> None:
    # `gym.register` scans the whole registry on every call, which shows with hundreds of ids.
    gym.registry[env_id] = EnvSpec(env_id, entry_point, kwargs=kwargs)
