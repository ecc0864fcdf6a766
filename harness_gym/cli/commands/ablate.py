"""`harness-gym ablate`: which paragraphs and tools does your own agent need?"""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.run_flags import RunFlags
from harness_gym.evaluation import Ablation
from harness_gym.runs.gate import Gate
from harness_gym.storage.json_files import read_text

_MOST_PROMPT_BYTES = 2**20


def command(
    options: Annotated[dict[str, Any], Ablation],
    flags: RunFlags,
    env_flags: EnvFlags,
    gate: Gate,
    prompt: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="A file with a system prompt. Default: the env's."
        ),
    ] = None,
    harness: Annotated[
        str | None,
        typer.Option(help="Take all but the system prompt from this. Default: the base."),
    ] = None,
) -> None:
    text = read_text(prompt, _MOST_PROMPT_BYTES) if prompt else None
    result = flags.execute(Ablation, env_flags.arguments(harnesses=harness), prompt=text, **options)
    flags.show(result, options["out"], gate)
