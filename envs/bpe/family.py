"""Puts the scratchpad round a family, and makes the env behind the `HarnessBPE` ids."""

import os
from dataclasses import fields
from typing import Any

import gymnasium as gym

from harness_gym.envs.bpe.bank import SkillBank
from harness_gym.envs.bpe.bank_file import read_bank
from harness_gym.envs.bpe.belief import Domain
from harness_gym.envs.bpe.options import Options
from harness_gym.envs.bpe.world import ScratchpadWorld
from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.core.harness_env import HarnessEnv
from harness_gym.envs.core.plain_classes import as_family, as_world
from harness_space.errors import UsageError, whole_number

BankSource = SkillBank | str | os.PathLike[str] | None


def bank_from(source: BankSource) -> SkillBank:
    """None is an empty bank."""
    if source is None or isinstance(source, SkillBank):
        return source or SkillBank()
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"bank must be a SkillBank or the path of one, not {source!r:.80}")
    return read_bank(source)


class ScratchpadFamily(Family):
    def __init__(
        self, family: Family, rules: type[Domain], options: Options, runtime: Runtime
    ) -> None:
        self._family, self._rules, self.options = family, rules, options
        self._output_chars = runtime.limits.output_chars
        self.source, self.task_ids = family.source, family.task_ids
        self.left_out, self.info_defaults = family.left_out, family.info_defaults
        self.bank, self.update = SkillBank(), 0

    def open(self, task_id: str, seed: int) -> ScratchpadWorld:
        world = as_world(self._family.open(task_id, seed))
        return ScratchpadWorld(
            world, self._rules, self.bank, self.update, self.options, self._output_chars
        )

    def close(self) -> None:
        self._family.close()

    def task_content(self, task_id: str) -> bytes | None:
        return self._family.task_content(task_id)

    @property
    def unwrapped(self) -> Any:
        return self._family.unwrapped


def make_env(
    family: str,
    rules: str,
    *,
    max_turns: int = 50,
    bank: BankSource = None,
    update: int | None = None,
    **arguments: Any,
) -> HarnessEnv:
    """The one chat env. A function builds it because the reward needs `max_turns` as well."""
    own = {
        each.name: arguments.pop(each.name) for each in fields(Options) if each.name in arguments
    }
    options = Options(max_turns, **own)
    frozen, update = _frozen(bank, update)
    build: Any = gym.envs.registration.load_env_creator(family)
    domain: Any = gym.envs.registration.load_env_creator(rules)

    def wrapped(tasks: object, runtime: Runtime, **rest: Any) -> ScratchpadFamily:
        made = ScratchpadFamily(as_family(build(tasks, runtime, **rest)), domain, options, runtime)
        made.bank, made.update = frozen, update
        return made

    return HarnessEnv(wrapped, max_turns=max_turns, **arguments)


# `gym.make` looks here for the render modes.
make_env.metadata = HarnessEnv.metadata  # type: ignore[attr-defined]


def use_bank(env: gym.Env[Any, Any], bank: BankSource, update: int | None = None) -> None:
    """Gives an env's later episodes a copy of a skill bank.

    Args:
        env: A `HarnessBPE` env.
        bank: A bank, its file, or None for an empty one.
        update: Training updates finished so far, for the diversity bonus. It defaults to the bank's
            count of consolidations.
    """
    family = scratchpad_family(env)
    family.bank, family.update = _frozen(bank, update)


def scratchpad_family(env: gym.Env[Any, Any]) -> ScratchpadFamily:
    family = getattr(env.unwrapped, "family", None)
    if not isinstance(family, ScratchpadFamily):
        raise UsageError(
            "this env has no scratchpad; use HarnessBPE-ALFWorld-v0 or HarnessBPE-ClawGym-v0"
        )
    return family


def _frozen(source: BankSource, update: int | None) -> tuple[SkillBank, int]:
    bank = bank_from(source).for_play()
    return bank, bank.meta.updates if update is None else whole_number("update", update, 0)
