"""`harness-gym report`: the report for episodes that have already been played."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.model_flags import JudgeFlags
from harness_gym.cli.run_flags import show
from harness_gym.evaluation.ablation.result import AblationResult
from harness_gym.evaluation.evaluate import judged_by, with_verdicts
from harness_gym.evaluation.ladder import LadderResult
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.report import Result
from harness_gym.report.causes import causes_in_words
from harness_gym.report.curves import training_report, training_run_at
from harness_gym.runs.folder import StoredRun, check_holds_no_episodes, check_page_may_go, kind_of
from harness_gym.runs.gate import Gate
from harness_space import UsageError

StoredSpace = Annotated[
    str | None, typer.Option("--space", help="The space's YAML file, if it has moved.")
]


def command(
    run: Annotated[
        Path,
        typer.Argument(help="The folder of a run of any kind, or a file of episodes."),
    ],
    judge_flags: JudgeFlags,
    gate: Gate,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="A folder. Default: the evaluation's, or <file>-report."),
    ] = None,
    space: StoredSpace = None,
    concurrency: options.Concurrency = options.DEFAULT_CONCURRENCY,
    as_json: options.AsJson = False,
) -> None:
    if training := training_run_at(run):
        if judge_flags.build() or gate.is_set:
            raise UsageError("a judge or a gate needs an evaluation, and this is a training run")
        report, curves = training_report(training, space)
        folder = out or training / "report"
        if out:
            check_holds_no_episodes(out)
            check_page_may_go(out, "training", report.sections)
        page = report.rewrite(folder)
        lines = [*causes_in_words(report.summary["causes"]), *report.notes, f"Report: {page}"]
        print(json.dumps(asdict(curves), indent=2) if as_json else "\n".join(lines))
        return
    if kind_of(run) == "ladder":
        if judge_flags.build():
            raise UsageError(f"a judge needs episodes; name {run / 'heldout'} or {run / 'unseen'}")
        show(LadderResult.rebuilt(run, out or run), out or run, as_json, gate)
        return
    stored = StoredRun.at(run)
    if judge := judge_flags.build():
        stored = judged_by(judge, stored, concurrency, progress=True)
    # A loose file may lie beside someone's own summary.json.
    folder = out or (run if run.is_dir() else run.with_name(f"{run.stem}-report"))
    result: Result | None = EvaluationResult.of(
        stored.rebuild(folder, space, with_verdicts(stored))
    )
    if stored.manifest.kind == "ablation":
        # Its pooled score would mean nothing.
        result = AblationResult.read(stored.episodes.parent)
    if result is None:
        raise UsageError(f"the ablation in {stored.episodes.parent} is unfinished; run it again")
    show(result, folder, as_json, gate)
