"""Every format that we store, with its version."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Format:
    name: str
    version: int = 1

    def stamped(self, data: dict[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, **data}

    def check(self, data: Any, what: str = "") -> None:
        """Raises `ValueError` unless `data` is an object with this format's name and version."""
        if not isinstance(data, dict) or data.get("format") != self.name:
            raise ValueError(f"it is not {what}" if what else f"its format is not {self.name}")
        self.check_version(data.get("version"))

    def check_version(self, found: object) -> None:
        if type(found) is not int:
            raise ValueError("its version should be a whole number")
        if found != self.version:
            raise ValueError(f"its format is version {found}; upgrade harness-gym")


ABLATION = Format("harness-gym/ablation")
AUDIT = Format("harness-gym/audit")
COMPARISON = Format("harness-gym/comparison")
COMPARISONS = Format("harness-gym/comparisons")
CONTROLLER = Format("harness-gym/controller")
CURVES = Format("harness-gym/curves")
EPISODE = Format("harness-gym/episode")
EPISODE_SHARING_TOOLS = Format(EPISODE.name, 2)
EVALUATION = Format("harness-gym/evaluation")
EVOLUTION = Format("harness-gym/evolve")
EXPERIMENT = Format("harness-gym/experiment")
EXPERIMENT_RUN = Format("harness-gym/experiment-run")
JUDGEMENT = Format("harness-gym/judgement")
LADDER = Format("harness-gym/ladder")
SECTIONS = Format("harness-gym/sections")
SFT_ROW = Format("harness-gym/sft")
SUMMARY = Format("harness-gym/summary")
TASK_LIST = Format("harness-gym/task-list")
TRAINING = Format("harness-gym/training")
TUNING = Format("harness-gym/tuning")
# These three store their version alone.
LEVERS_LOG = Format("a trajectory log")
MDP_TRACE = Format("an MDP trace")
SKILL_BANK = Format("a skill bank")
