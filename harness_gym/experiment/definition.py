"""An experiment's file, and the runs that it asks for."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator

from harness_gym.envs import HarnessEnv
from harness_gym.training.recipe import EnvChoice, Keys, Lora, Recipe, bundled_recipes
from harness_gym.training.settings_files import load_settings, nested
from harness_space import UsageError, harness_set
from harness_space.errors import suggestion
from harness_space.space import merged

UNTRAINED = "untrained"
WARM_START = "warm-start"

_BUNDLED = Path(__file__).parent / "files"
_MOST_SEEDS = 1000
_SET_BY_THE_EXPERIMENT = ("out", "seed")


class WarmStart(Keys):
    """`settings` are `SFTConfig`'s."""

    env: EnvChoice
    episodes: PositiveInt
    lora: Lora | None = None
    settings: dict[str, Any] = Field(default_factory=dict)


class Test(Keys):
    """All but `env` are `evaluate`'s arguments."""

    env: EnvChoice
    harnesses: str | list[str] | None = None
    runs: PositiveInt | None = None
    budget: PositiveInt | None = None
    limit: PositiveInt | None = None


class TestPlan(Keys):
    """`arguments` go to every test's env. `drop` names two tests whose difference is a column."""

    tests: dict[str, Test | None]
    arguments: dict[str, Any] = Field(default_factory=dict)
    drop: list[str] | None = None
    temperature: NonNegativeFloat = 1.0
    concurrency: PositiveInt = 64
    server: str | None = None


class Experiment(Keys):
    """`changes` are laid over the recipe, and an arm's own over those. Null leaves an arm out."""

    format: Literal[1]
    title: str = "Experiment"
    out: str
    recipe: str
    changes: dict[str, Any] = Field(default_factory=dict)
    seeds: PositiveInt
    warm_start: WarmStart | None = None
    arms: dict[str, dict[str, Any] | Literal["untrained"] | None]
    reference: str
    evaluation: TestPlan

    @field_validator("arms", mode="before")
    @classmethod
    def _arms_are_changes(cls, arms: Any) -> Any:
        for name, arm in arms.items() if isinstance(arms, dict) else ():
            if not isinstance(arm, dict) and arm not in (UNTRAINED, None):
                raise ValueError(f"{name!r} must be changes to the recipe, `untrained` or `null`")
        return arms

    @property
    def arm_names(self) -> list[str]:
        return [name for name, arm in self.arms.items() if arm is not None]

    @property
    def tests(self) -> dict[str, Test]:
        def whole(test: Test) -> Test:
            arguments = self.evaluation.arguments | test.env.arguments
            return test.model_copy(update={"env": EnvChoice(id=test.env.id, arguments=arguments)})

        return {name: whole(test) for name, test in self.evaluation.tests.items() if test}

    @property
    def imported_names(self) -> set[str]:
        envs = [each.env for each in (*self.tests.values(), self.warm_start) if each]
        return {env.id for env in envs}.union(*(run.recipe.imported_names for run in self.runs()))

    def shared_recipe(self) -> Recipe:
        return self._recipe({}, 0, "changes")

    def runs(self) -> list["ArmRun"]:
        """Seed by seed, so that an unfinished experiment can already compare its arms."""
        return [self._run(arm, seed) for seed in range(self.seeds) for arm in self.arm_names]

    def runs_among(self, arms: Sequence[str] | None, seeds: Sequence[int] | None) -> list["ArmRun"]:
        """An arm may go by its folder's name."""
        known = {folder_name(arm) for arm in self.arm_names}
        for arm in arms or ():
            if folder_name(arm) not in known:
                raise UsageError(f"there is no arm {arm!r}. {suggestion(arm, self.arm_names)}")
        if seeds and max(seeds) >= self.seeds:
            raise UsageError(f"the seeds are 0 to {self.seeds - 1}; raise `seeds` for more")
        chosen = set(map(folder_name, arms)) if arms else known
        return [
            run
            for run in self.runs()
            if folder_name(run.arm) in chosen and (not seeds or run.seed in seeds)
        ]

    def _run(self, arm: str, seed: int) -> "ArmRun":
        own = self.arms[arm]
        recipe = self._recipe(own if isinstance(own, dict) else {}, seed, f"arms.{arm}")
        folder = Path(self.out, folder_name(arm), f"seed-{seed}")
        recipe.out, recipe.seed = str(folder / "training"), seed
        return ArmRun(self, arm, seed, folder, recipe, own != UNTRAINED)

    def _recipe(self, own: Mapping[str, Any], seed: int, place: str) -> Recipe:
        changes = _with_seed(merged(self.changes, own), seed)
        try:
            if taken := [key for key in _SET_BY_THE_EXPERIMENT if key in changes]:
                raise UsageError(f"{taken[0]} is each run's own, and cannot be changed")
            return load_settings(Recipe, self.recipe, bundled_recipes(), [changes])
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None

    def check_envs(self) -> None:
        """A mistake in the last arm, or in a test, should not wait for days of training."""
        envs = {f"arms.{run.arm}": run.recipe.env for run in self.runs() if run.is_trained}
        envs |= {f"evaluation.tests.{name}": test.env for name, test in self.tests.items()}
        envs |= {"warm_start": self.warm_start.env} if self.warm_start else {}
        sets = {f"evaluation.tests.{name}": test.harnesses for name, test in self.tests.items()}
        for place, choice in envs.items():
            try:
                with closing(choice.make()) as env:
                    if (harnesses := sets.get(place)) and harnesses != "shifted":
                        harness_set(harnesses, cast(HarnessEnv, env.unwrapped).space)
            except UsageError as error:
                raise UsageError(f"{place}: {error}") from None


