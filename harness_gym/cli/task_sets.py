"""The flags for task sets that need a judge or the live web."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class TaskJudgeFlags:
    task_judge_model: TaskJudgeModel = None
    task_judge_base_url: TaskJudgeBaseUrl = None
    task_judge_api_key_env: TaskJudgeApiKeyEnv = None

    def env_arguments(self, policy: models.ModelFlags | None = None) -> dict[str, Any]:
        from harness_space import UsageError

        url, key_env = self.task_judge_base_url, self.task_judge_api_key_env
        if self.task_judge_model is None:
            if url or key_env:
                raise UsageError("the other --task-judge flags need --task-judge-model")
            return {}
        if policy is not None:
            url, key_env = policy.second_server(url, key_env)
        judge = models.ModelFlags(self.task_judge_model, url, key_env)
        return {"task_judge": judge.policy(tools=False)}
