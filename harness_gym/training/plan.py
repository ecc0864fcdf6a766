"""What a recipe comes to before any trainer starts: its rows and its tokenizer."""

import warnings
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, cast

from harness_gym.envs import HarnessEnv
from harness_gym.policies import TokenTrail, templates
from harness_gym.policies.call_formats import HERMES
from harness_gym.policies.chat_template import ChatTemplate
from harness_gym.schedule.schedule import Row, Schedule
from harness_gym.training.recipe import EnvChoice, Recipe
from harness_gym.training.server_parity import differences_from_a_server
from harness_space import UsageError, harness_set

# What these families fall back on, if their data is not downloaded.
_STAND_INS = {"clawgym": "starter", "alfworld": "generated"}


@dataclass(frozen=True)
class TrainingPlan:
    recipe: Recipe
    rows: list[Row]
    validation_rows: list[Row]
    tokenizer: Any
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, recipe: Recipe, template_kwargs: Mapping[str, Any] | None = None) -> "TrainingPlan":
        """Refuses a model that could not see its tools, or whose calls could not be read."""
        with closing(recipe.env.make()) as env:
            _refuse_stand_in_tasks(env)
            rows = list(Schedule(env, recipe.steps, recipe.tasks_per_step, recipe.seed))
            needs_tools = sends_tools(env)
        validation_rows = []
        if recipe.validation and recipe.validation_env:
            with closing(recipe.validation_env.make()) as env:
                _refuse_stand_in_tasks(env)
                tasks = len(cast(HarnessEnv, env.unwrapped).task_ids)
                width = min(recipe.validation.episodes, tasks)
                validation_rows = list(Schedule(env, 1, width, recipe.seed))
                needs_tools |= sends_tools(env)
        plan = cls(recipe, rows, validation_rows, load_tokenizer(recipe), template_kwargs or {})
        if needs_tools:
            plan._trail().check_tools()
        return plan

    def notes_on_template(self) -> list[str]:
        """How calls will be read, and where a server would show the model another prompt."""
        template = ChatTemplate(self.tokenizer, None, self.template_kwargs, self.recipe.call_format)
        notes = []
        with closing(self.recipe.env.make()) as env:
            if sends_tools(env):
                notes.append(f"Calls are read as {(template.call_format or HERMES).name}.")
            env.reset(options=self.rows[0])
            core = cast(HarnessEnv, env.unwrapped)
            harnesses, tools = list(core.harnesses), tuple(core.episode.world.briefing.tools)
        differences = differences_from_a_server(
            harnesses, tools, self.tokenizer, template, self._trail
        )
        return notes + (list(differences) or ["A server would show the model the same prompts."])

    def _trail(self) -> TokenTrail:
        return TokenTrail(
            self.tokenizer,
            template_kwargs=self.template_kwargs,
            call_format=self.recipe.call_format,
        )

    def longest_prompt(self) -> tuple[int, Row]:
        """The most tokens that any scheduled episode starts with, and that episode's row."""
        sizes = self._prompt_sizes(self.recipe.env, self.rows)
        if self.recipe.validation_env:
            sizes += self._prompt_sizes(self.recipe.validation_env, self.validation_rows)
        return max(sizes, key=lambda entry: entry[0])

    def _prompt_sizes(self, choice: EnvChoice, rows: list[Row]) -> list[tuple[int, Row]]:
        trail = self._trail()
        with closing(choice.make()) as env:
            is_drawn = getattr(cast(HarnessEnv, env.unwrapped).space, "has_draws", False)
            distinct = {(r["task"], r["harness"], is_drawn and r["seed"]): r for r in rows}
            return [
                (len(trail.prompt_ids(env.reset(options=row)[0])), row) for row in distinct.values()
            ]


def drop_impossible_validation(recipe: Recipe) -> None:
    """Validation is on unless it is turned off, but a small space may hold nothing out."""
    if not (recipe.validation and recipe.validation_env) or recipe.validation.env is not None:
        return
    with closing(recipe.env.make()) as env:
        space = cast(HarnessEnv, env.unwrapped).space
    try:
        harness_set("heldout", space)
    except UsageError as error:
        warnings.warn(f"this run is not validated: {error}", stacklevel=2)
        recipe.validation = None


def _refuse_stand_in_tasks(env: Any) -> None:
    family = env.unwrapped.family.unwrapped
    for data, source in _STAND_INS.items():
        is_stand_in = f".{data}." in type(family).__module__ and family.source == source
        if is_stand_in and env.spec.kwargs.get("tasks") is None:
            raise UsageError(
                f"the {data} tasks are not downloaded: run `harness-gym data get {data}`. To train "
                f"on our generated ones instead, name them with --tasks {source}."
            )


def most_positions(config: Any) -> int | None:
    """YaRN stretches a model beyond the figure in its file."""
    config = config.get_text_config()
    most = getattr(config, "max_position_embeddings", None)
    rope = getattr(config, "rope_parameters", None) or {}
    if most and rope.get("rope_type") == "yarn":
        original = rope.get("original_max_position_embeddings") or most
        return int(max(most, original * (rope.get("factor") or 1)))
    return most


def check_window(recipe: Recipe) -> None:
    """vLLM would refuse it only once the GPUs are booked, and other samplers would write noise."""
    from transformers import AutoConfig

    try:
        most = most_positions(AutoConfig.from_pretrained(recipe.model, trust_remote_code=False))
    except (OSError, ValueError):
        # The trainer may know how to load it, and otherwise says why not.
        return
    if most and recipe.tokens.window > most:
        prompt = min(recipe.tokens.prompt, most // 2)
        raise UsageError(
            f"tokens.prompt and tokens.response add up to {recipe.tokens.window:,}, and "
            f"{recipe.model} has {most:,} positions; try tokens.prompt={prompt} "
            f"tokens.response={most - prompt}"
        )


def sends_tools(env: Any) -> bool:
    """Under a protocol in text the tools are in the prompt, so any chat template will do."""
    return any(each.settings.protocol.form == "native" for each in env.unwrapped.harnesses)


def load_tokenizer(recipe: Recipe) -> Any:
    return templates.load_tokenizer(recipe.model, recipe.chat_template)