@dataclass(frozen=True)
class ArmRun:
    experiment: Experiment
    arm: str
    seed: int
    folder: Path
    recipe: Recipe
    is_trained: bool

    def __str__(self) -> str:
        return f"{self.arm}, seed {self.seed}"

    @property
    def starting_recipe(self) -> Recipe:
        """With the warm start's model in place of the recipe's, if there is one."""
        if self.experiment.warm_start is None:
            return self.recipe
        return self.recipe.model_copy(update={"model": str(Path(self.experiment.out, WARM_START))})


def bundled_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}


def load_experiment(name: str, overrides: Sequence[Mapping[str, Any]] = ()) -> Experiment:
    """A bundled experiment or a file. A recipe's file is looked for beside it first."""
    experiment = load_settings(Experiment, name, bundled_experiments(), overrides, _undotted)
    beside = Path(name).expanduser().parent / experiment.recipe
    if experiment.recipe not in bundled_recipes() and beside.is_file():
        experiment.recipe = str(beside)
    try:
        _check(experiment)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    return experiment


def folder_name(name: str) -> str:
    return re.sub(r"\W+", "-", name.casefold()).strip("-")[:60]


def _check(experiment: Experiment) -> None:
    arms, tests = experiment.arm_names, experiment.tests
    if experiment.seeds > _MOST_SEEDS:
        raise UsageError(f"seeds is how many there are, and can be at most {_MOST_SEEDS:,}")
    if experiment.reference not in arms:
        hint = suggestion(experiment.reference, arms)
        raise UsageError(f"the reference {experiment.reference!r} is no arm. {hint}")
    if not tests:
        raise UsageError("evaluation.tests names no test")
    drop = experiment.evaluation.drop
    if drop is not None and (len(drop) != 2 or not set(drop) <= tests.keys()):
        raise UsageError(f"evaluation.drop must name two of the tests ({', '.join(tests)})")
    for names in (arms, list(tests)):
        folders = ["", WARM_START]
        for name in names:
            if folder_name(name) in folders:
                raise UsageError(f"{name!r} needs a folder of its own; give it another name")
            folders.append(folder_name(name))
    for name, test in tests.items():
        if test.runs and test.budget:
            raise UsageError(f"evaluation.tests.{name}: give runs or a budget, not both")
    model = experiment.shared_recipe().model
    if experiment.warm_start and any(run.recipe.model != model for run in experiment.runs()):
        raise UsageError("with a warm start, every arm must have the same model")
    experiment.runs()


def _undotted(document: dict[str, Any]) -> dict[str, Any]:
    """A change may be written as on the command line: `env.arguments.k: 1`."""

    def expanded(changes: Any) -> Any:
        if not isinstance(changes, dict):
            return changes
        whole: dict[str, Any] = {}
        for key, value in changes.items():
            whole = merged(whole, nested(str(key), value))
        return whole

    document = {**document, "changes": expanded(document.get("changes", {}))}
    if isinstance(document.get("arms"), dict):
        document["arms"] = {str(name): expanded(arm) for name, arm in document["arms"].items()}
    return document


def _with_seed(value: Any, seed: int) -> Any:
    if isinstance(value, dict):
        return {key: _with_seed(inner, seed) for key, inner in value.items()}
    if value == "{seed}":
        return seed
    return value.replace("{seed}", str(seed)) if isinstance(value, str) else value
