"""Runs the demo, and shows where the memoriser breaks."""

from pathlib import Path
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from harness_gym.demo.scripted import Memoriser, NameMemoriser, Reader
from harness_gym.envs.clawgym.starter import StarterTasks
from harness_gym.envs.clawgym.tools import TOOLS
from harness_gym.envs.crm import CRM
from harness_gym.envs.crm.book import TOOLS as CRM_TOOLS
from harness_gym.evaluation import evaluate
from harness_gym.evaluation.ladder import evaluate_ladder
from harness_gym.evaluation.ladder_result import LadderResult
from harness_gym.rollouts.record_lines import EPISODES
from harness_space import load_space

_POLICIES: dict[str, type[Reader | Memoriser]] = {"reader": Reader, "memoriser": Memoriser}
_NAME_MEMORISER = "name memoriser"
_ON_THE_LADDER = {"reader": Reader, _NAME_MEMORISER: NameMemoriser}
_NOTES = {
    "reader": "It is given each solution, finds tools by their descriptions and answers each cue.",
    "memoriser": "It is given each solution, and acts as if it were always under the base harness.",
}


def run_demo(out: Path, task_count: int, sandbox: str, console: Console) -> int:
    """Writes a report for each policy under `out`. Returns how many episodes went unscored."""
    tasks = StarterTasks(f"starter:{task_count}")
    solutions = {tasks.load(task).prompt: tasks.solution(task) for task in tasks.ids}
    console.print(
        f"Two scripted policies (no model) work on {task_count} starter tasks in real sandboxes, "
        "each under the 18 training harnesses.\n"
    )
    summaries = {}
    for name, policy in _POLICIES.items():
        console.print(f"  {name}: {_NOTES[name]}")
        # An evaluation resumes from its episodes, and a demo should run each time.
        (out / name / EPISODES).unlink(missing_ok=True)
        summaries[name] = evaluate(
            "HarnessScaled-ClawGym-v0",
            policy(solutions, TOOLS),
            out=out / name,
            harnesses="train",
            model=f"the scripted {name}",
            scripted=True,
            notes=[_NOTES[name]],
            concurrency=4,
            progress=console.is_terminal,
            tasks=tasks.name,
            sandbox=sandbox,
        )
    console.print("", _by_realization(summaries), _verdict(summaries), sep="\n")
    console.print(f"Report: {out / 'memoriser/report.html'}", soft_wrap=True)
    unscored: int = sum(summary["unscored"] for summary in summaries.values())
    return unscored + _show_ladders(out, 2 * task_count, console)


def _by_realization(summaries: dict[str, Any]) -> Table:
    table = Table("", "realization", title="Mean score, scripted policies", box=box.SIMPLE_HEAD)
    for name in summaries:
        table.add_column(name, justify="right")
    table.add_column("")
    for component in load_space().components:
        for realization in component.realizations:
            scores = [
                each["realizations"][realization.label]["score"] for each in summaries.values()
            ]
            table.add_row(
                realization.label,
                realization.title,
                *("unscored" if score is None else f"{score:.2f}" for score in scores),
                "#" * round(20 * (scores[-1] or 0)),
            )
        table.add_section()
    return table


def _verdict(summaries: dict[str, Any]) -> str:
    base = load_space().base.name
    lines = []
    for name, summary in summaries.items():
        scores = {harness: each["score"] for harness, each in summary["harnesses"].items()}
        if None in scores.values():
            lines.append(f"The {name} has {summary['unscored']} unscored episodes; see its report.")
        else:
            lines.append(
                f"The {name} scores {scores.pop(base):.2f} under the base harness, and "
                f"{fmean(scores.values()):.2f} under the other {len(scores)}."
            )
    return "\n".join(lines)


def _show_ladders(out: Path, task_count: int, console: Console) -> int:
    """A policy that remembers names passes the held-out set. Returns the episodes unscored."""
    family = CRM()
    solutions = {family.task(t).briefing.task: family.solution(t).calls for t in family.task_ids}
    console.print(
        f"\nA third script, the {_NAME_MEMORISER}, is given each solution and knows the three "
        "names that each tool had in training. "
        f"It and the reader work on {task_count} contact-book tasks."
    )
    folders = {name: out / f"ladder-{name.replace(' ', '-')}" for name in _ON_THE_LADDER}
    ladders = {}
    for name, policy in _ON_THE_LADDER.items():
        for episodes in folders[name].glob(f"*/{EPISODES}"):
            episodes.unlink()
        ladders[name] = evaluate_ladder(
            "HarnessScaled-CRM-v0",
            policy(solutions, CRM_TOOLS),
            out=folders[name],
            limit=task_count,
            model=f"the scripted {name}",
            scripted=True,
            concurrency=1,
        )
    table = Table("rung", title="The ladder, scripted policies", box=box.SIMPLE_HEAD)
    for name in ladders:
        table.add_column(name, justify="right")
    rows = list(zip(*(ladder["rungs"] for ladder in ladders.values()), strict=True))
    for rungs in rows:
        scores = (f"{r['score']['estimate']:.2f}" if r["score"] else "unscored" for r in rungs)
        table.add_row(rungs[0]["name"], *scores)
    console.print("", table, LadderResult(**ladders[_NAME_MEMORISER]).in_words(), sep="\n")
    console.print(f"Report: {folders[_NAME_MEMORISER] / 'report.html'}", soft_wrap=True)
    return sum(rung["unscored"] for rungs in rows for rung in rungs)
