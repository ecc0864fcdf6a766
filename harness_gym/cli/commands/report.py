"""`harness-gym report`: the report for episodes that have already been played."""

import json
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.model_flags import JudgeFlags
from harness_gym.cli.run_flags import DRY_RUN_OVER, CostFlags, print_spent, show
from harness_gym.evaluation.ablation.result import AblationResult
from harness_gym.evaluation.judge import Judgements, with_verdicts
from harness_gym.evaluation.ladder_result import LadderResult
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report import Result
from harness_gym.report.curves import CURVES, SAMPLED_EPISODES, TrainingResult, training_report
from harness_gym.runs.folder import StoredRun, check_holds_no_episodes, check_page_may_go, kind_of
from harness_gym.runs.gate import Gate
from harness_space import UsageError


def command(
    run: Annotated[
        Path, typer.Argument(help="The folder of a run of any kind, or a file of episodes.")
    ],
    judge: JudgeFlags,
    cost: CostFlags,
    gate: Gate,
    out: Annotated[
        Path | None, typer.Option(help="A folder. Default: the run's, or <file>-report.")
    ] = None,
    space: options.StoredSpace = None,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
    as_json: options.AsJson = False,
    markdown: options.Markdown = False,
) -> None:
    if not judge.is_given and (judge.build() or cost != CostFlags()):
        raise UsageError("--dry-run, --prices and --token-cap go with --judge-model")
    kind = kind_of(run)
    if run.name == SAMPLED_EPISODES and run.with_name(CURVES).is_file():
        run, kind = run.parent, "training"
    result: Result
    match kind:
        case "training":
            if judge.is_given or gate.is_set:
                raise UsageError(
                    "a judge or a gate needs an evaluation, and this is a training run"
                )
            folder = out or run / "report"
            result = _training(run, folder, space)
        case "ladder":
            if judge.is_given:
                raise UsageError(
                    f"a judge needs episodes; name {run / 'heldout'} or {run / 'unseen'}"
                )
            result = LadderResult.rebuilt(run, folder := out or run)
        case _:
            stored = _judged(StoredRun.at(run), judge, cost, concurrency, as_json)
            # A loose file may lie beside someone's own summary.json.
            folder = out or (run if run.is_dir() else run.with_name(f"{run.stem}-report"))
            result = _from_episodes(stored, folder, space)
    show(result, folder, as_json, gate, markdown)


def _training(run: Path, folder: Path, space: str | None) -> Result:
    report, curves = training_report(run, space)
    if folder != run / "report":
        check_holds_no_episodes(folder)
        check_page_may_go(folder, "training", report.sections)
    report.rewrite(folder)
    return TrainingResult(curves=curves, notes=report.notes, causes=report.summary["causes"])


def _from_episodes(run: StoredRun, folder: Path, space: str | None) -> Result:
    report = run.rebuild(folder, space, with_verdicts(run))
    if run.manifest.kind != "ablation":
        return EvaluationResult.of(report, run.manifest.jobs)
    # An ablation's pooled score would mean nothing.
    if (result := AblationResult.read(run.episodes.parent)) is None:
        raise UsageError(f"the ablation in {run.episodes.parent} is unfinished; run it again")
    return result


def _judged(
    run: StoredRun, flags: JudgeFlags, cost: CostFlags, concurrency: int, as_json: bool
) -> StoredRun:
    if flags.judge_model is None:
        return run
    judgements, spending = Judgements(run, flags.judge_model), cost.spending()
    if cost.dry_run:
        count, usage = judgements.estimate()
        tokens = {"prompt": usage.read, "completion": usage.written}
        dollars = spending.prices and usage.cost(spending.prices)
        words = f"Transcripts to judge: {count:,}. Estimate: {usage.in_words(spending.prices)}."
        data = json.dumps({"to_judge": count, "tokens": tokens, "cost": dollars}, indent=2)
        print(data if as_json else f"{words}\n{DRY_RUN_OVER}")
        raise typer.Exit
    if judge := flags.build():
        run = judgements.fill_in(judge, concurrency, True, spending)
    print_spent(spending)
    return run
