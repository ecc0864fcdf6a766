"""The demo's second half: a policy that remembers names passes the paper's held-out set."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from harness_gym.demo.scripted import NameMemoriser, Reader
from harness_gym.envs.crm import CRM
from harness_gym.envs.crm.book import TOOLS
from harness_gym.evaluation.ladder import evaluate_ladder, memorised_in_words
from harness_gym.rollouts.record_lines import EPISODES

_NAME_MEMORISER = "name memoriser"
_POLICIES = {"reader": Reader, _NAME_MEMORISER: NameMemoriser}


def show_ladders(out: Path, task_count: int, console: Console) -> int:
    """Writes a ladder for each policy under `out`. Returns how many episodes went unscored."""
    family = CRM()
    solutions = {family.task(t).briefing.task: family.solution(t).calls for t in family.task_ids}
    console.print(
        f"\nA third script, the {_NAME_MEMORISER}, is given each solution and knows the three "
        "names that each tool had in training. "
        f"It and the reader work on {task_count} contact-book tasks."
    )
    ladders, folders = {}, {name: out / f"ladder-{name.replace(' ', '-')}" for name in _POLICIES}
    for name, policy in _POLICIES.items():
        for episodes in folders[name].glob(f"*/{EPISODES}"):
            episodes.unlink()
        ladders[name] = evaluate_ladder(
            "HarnessScaled-CRM-v0",
            policy(solutions, TOOLS),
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
    console.print("", table, memorised_in_words(ladders[_NAME_MEMORISER]["memorised"]), sep="\n")
    console.print(f"Report: {folders[_NAME_MEMORISER] / 'report.html'}", soft_wrap=True)
    return sum(rung["unscored"] for rungs in rows for rung in rungs)
