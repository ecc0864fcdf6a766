"""`harness-gym ablate`: which paragraphs and tools does your own agent need?"""

from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import models, options
from harness_gym.cli.commands.report import show_ablation
from harness_gym.cli.envs import EnvFlags
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.gate_flags import GateFlags
from harness_gym.cli.spending_flags import SpendingFlags

Prompt = Annotated[
    Path,
    typer.Option("--prompt", exists=True, dir_okay=False, help="A file with your system prompt."),
]
Budget = Annotated[
    int | None,
    typer.Option("--budget", min=1, help="The most episodes in all. Default: 45 for each part."),
]
Harness = Annotated[
    str | None,
    typer.Option("--harness", help="Take all but the system prompt from this. Default: the base."),
]

_MOST_PROMPT_BYTES = 2**20


def register(app: typer.Typer) -> None:
    app.command("ablate")(run_ablation)


@with_flag_groups
def run_ablation(
    env: options.Env,
    prompt: Prompt,
    model: models.ModelFlags,
    env_flags: EnvFlags,
    spending_flags: SpendingFlags,
    gate: GateFlags,
    out: options.RunFolder,
    budget: Budget = None,
    limit: options.Limit = None,
    harness: Harness = None,
    seed: options.Seed = 0,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    scripted: options.Scripted = False,
    as_json: options.AsJson = False,
) -> None:
    """Find which paragraphs and tools your own agent needs."""
    from harness_gym.evaluation import ablate
    from harness_gym.evaluation.gate import Figures
    from harness_gym.storage.json_input import read_text

    text = read_text(prompt, _MOST_PROMPT_BYTES)
    with spending_flags.metered(as_json) as spending:
        result = ablate(
            env,
            spending.policy(model),
            prompt=text,
            out=out,
            budget=budget,
            limit=limit,
            seed=seed,
            scripted=scripted,
            concurrency=concurrency,
            progress=True,
            spending=spending,
            **env_flags.arguments(harnesses=harness),
        )
    show_ablation(result, out, as_json)
    gate.enforce(Figures.of_ablation(result))
    if result["score"] is None:
        raise typer.Exit(1)
