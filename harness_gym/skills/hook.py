"""The skill bank's part in GRPO, under TRL or verl."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import gymnasium as gym

from harness_gym.envs.bpe import SkillBank, use_bank
from harness_gym.envs.bpe.family import BankSource, bank_from, scratchpad_family
from harness_gym.rollouts import EpisodeRecord, Policy
from harness_gym.skills.consolidation import episodes_of
from harness_gym.skills.folder import LATEST, BankFolder
from harness_gym.training.hook import EnvSetup, TrainingHook
from harness_space import UsageError


class BankHook(TrainingHook):
    """Freezes the bank for each batch, and consolidates it once after each update.

    Args:
        folder: Keeps the bank of every update, so a run that resumes from a checkpoint gets the
            bank that went with it.
        start: The first bank.
        consolidator: A policy, or the arguments of an `OpenAIPolicy` with `api_key_env` in place of
            the key. Without one, only the rules learn.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        start: BankSource = None,
        consolidator: Policy | Mapping[str, Any] | None = None,
    ) -> None:
        # Every process of a trainer builds a hook, so nothing is written before it is called.
        self.bank = bank_from(start)
        self._path, self._start = folder, self.bank
        self._model = _model_from(consolidator)
        self._folder: BankFolder | None = None
        self._update = 0

    def before_batch(self, update: int, validation: bool) -> EnvSetup:
        self._go_to(update)
        return partial(_set_up, bank=self.bank.for_play(), update=update, validation=validation)

    def after_update(self, update: int, records: Sequence[EpisodeRecord]) -> dict[str, float]:
        folder = self._go_to(update - 1)
        self.bank = folder.advance(self.bank, update, episodes_of(records), self._model)
        self._update = update
        last = self.bank.ledger.history[-1]
        # Logged at 0 too, since trainers average a metric over only the steps that report it.
        always = dict.fromkeys(
            ("added", "updated", "merged", "deleted", "vetoed", "failed_calls"), 0
        )
        parts: dict[str, Mapping[str, float]] = {
            "size": last.sizes,
            "ops": always | last.outcomes,
            "calls": last.calls,
        }
        return {
            f"bank/{part}/{name}": float(value)
            for part, values in parts.items()
            for name, value in values.items()
        }

    def close(self) -> None:
        """Lets go of the folder, as the end of the process does."""
        if self._folder is not None:
            self._folder.close()
            self._folder = None

    def _go_to(self, update: int) -> BankFolder:
        if self._folder is not None and update >= self._update:
            return self._folder
        if self._folder is None:
            if check := getattr(self._model, "check", None):
                check(tools=False)
            self._folder = BankFolder(self._path)
        try:
            self.bank, self._update = self._resume(self._folder, update), update
        except BaseException:
            self.close()
            raise
        return self._folder

    def _resume(self, folder: BankFolder, update: int) -> SkillBank:
        if (folder.path / LATEST).exists() and not folder.numbers():
            raise UsageError(
                f"{folder.path / LATEST} would be replaced; give it as `start`, and a new folder"
            )
        if update and not any(number <= update for number in folder.numbers()):
            raise UsageError(
                f"the trainer resumes after update {update}, but {folder.path} holds no bank of "
                "that run; name the folder that the run began with"
            )
        if aside := folder.set_aside_after(update):
            warnings.warn(
                f"the trainer goes on from update {update}, so the later banks are now in {aside}",
                stacklevel=2,
            )
        if not update:
            folder.save(0, self._start)
            return self._start
        folder.finish_interrupted(self._model)
        latest = folder.numbers()[-1]
        if latest != update:
            warnings.warn(
                f"{folder.path} has no bank for update {update}, so update {latest}'s is used",
                stacklevel=2,
            )
        folder.make_current(bank := folder.read(latest))
        return bank


def _set_up(env: gym.Env[Any, Any], bank: SkillBank, update: int, validation: bool) -> None:
    if not validation and not scratchpad_family(env).options.charged:
        raise UsageError("training needs charged=True: a call that is free teaches nothing of cost")
    use_bank(env, bank, update)


def _model_from(given: Policy | Mapping[str, Any] | None) -> Policy | None:
    if given is None or callable(given):
        return given
    if not isinstance(given, Mapping) or "api_key" in given:
        raise UsageError("consolidator must be a policy, or have model, base_url and api_key_env")
    from harness_gym.policies import OpenAIPolicy

    arguments = dict(given)
    variable = arguments.pop("api_key_env", None)
    if variable and not os.environ.get(variable):
        raise UsageError("the variable that the consolidator's api_key_env names is not set")
    if not (arguments.get("base_url") or os.environ.get("OPENAI_BASE_URL")):
        raise UsageError(
            "name the consolidating model's server with hook.arguments.consolidator.base_url=URL, "
            "or let only the rules learn with hook.arguments.consolidator=null"
        )
    return OpenAIPolicy(api_key=os.environ[variable] if variable else None, **arguments)
