"""`harness-gym schedule`: which task meets which harness at each training step."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvArgs, Space, env_arguments
from harness_gym.report.phrases import left_out_in_words
from harness_gym.schedule import Schedule
from harness_gym.schedule.files import save_rows, write_rows
from harness_space import UsageError


def command(
    env: options.Env = options.DEFAULT_ENV,
    tasks: options.Tasks = None,
    only: options.Only = None,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = 300,
    tasks_per_step: Annotated[int, typer.Option(min=1, help="GRPO groups in a step.")] = 16,
    out: Annotated[Path | None, typer.Option(help="The file; by default, standard output.")] = None,
    harnesses: Annotated[
        str | None, typer.Option(help="A set's name, or harness names; by default, the env's.")
    ] = None,
    k: Annotated[int | None, typer.Option("--k", min=1, help="Harnesses for each task.")] = None,
    pairing: Annotated[str, typer.Option(help="nearest, random or repeat.")] = "nearest",
    even_anchors: Annotated[
        bool, typer.Option("--even-anchors", help="Deal anchors evenly, for small task sets.")
    ] = False,
    space: Space = None,
    seed: Annotated[int, typer.Option(min=0, help="Sets the order and the rows' seeds.")] = 0,
    assignment_seed: Annotated[int, typer.Option(min=0, help="Sets each task's harnesses.")] = 0,
    start_step: Annotated[int, typer.Option(min=0, help="Resume at this step.")] = 0,
    worker: Annotated[int, typer.Option(min=0, help="Write only this worker's rows.")] = 0,
    workers: Annotated[int, typer.Option(min=1, help="Workers that share the rows.")] = 1,
    env_args: EnvArgs = None,
) -> None:
    # An id with a module before it is registered only once `gym.make` has imported that.
    if ":" not in env and "harnesses" not in gym.spec(env).kwargs:
        raise UsageError(f"{env} has no harnesses to schedule; use one like {options.DEFAULT_ENV}")
    given: dict[str, Any] = {"tasks": tasks, "only": only, "harnesses": harnesses, "k": k}
    if "-ClawGym-" in env:
        # Some task sets refuse to open without a judge, though listing them asks it nothing.
        given["task_judge"] = str
    arguments = env_arguments(
        env_args,
        space=space,
        pairing=pairing,
        even_anchors=even_anchors,
        assignment_seed=assignment_seed,
        # No episode is run, so this also works on a machine that has no sandbox.
        sandbox="none",
        **given,
    )
    with closing(gym.make(env, **arguments)) as made:
        for note in left_out_in_words(len(made.get_wrapper_attr("left_out"))):
            print(note, file=sys.stderr)
        rows = Schedule(made, steps, tasks_per_step, seed).rows(start_step, worker, workers)
    if out is None or str(out) == "-":
        write_rows(rows, sys.stdout)
    else:
        print(f"Wrote {save_rows(rows, out.expanduser()):,} rows to {out}.", file=sys.stderr)
