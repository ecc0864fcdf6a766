"""`harness-gym tune`: the best configuration that a budget of episodes can find."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import EnvFlags, FamilyFlags
from harness_gym.cli.options import json_object
from harness_gym.cli.run_flags import RunFlags
from harness_gym.controllers import load_controller
from harness_gym.controllers.tuning.tune import Search, TuningStudy
from harness_space import UsageError

Weights = Annotated[str | None, typer.Option(help='The reward\'s weights, as {"tokens": 0.1}.')]


def command(
    options: Annotated[dict[str, Any], Search],
    flags: RunFlags,
    env_flags: EnvFlags,
    baseline: Annotated[
        Path | None, typer.Option(help="Start warm from what `levers compile` wrote.")
    ] = None,
    weights: Weights = None,
) -> None:
    """Find the best levers or harness for a frozen model, and confirm it on held-out tasks."""
    options["baseline"] = baseline and load_controller(baseline, "levers")
    run_tuning(Search, options, flags, env_flags, weights)


def run_tuning(
    kind: type[TuningStudy],
    options: dict[str, Any],
    flags: RunFlags,
    env_flags: FamilyFlags,
    weights: str | None = None,
) -> None:
    env = options["env"]
    arguments = env_flags.arguments(weights=weights and json_object("--weights", weights))
    for name in ("space", "max_turns") if "HarnessLevers-" in env else ("weights",):
        if name in arguments:
            raise UsageError(f"--{name.replace('_', '-')} does not go with {env}")
    if flags.model.local:
        # A queue for the model would count as its latency.
        options["concurrency"] = 1
    flags.show(flags.execute(kind, arguments, **options), options["out"])
