"""Audits the ClawGym corpus, and writes the list of tasks that are left out by default.

Run it under Python 3.11, where one more task pays for nothing, with CLAWGYM_DATA set. Each split's
audit is kept in the folder that you name, and is not repeated.
"""

import csv
import json
import re
import sys
from pathlib import Path

from harness_gym.audit import audit
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.unsound import REASONS, task_digest

LIST = Path(__file__).parents[1] / "envs/clawgym/unsound.csv"
STARTS_PROGRAMS = re.compile(rb"\bsubprocess\.\w+\(|\bos\.(?:system|popen)\([^\"']")
# Where reading the prompt overrules the audit's rules of wording. These labels are model-labelled.
MISSED = {
    ("eval", "network"): "0034 0057 0065 0190",
    ("train", "network"): (
        "0091 0110 0223 0265 0296 0313 0362 0373 0393 0400 0434 0484 0531 0657 0659 0663 0719 0720 "
        "0728 0733 0734 0913 1051 1151 1220 1433 1470 1876 1877"
    ),
}
FALSE_ALARMS = {
    ("eval", "inputs"): "0012",
    ("train", "inputs"): "0856 0978 1488 1722 1869",
    ("train", "network"): "0581 0808 0912",
}


def labelled(labels: dict[tuple[str, str], str], split: str) -> set[tuple[str, str]]:
    return {
        (f"task_{number}", fault)
        for (its_split, fault), numbers in labels.items()
        for number in numbers.split()
        if its_split == split
    }


def rows(split: str, kept: Path) -> list[list[str]]:
    if not kept.exists():
        result = audit(f"clawgym:{split}", checks=REASONS.keys() - {"runs-programs"})
        kept.write_text(json.dumps(result.to_dict()))
    found = {(each["task"], each["check"]) for each in json.loads(kept.read_text())["findings"]}
    found = (found | labelled(MISSED, split)) - labelled(FALSE_ALARMS, split)
    source, listed = open_source(f"clawgym:{split}"), []
    for task_id in source.ids:
        task = source.load(task_id)
        if any(STARTS_PROGRAMS.search(file.content or b"") for file in task.reward):
            found.add((task_id, "runs-programs"))
        if faults := [fault for fault in REASONS if (task_id, fault) in found]:
            listed.append([split, task_id, task_digest(task), " ".join(faults)])
    return listed


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    table = [row for name in ("train", "eval") for row in rows(name, folder / f"audit-{name}.json")]
    with LIST.open("w", newline="") as output:
        csv.writer(output, lineterminator="\n").writerows(
            [["split", "task", "digest", "faults"], *table]
        )
