"""`harness-gym report`: the report for episodes that have already been played."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness_gym.cli import models, options

if TYPE_CHECKING:
    from harness_gym.rollouts import Policy

JudgeModel = Annotated[
    str | None, typer.Option("--judge-model", help="A model that grades six behaviours.")
]
JudgeBaseUrl = Annotated[str | None, typer.Option("--judge-base-url", help="The judge's server.")]
JudgeApiKeyEnv = Annotated[
    str | None, typer.Option("--judge-api-key-env", help="The variable that holds the judge's key.")
]
StoredSpace = Annotated[
    str | None, typer.Option("--space", help="The space's YAML file, if it has moved.")
]


def register(app: typer.Typer) -> None:
    app.command("report")(write_report)


def build_judge(model: str | None, base_url: str | None, key_env: str | None) -> "Policy | None":
    from harness_space import UsageError

    if model is None:
        if base_url or key_env:
            raise UsageError("--judge-base-url and --judge-api-key-env need a --judge-model")
        return None
    return models.build_second_policy("judge", model, base_url, key_env)


def write_report(
    run: Annotated[Path, typer.Argument(help="An evaluation's folder, or a file of episodes.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", help="A folder. Default: the evaluation's, or <file>-report."),
    ] = None,
    space: StoredSpace = None,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeBaseUrl = None,
    judge_api_key_env: JudgeApiKeyEnv = None,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    as_json: options.AsJson = False,
) -> None:
    """Write the report for recorded episodes, finished or not."""
    from harness_gym.evaluation.folder import StoredRun
    from harness_gym.evaluation.terminal import summary_text

    stored = StoredRun.at(run)
    if judge := build_judge(judge_model, judge_base_url, judge_api_key_env):
        stored = stored.judged_by(judge, concurrency=concurrency, progress=True)
    report = stored.report(space)
    # A loose file may lie beside someone's own summary.json.
    folder = out or (run if run.is_dir() else run.with_name(f"{run.stem}-report"))
    report.write(folder)
    print(json.dumps(report.summary, indent=2) if as_json else summary_text(report.summary, folder))
