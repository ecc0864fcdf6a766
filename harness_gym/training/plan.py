"""What a recipe comes to before any trainer starts: its rows and its tokenizer."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any, cast

from harness_gym.envs import HarnessEnv
from harness_gym.policies import TokenTrail
from harness_gym.policies.templates import load_template
from harness_gym.schedule.schedule import Row, Schedule
from harness_gym.training.recipe import EnvChoice, Recipe
from harness_space import UsageError


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    rows: list[Row]
    validation_rows: list[Row]
    tokenizer: Any

    @classmethod
    def of(cls, recipe: Recipe) -> "Plan":
        with closing(recipe.env.make()) as env:
            rows = list(Schedule(env, recipe.steps, recipe.tasks_per_step, recipe.seed))
            needs_tools = sends_tools(env)
        validation_rows = []
        if recipe.validation:
            with closing(recipe.validation.env.make()) as env:
                tasks = len(cast(HarnessEnv, env.unwrapped).task_ids)
                width = min(recipe.validation.episodes, tasks)
                validation_rows = list(Schedule(env, 1, width, recipe.seed))
        return cls(recipe, rows, validation_rows, _tokenizer(recipe, needs_tools))

    def longest_prompt(self) -> tuple[int, Row]:
        """The most tokens that any scheduled episode starts with, and that episode's row."""
        sizes = self._prompt_sizes(self.recipe.env, self.rows)
        if self.recipe.validation:
            sizes += self._prompt_sizes(self.recipe.validation.env, self.validation_rows)
        return max(sizes, key=lambda entry: entry[0])

    def _prompt_sizes(self, choice: EnvChoice, rows: list[Row]) -> list[tuple[int, Row]]:
        distinct = {(row["task"], row["harness"]): row for row in rows}
        trail = TokenTrail(self.tokenizer)
        with closing(choice.make()) as env:
            return [
                (len(trail.prompt_ids(env.reset(options=row)[0])), row) for row in distinct.values()
            ]


def sends_tools(env: Any) -> bool:
    """Under a protocol in text the tools are in the prompt, so any chat template will do."""
    return any(each.settings.protocol.form == "native" for each in env.unwrapped.harnesses)


def _tokenizer(recipe: Recipe, needs_tools: bool) -> Any:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(recipe.model, padding_side="left")
    except (OSError, ValueError) as error:
        raise UsageError(f"the model {recipe.model!r} cannot be loaded: {error}") from None
    if recipe.chat_template:
        tokenizer.chat_template = load_template(recipe.chat_template)
    if needs_tools:
        TokenTrail(tokenizer).check_tools()
    return tokenizer
