"""A recipe: one YAML file that describes a training run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import gymnasium as gym
import yaml
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError

from harness_gym.training.hook import TrainingHook
from harness_gym.training.settings_files import read_override, read_settings
from harness_space.config.yaml_file import YamlFile
from harness_space.errors import UsageError, suggestion
from harness_space.space import merged

_BUNDLED = Path(__file__).parent / "recipes"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class EnvChoice(_Section):
    id: str
    arguments: dict[str, Any] = {}

    def make(self) -> gym.Env[Any, Any]:
        try:
            return gym.make(self.id, disable_env_checker=True, **self.arguments)
        except TypeError as error:
            raise UsageError(f"env.arguments do not suit {self.id}: {error}") from error


class Validation(_Section):
    """One rollout on each of `episodes` tasks, every `every` steps."""

    env: EnvChoice
    every: PositiveInt = 20
    episodes: PositiveInt = 128


class HookChoice(_Section):
    factory: str
    arguments: dict[str, Any] = {}


class Tokens(_Section):
    """`prompt` and `response` together bound a segment. `reply` bounds one turn."""

    prompt: PositiveInt
    response: PositiveInt
    reply: PositiveInt

    @property
    def window(self) -> int:
        return self.prompt + self.response


class Recipe(_Section):
    """`settings` are the trainer's own, under its own names."""

    format: Literal[1]
    trainer: Literal["trl", "verl"]
    model: str
    chat_template: str | None = None
    call_format: str | None = None
    out: str
    env: EnvChoice
    steps: PositiveInt
    tasks_per_step: PositiveInt
    rollouts: PositiveInt
    seed: NonNegativeInt = 0
    tokens: Tokens
    validation: Validation | None = None
    hook: HookChoice | None = None
    settings: dict[str, Any] = {}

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

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False, allow_unicode=True)


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A bundled recipe or a file, with overrides such as `settings.learning_rate=2e-6`."""
    path = bundled_recipes().get(name, Path(name).expanduser())
    if not path.is_file():
        hint = suggestion(name, bundled_recipes())
        raise UsageError(f"{name} is neither a bundled recipe nor a file. {hint}")
    file = read_settings(path)
    document = file.data
    for override in overrides:
        document = merged(document, read_override(override))
    try:
        return Recipe.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        if overrides:
            # The value may not be the file's, so a line number could mislead.
            file = YamlFile(Path(name))
        cause = first["msg"]
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            cause = f"there is no such key. {suggestion(first['loc'][0], Recipe.model_fields)}"
        raise file.mistake(first["loc"], cause) from None


def flat_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from flat_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
