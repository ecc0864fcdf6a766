"""`harness-gym levers`: compile, collect, train, evaluate and replay controllers of the levers."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.commands import tune
from harness_gym.cli.env_flags import FamilyFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.options import AsJson
from harness_gym.cli.run_flags import RunFlags
from harness_gym.controllers import load_controller
from harness_gym.controllers.levers import detect_drift, read_log, score_on_log
from harness_gym.controllers.levers.static import Compilation
from harness_gym.controllers.tuning.tune import Confirmation, Search, TuningStudy
from harness_space import UsageError

command = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@command.command("compile")
@with_flag_groups
def compile_baseline(
    out: Annotated[Path, typer.Option(help="The controller's file.")],
    options: Annotated[dict[str, Any], Compilation],
    flags: RunFlags,
    family: FamilyFlags,
) -> None:
    """Compile the static baseline with DSPy's BootstrapFewShot."""
    if out.is_dir():
        raise UsageError(f"{out} is a folder; name a file, such as {out / 'static.json'}")
    result = flags.execute(Compilation, family.arguments(), **options)
    result.baseline.save(out)
    flags.show(result, None)


@command.command()
@with_flag_groups
def collect(
    options: Annotated[dict[str, Any], TuningStudy],
    flags: RunFlags,
    family: FamilyFlags,
    episodes: Annotated[int, typer.Option(min=1, help="How many to play.")] = 300,
    weights: tune.Weights = None,
) -> None:
    """Log episodes under random levers, on which any controller can be replayed."""
    options |= {"budget": episodes, "confirm_pairs": 0, "optimiser": "random"}
    tune.run_tuning(Search, options, flags, family, weights)


command.command("train")(with_flag_groups(tune.command))


@command.command("eval")
@with_flag_groups
def evaluate(
    controller: Annotated[Path, typer.Argument(help="A controller's file, or a run's folder.")],
    options: Annotated[dict[str, Any], Confirmation],
    flags: RunFlags,
    family: FamilyFlags,
) -> None:
    """Compare a controller with its starting point on held-out tasks."""
    options["controller"] = load_controller(controller, "levers")
    tune.run_tuning(Confirmation, options, flags, family)


@command.command()
def replay(
    log: Annotated[Path, typer.Argument(help="A trajectory log, or a run's folder.")],
    controller: Annotated[Path | None, typer.Option(help="Score this one on the log.")] = None,
    recent: Annotated[
        int | None, typer.Option(min=2, help="Episodes that may have drifted. Default: a quarter.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Look for drift in a log, or score a controller on it. No model is called."""
    rows, scored = read_log(log), controller and load_controller(controller, "levers")
    found = score_on_log(scored, rows) if scored else detect_drift(rows, recent)
    print(json.dumps(asdict(found), indent=2) if as_json else found)
