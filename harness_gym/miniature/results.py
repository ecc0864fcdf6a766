"""The miniature's runs, and what they say with seeds as the unit of evidence."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from typing import Any

from harness_gym.miniature.experiment import ARMS, Budget, Run, run_arm
from harness_gym.stats import Estimate, clustered_mean, paired_difference
from harness_gym.storage import formats


def play_all(budget: Budget, seeds: int, processes: int) -> Iterator[Run]:
    """Every arm under every seed, as they finish."""
    jobs = [(arm, seed, budget) for seed in range(seeds) for arm in reversed(ARMS)]
    if processes == 1:
        yield from (run_arm(*job) for job in jobs)
        return
    pool = ProcessPoolExecutor(min(processes, len(jobs)), get_context("spawn"))
    try:
        for finished in as_completed([pool.submit(run_arm, *job) for job in jobs]):
            yield finished.result()
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Results:
    budget: Budget
    runs: list[Run]

    def of(self, arm: str) -> list[Run]:
        return sorted((run for run in self.runs if run.arm == arm), key=lambda run: run.seed)

    def held_out(self, arm: str) -> Estimate:
        return clustered_mean(run.held_out for run in self.of(arm))

    def base(self, arm: str) -> Estimate:
        return clustered_mean(run.base for run in self.of(arm))

    def gain(self, arm: str, over: str) -> Estimate:
        """The difference on the held-out harnesses, paired by seed."""
        first, second = ({run.seed: run.held_out for run in self.of(a)} for a in (over, arm))
        return paired_difference(first, second)

    def table(self) -> str:
        """In Markdown."""
        array = ARMS[-1]
        lines = [
            "| Trained under | Held-out harnesses | Base harness | The array's lead, held out |"
        ]
        lines.append("|---|---|---|---|")
        for arm in ARMS:
            lead = "" if arm == array else self.gain(array, over=arm)
            lines.append(f"| {arm} | {self.held_out(arm)} | {self.base(arm)} | {lead} |")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        runs = [asdict(run) for arm in ARMS for run in self.of(arm)]
        return formats.MINIATURE.stamped({"budget": asdict(self.budget), "runs": runs})

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Results":
        formats.MINIATURE.check(data)
        return cls(Budget(**data["budget"]), [Run(**run) for run in data["runs"]])
