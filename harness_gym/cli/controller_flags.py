"""The flags that the commands for controllers share."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from harness_gym.cli import options
from harness_gym.cli.model_flags import ModelFlags

LEVERS_ENV = "HarnessLevers-CRM-v0"

Weights = Annotated[
    str | None, typer.Option("--weights", help='The reward\'s weights, as {"tokens": 0.1}.')
]


@dataclass(frozen=True)
class TuningFlags:
    out: options.RunFolder
    env: options.Env = LEVERS_ENV
    limit: Annotated[
        int | None,
        typer.Option("--limit", min=1, help="Sample this many tasks on each side of the split."),
    ] = None
    seed: options.Seed = 0
    concurrency: options.Concurrency = 4
    scripted: options.Scripted = False
    as_json: options.AsJson = False

    def arguments(self, model: ModelFlags) -> dict[str, Any]:
        """For `tune` and `confirm`. A queue for a local model would count as its latency."""
        return {
            "out": self.out,
            "limit": self.limit,
            "seed": self.seed,
            "concurrency": 1 if model.local else self.concurrency,
            "scripted": self.scripted,
            "progress": True,
        }


def read_weights(text: str | None) -> dict[str, Any] | None:
    return None if text is None else options.json_object("--weights", text)


def check_fit(env: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Refuses a chat env's flags for a levers env, and the reverse."""
    from harness_space import UsageError

    for name in ("space", "max_turns") if "HarnessLevers-" in env else ("weights",):
        if name in arguments:
            raise UsageError(f"--{name.replace('_', '-')} does not go with {env}")
    return arguments
