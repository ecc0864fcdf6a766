"""A recipe: one YAML file that describes a training run."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import gymnasium as gym
import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from harness_gym.rollouts.settings import describe_run
from harness_gym.training.episode_log import KEPT_EPISODES, EpisodeLog
from harness_gym.training.hook import TrainingHook
from harness_gym.training.samples import MICRO_BATCH_TOKENS
from harness_gym.training.settings_files import load_settings, read_override
from harness_space.errors import UsageError
from harness_space.space import Space

ADAPTER = "adapter"
"""The folder, inside `out`, that keeps a LoRA adapter apart from the merged model."""
_BUNDLED = Path(__file__).parent / "recipes"
_ASSIGNMENT = ("harnesses", "k", "pairing", "even_anchors", "assignment_seed")


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False, allow_unicode=True)


class EnvChoice(Keys):
    """An env's id, and its arguments for `gym.make`."""

    id: str
    arguments: dict[str, Any] = {}

    def changed(self, arguments: Mapping[str, Any]) -> "EnvChoice":
        return EnvChoice(id=self.id, arguments={**self.arguments, **arguments})

    def make(self) -> gym.Env[Any, Any]:
        try:
            return gym.make(self.id, disable_env_checker=True, **self.arguments)
        except TypeError as error:
            raise UsageError(f"env.arguments do not suit {self.id}: {error}") from error


class Validation(Keys):
    """One rollout on each of `episodes` tasks, every `every` steps.

    With no `env`, it is training's own under the held-out harnesses, on `tasks` if they are named.
    """

    env: EnvChoice | None = None
    tasks: str | None = None
    every: PositiveInt = 20
    episodes: PositiveInt = 128


class HookChoice(Keys):
    """`factory` is `module:name`. In its `arguments`, `{out}` stands for the run's folder."""

    factory: str
    arguments: dict[str, Any] = {}


class Tokens(Keys):
    """`prompt` and `response` together bound a segment. `reply` bounds one turn."""

    prompt: PositiveInt
    response: PositiveInt
    reply: PositiveInt
    micro_batch: PositiveInt = MICRO_BATCH_TOKENS
    """The most tokens in one pass. It never changes the gradient."""

    @property
    def window(self) -> int:
        return self.prompt + self.response


class Hardware(Keys):
    """What a recipe is for. `memory_gb` is each GPU's, as it is sold."""

    gpus: PositiveInt
    memory_gb: PositiveFloat


class Lora(Keys):
    """`alpha` is twice the rank by default."""

    rank: PositiveInt
    alpha: PositiveInt | None = None
    modules: list[str] | str | None = None
    """Layers' names, or a regular expression. By default, every linear layer but the output's."""


class Recipe(Keys):
    """The keys of a recipe's file."""

    format: Literal[1]
    trainer: Literal["trl", "verl", "sft"]
    """`sft` imitates the tasks' solutions, with TRL."""
    hardware: Hardware | None = None
    model: str
    lora: Lora | None = None
    chat_template: str | None = None
    """Replaces the model's own. A change of `model` drops it, and `call_format` too."""
    call_format: str | None = None
    """How the model writes its calls. By default it is found from the template."""
    out: str
    env: EnvChoice
    steps: PositiveInt
    tasks_per_step: PositiveInt
    """Rows of the schedule in each step."""
    rollouts: PositiveInt = 1
    """Episodes for each row."""
    seed: NonNegativeInt = 0
    tokens: Tokens
    cache_gb: PositiveFloat | None = None
    """For TRL without vLLM: turns on our caching sampler, with this many GiB of attention cache.
    The peak is up to four times that."""
    validation: Validation | None = Validation()
    """SFT has none."""
    keep_checkpoints: PositiveInt = 2
    """How many of the latest checkpoints stay."""
    keep_episodes: NonNegativeInt = KEPT_EPISODES
    """How many of each step's episodes are stored."""
    hook: HookChoice | None = None
    settings: dict[str, Any] = {}
    """The trainer's own: the fields of `GRPOConfig` or `SFTConfig`, or verl's tree, where `+key`
    adds a new key."""

    @property
    def gpus(self) -> int:
        return self.hardware.gpus if self.hardware else 1

    @property
    def most_episodes(self) -> int:
        """Validation may have fewer tasks than `episodes`, and a run may be partly done."""
        played = self.steps * self.tasks_per_step * self.rollouts
        if self.validation is None or self.trainer == "sft":
            return played
        # verl also validates before its first step.
        times = ceil(self.steps / self.validation.every) + (self.trainer == "verl")
        return played + times * self.validation.episodes

    @property
    def validation_env(self) -> EnvChoice | None:
        if self.validation is None or self.trainer == "sft":
            return None
        held_out = {k: v for k, v in self.env.arguments.items() if k not in _ASSIGNMENT}
        held_out |= {"harnesses": "heldout", "k": 1, "even_anchors": True}
        env = self.validation.env or EnvChoice(id=self.env.id, arguments=held_out)
        if not self.validation.tasks:
            return env
        if self.validation.env is None:
            # That list names training's tasks.
            env.arguments.pop("only", None)
        return EnvChoice(id=env.id, arguments=env.arguments | {"tasks": self.validation.tasks})

    @property
    def imported_names(self) -> list[str]:
        """Those that may name a module of the user's."""
        envs = (self.env, self.validation_env)
        return [*(env.id for env in envs if env), *([self.hook.factory] if self.hook else [])]

    def episode_log(self, space: Space) -> EpisodeLog:
        envs = {False: self.env, True: self.validation_env or self.env}
        settings = {key: describe_run(env.id, env.arguments, None) for key, env in envs.items()}
        return EpisodeLog(self.out, space, self.keep_episodes, settings, self.model)

    def make_hook(self) -> TrainingHook:
        if self.hook is None:
            return TrainingHook()
        arguments = {
            name: value.replace("{out}", self.out) if isinstance(value, str) else value
            for name, value in self.hook.arguments.items()
        }
        try:
            hook = resolve_name(self.hook.factory)(**arguments)
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise UsageError(f"the hook {self.hook.factory} cannot be built: {error}") from error
        if not isinstance(hook, TrainingHook):
            raise UsageError(f"{self.hook.factory} must return a TrainingHook, not {hook!r}")
        return hook


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def load_recipe(name: str, overrides: Sequence[str] = (), **values: Any) -> Recipe:
    """A bundled recipe or a file, with overrides such as `settings.learning_rate=2e-6`."""
    changes = [*map(read_override, overrides), *([values] if values else [])]
    return load_settings(Recipe, name, bundled_recipes(), changes)


def flat_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flat_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
