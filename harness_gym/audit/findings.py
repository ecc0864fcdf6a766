"""What an audit looks for, and what it found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness_gym.storage import formats
from harness_space.text import clip

CHECKS = {
    "broken": "cannot be loaded",
    "unsupported": "need what harness-gym does not support",
    "oracle": "do not give their own solution full marks",
    "network": "need a network that they lack",
    "nothing": "pay for doing nothing",
    "empty": "pay more for empty files than for nothing",
    "forged": "pay for a forgery",
    "crash": "have a checker that fails",
    "varies": "score the same workspace differently",
    "imports": "have a checker that imports a missing module",
    "inputs": "seem to name an input that is missing",
    "clock": "have a checker that reads the date or time",
    "runs-work": "have a checker that can load the policy's code",
}
"""Each check's name, and what the tasks that fail it do."""
# The other checks point at a risk, and do not show a reward to be wrong.
_UNSOUND = CHECKS.keys() - {"empty", "crash", "inputs", "clock", "runs-work"}


@dataclass(frozen=True)
class Finding:
    """`score` is the reward in question, for the checks that have one."""

    task: str
    check: str
    detail: str
    score: float | None = None


@dataclass(frozen=True)
class Audit:
    """`judged` counts the tasks whose rubric was left out, since an audit calls no model."""

    source: str
    tasks: int
    judged: int
    checks: Sequence[str]
    findings: Sequence[Finding]
    ids: Sequence[str] = ()

    @property
    def sound(self) -> list[str]:
        """The ids of the tasks in which no check that was run shows a wrong reward."""
        unsound = {each.task for each in self.findings if each.check in _UNSOUND}
        return [task for task in self.ids if task not in unsound]

    def failing(self, check: str) -> list[str]:
        """The ids of the tasks with a finding of this check."""
        return list(dict.fromkeys(each.task for each in self.findings if each.check == check))

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "ids"}
        return formats.AUDIT.stamped({**fields, "sound": self.sound})

    def text(self, shown: int = 5) -> str:
        """A line for each check, and under it the worst `shown` findings."""
        lines = [f"{self.source}: {self.tasks} tasks"]
        for check in self.checks:
            lines.append(f"{check:>11}  {len(self.failing(check)):>4} {CHECKS[check]}")
            found = [each for each in self.findings if each.check == check]
            for each in sorted(found, key=lambda finding: -(finding.score or 0))[:shown]:
                lines.append(" " * 20 + _one_line(f"{each.task}: {each.detail}"))
            if len(found) > shown > 0:
                lines.append(" " * 20 + f"and {len(found) - shown} more")
        if self.ids:
            unproven = "" if "oracle" in self.checks else " No solution was run."
            lines.append(f"{len(self.sound)} of {self.tasks} tasks are sound.{unproven}")
        if self.judged:
            lines.append(f"{self.judged} tasks also need a judge, whose part was not audited.")
        return "\n".join(lines)


def _one_line(text: str) -> str:
    """A task's text must not reach the terminal as control codes."""
    return " ".join("".join(c if c.isprintable() else " " for c in clip(text, 300)).split())
