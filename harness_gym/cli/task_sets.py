"""The flags for task sets that need the live web."""

from typing import Annotated

import typer

from harness_gym.cli.second_models import TaskJudgeFlags as TaskJudgeFlags

LiveHosts = Annotated[
    str | None,
    typer.Option("--live-hosts", help="Hosts that the policy may fetch from, joined by commas."),
]
SearchUrl = Annotated[
    str | None, typer.Option("--search-url", help="A live search's address, holding {query}.")
]
