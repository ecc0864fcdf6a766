"""`harness-gym report`: the report for episodes that have already been played."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from harness_gym.cli import models, options
from harness_gym.cli.flag_groups import with_flag_groups
from harness_gym.cli.gate_flags import GateFlags
from harness_gym.cli.judge_flags import JudgeFlags

StoredSpace = Annotated[
    str | None, typer.Option("--space", help="The space's YAML file, if it has moved.")
]


def register(app: typer.Typer) -> None:
    app.command("report")(write_report)


@with_flag_groups
def write_report(
    run: Annotated[
        Path,
        typer.Argument(help="The folder of a run of any kind, or a file of episodes."),
    ],
    judge_flags: JudgeFlags,
    gate: GateFlags,
    out: Annotated[
        Path | None,
        typer.Option("--out", help="A folder. Default: the evaluation's, or <file>-report."),
    ] = None,
    space: StoredSpace = None,
    concurrency: models.Concurrency = models.DEFAULT_CONCURRENCY,
    as_json: options.AsJson = False,
) -> None:
    """Write the report for recorded episodes, finished or not."""
    from harness_gym.evaluation.ablation.stored import stored_result
    from harness_gym.evaluation.folder import StoredRun
    from harness_gym.evaluation.gate import Figures
    from harness_gym.evaluation.ladder import ladder_text, rebuilt_ladder
    from harness_gym.report.additions import check_no_section_is_lost
    from harness_gym.report.causes import causes_in_words
    from harness_gym.report.curves import training_report, training_run_at
    from harness_space import UsageError

    if training := training_run_at(run):
        if out and (out / "episodes.jsonl").exists():
            raise UsageError(f"{out} holds an evaluation and its report; write somewhere else")
        if judge_flags.build() or gate != GateFlags():
            raise UsageError("a judge or a gate needs an evaluation, and this is a training run")
        report, curves = training_report(training, space)
        folder = out or training / "report"
        check_no_section_is_lost(folder, report.sections)
        page = report.rewrite(folder)
        lines = [*causes_in_words(report.summary["causes"]), *report.notes, f"Report: {page}"]
        print(json.dumps(asdict(curves), indent=2) if as_json else "\n".join(lines))
        return
    if ladder := rebuilt_ladder(run, out):
        if judge_flags.build():
            raise UsageError(f"a judge needs episodes; name {run / 'heldout'} or {run / 'unseen'}")
        print(json.dumps(ladder, indent=2) if as_json else ladder_text(ladder, out or run))
        gate.enforce(Figures.of_ladder(ladder))
        return
    stored = StoredRun.at(run)
    if judge := judge_flags.build():
        stored = stored.judged_by(judge, concurrency=concurrency, progress=True)
    # A loose file may lie beside someone's own summary.json.
    folder = out or (run if run.is_dir() else run.with_name(f"{run.stem}-report"))
    report = stored.rebuild(folder, space)
    if ablation := stored_result(stored):
        show_ablation(ablation, folder, as_json)
        gate.enforce(Figures.of_ablation(ablation))
    else:
        show_summary(report.summary, folder, as_json, report.notes)
        gate.enforce(Figures.of_evaluation(report.summary))


def show_ablation(result: dict[str, Any], folder: Path, as_json: bool) -> None:
    from harness_gym.evaluation.ablation.wording import terminal_text

    print(json.dumps(result, indent=2) if as_json else terminal_text(result, folder))


def show_summary(
    summary: dict[str, Any], folder: Path, as_json: bool, notes: Sequence[str] = ()
) -> None:
    from harness_gym.evaluation.terminal import summary_text

    print(json.dumps(summary, indent=2) if as_json else summary_text(summary, folder, notes))
