"""`harness-gym serve`: an OpenEnv server."""

import os
from typing import Annotated

import typer

from harness_gym import serving
from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvFlags


def command(
    env_flags: EnvFlags,
    env: options.Env = options.DEFAULT_ENV,
    harnesses: Annotated[
        str | None, typer.Option(help="For resets that name no harness; by default, the env's.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in $HARNESS_GYM_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    concurrency: options.Concurrency = 128,
    idle_seconds: Annotated[float, typer.Option(help="Drop a client silent for so long.")] = 1800,
) -> None:
    serving.serve(
        env,
        env_kwargs=env_flags.arguments(harnesses=harnesses),
        host=host,
        port=port,
        token=os.environ.get("HARNESS_GYM_TOKEN") or None,
        concurrency=concurrency,
        idle_seconds=idle_seconds,
        on_ready=lambda url: print(f"Serving {env} at {url}", flush=True),
    )
