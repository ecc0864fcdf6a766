"""`harness-gym miniature`: the experiment of Harness Scaling, on a CPU."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option("--out", help="A folder for the results.")] = Path(
        "miniature"
    ),
    seeds: Annotated[int, typer.Option("--seeds", min=2, help="Runs of each arm.")] = 5,
    steps: Annotated[int, typer.Option("--steps", min=1, help="Training steps in a run.")] = 80,
    test_games: Annotated[
        int, typer.Option("--test-games", min=18, help="New games that score a run.")
    ] = 216,
    processes: Annotated[
        int | None,
        typer.Option(
            "--processes", "--workers", min=1, help="Runs at once; one a core by default."
        ),
    ] = None,
) -> None:
    # The matrices are small, so threads inside a run would only take cores from the other runs.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    from rich.console import Console
    from rich.progress import track

    from harness_gym.miniature.experiment import ARMS, Budget
    from harness_gym.miniature.plot import save_plot
    from harness_gym.miniature.results import Results, play_all
    from harness_gym.pool import usable_cpus
    from harness_gym.storage.atomic_write import write_atomically

    out.mkdir(parents=True, exist_ok=True)
    budget = Budget(steps=steps, test_games=test_games)
    runs = play_all(budget, seeds, processes or usable_cpus())
    shown = track(runs, "runs", len(ARMS) * seeds, console=Console(stderr=True), transient=True)
    results = Results(budget, list(shown))
    write_atomically(out / "results.json", json.dumps(results.to_dict()) + "\n")
    save_plot(results, out / "plot.png")
    print(results.table())
    print(f"\nShares of games won by a bilinear policy, with 95% intervals over {seeds} seeds.")
    print(f"The plot is {out / 'plot.png'}, and every run is in {out / 'results.json'}.")
