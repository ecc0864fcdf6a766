"""What one run has finished, kept in its folder so that any machine can go on or sum up."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from harness_gym.experiment.definition import ArmRun, Test
from harness_gym.report.curves import CURVES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.settings import described, differences
from harness_gym.storage import formats
from harness_gym.storage.json_files import read_stamped, validated, write_json
from harness_gym.training.resume import recipe_identity, settings_that_matter

STATE = "run.json"
_TOLD_TO_A_MODEL = {"model", "chat_template", "call_format", "tokens"}


@dataclass(frozen=True)
class ScoredTest:
    """`asked` is the test as it then stood, and `mixed` the changes that some scores predate.

    `left_out` are the harnesses that it did not count as held out, and `idle` says why.
    """

    asked: dict[str, Any]
    score: float
    episodes: int
    unscored: int
    mixed: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    idle: str = ""


@dataclass
class RunState:
    """`model` is where training left its result, from the run's folder."""

    identity: dict[str, Any]
    model: str | None = None
    tests: dict[str, ScoredTest] = field(default_factory=dict)
    fair_arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, run: ArmRun) -> Self:
        """Refuses a folder that holds the results of other settings."""
        path, identity = run.folder / STATE, _identity(run)
        data = read_stamped(path, formats.EXPERIMENT_RUN)
        state = cls(identity) if data is None else validated(data, cls, path)
        if state.has_begun(run):
            RunStore(path, lock=False).refuse_changes(differences(state.identity, identity))
        state.identity = identity
        return state

    def has_begun(self, run: ArmRun) -> bool:
        folder = Path(run.recipe.out)
        has_trained = (folder / CURVES).exists() or any(folder.glob("checkpoint-*"))
        return bool(self.model or self.tests or has_trained)

    def write(self, run: ArmRun) -> None:
        write_json(run.folder / STATE, formats.EXPERIMENT_RUN.stamped(asdict(self)))

    def scored_tests(self, run: ArmRun) -> dict[str, ScoredTest]:
        """Of the tests that the experiment now asks for."""
        return {
            name: self.tests[name]
            for name, test in run.experiment.tests.items()
            if name in self.tests and self.tests[name].asked == asked_of(run, test)
        }

    def is_finished(self, run: ArmRun) -> bool:
        return len(self.scored_tests(run)) == len(run.experiment.tests)


def asked_of(run: ArmRun, test: Test) -> dict[str, Any]:
    return {**described(test.model_dump()), "temperature": run.experiment.evaluation.temperature}


def warm_start_identity(run: ArmRun) -> dict[str, Any] | None:
    if (start := run.experiment.warm_start) is None:
        return None
    shared = run.experiment.shared_recipe().model_dump(include={"model", "chat_template"})
    own = start.model_dump(exclude={"settings"})
    # The size of a batch is no matter of memory alone here, as it is where tokens bound a pass.
    batch = {k: v for k, v in start.settings.items() if k == "per_device_train_batch_size"}
    identity: dict[str, Any] = described(
        {**shared, **own, "settings": settings_that_matter(start.settings) | batch}
    )
    return identity


def _identity(run: ArmRun) -> dict[str, Any]:
    recipe = {**recipe_identity(run.recipe), "steps": run.recipe.steps}
    if not run.is_trained:
        recipe = {key: value for key, value in recipe.items() if key in _TOLD_TO_A_MODEL}
    identity: dict[str, Any] = described({**recipe, "warm_start": warm_start_identity(run)})
    return identity
