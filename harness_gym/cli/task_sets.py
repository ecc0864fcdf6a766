"""The flags for task sets that need a judge or the live web."""

from typing import Annotated, Any

import typer

from harness_gym.cli import models

TaskJudgeModel = Annotated[
    str | None,
    typer.Option("--task-judge-model", help="Scores PinchBench's and JobBench's rubrics."),
]
TaskJudgeBaseUrl = Annotated[
    str | None, typer.Option("--task-judge-base-url", help="Its server. Default: --base-url.")
]
TaskJudgeApiKeyEnv = Annotated[
    str | None, typer.Option("--task-judge-api-key-env", help="The variable that holds its key.")
]
LiveHosts = Annotated[
    str | None,
    typer.Option("--live-hosts", help="Hosts that the policy may fetch from, joined by commas."),
]
SearchUrl = Annotated[
    str | None, typer.Option("--search-url", help="A live search's address, holding {query}.")
]


def task_judge_kwargs(
    model: str | None,
    base_url: str | None,
    api_key_env: str | None,
    *,
    policy_base_url: str | None,
    policy_api_key_env: str | None,
) -> dict[str, Any]:
    """For `gym.make`. The variable named for the policy's key goes only to the policy's server."""
    from harness_space import UsageError

    if model is None:
        if base_url or api_key_env:
            raise UsageError("the other --task-judge flags need --task-judge-model")
        return {}
    if base_url is None:
        base_url, api_key_env = policy_base_url, api_key_env or policy_api_key_env
    return {
        "task_judge": models.build_policy(model, base_url, api_key_env=api_key_env, tools=False)
    }
