"""What a run would cost, found without asking its model."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_gym.report.phrases import left_out_in_words, points
from harness_gym.rollouts import CollectionError, read_records
from harness_gym.rollouts.failure_limit import failure_in_words
from harness_gym.rollouts.jobs import with_ids
from harness_gym.rollouts.usage import (
    Prices,
    Usage,
    tokens_by_length,
    usage_of,
)
from harness_gym.rollouts.worker import RolloutWorker, WorkerSetup
from harness_gym.runs.plan import Plan
from harness_space.dialogue import Observation
from harness_space.hashing import stable_hash

ASSUMED_TURNS = 6
_REPLY_TOKENS = 150
_RESULT_TOKENS = 300
# What a chat template says about calling tools, which no message shows.
_TEMPLATE_TOKENS = 100
_PROMPTS_MEASURED = 8


class StandIn:
    """Takes the model's place, measures an episode's first prompt, and ends it there unscored.

    With `needs_tools`, a request that offers none is a program's aside, such as for a title.
    """

    def __init__(self, needs_tools: bool = False, max_tokens: int | None = None) -> None:
        self.max_tokens = max_tokens
        self.prompt_tokens: list[int] = []
        self._needs_tools = needs_tools

    def __call__(self, observation: Observation) -> str:
        if self._needs_tools and not observation["tools"]:
            return "A task"
        self.prompt_tokens.append(tokens_by_length(observation["messages"], observation["tools"]))
        raise RuntimeError("a dry run asks no model")


@dataclass(frozen=True)
class CostEstimate:
    """`usage` is that of the episodes still `to_play`. `least` is if each took a single turn."""

    plan: Plan
    to_play: int
    usage: Usage
    basis: str
    least: Usage | None = None

    def to_dict(self, prices: Prices | None) -> dict[str, Any]:
        effect = self.plan.smallest_effect
        return {
            "episodes": self.plan.episodes,
            "to_play": self.to_play,
            "tokens": {"prompt": self.usage.read, "completion": self.usage.written},
            "cost": prices and self.usage.cost(prices),
            "basis": self.basis,
            "smallest_effect": effect and effect(),
        }

    def lines(self, prices: Prices | None, token_cap: int | None) -> list[str]:
        plan, done = self.plan, self.plan.episodes - self.to_play
        count = f"Episodes to play: {'up to ' * (plan.at_most is not None)}{self.to_play:,}"
        lines = [count + (f", after {done:,} from before." if done else ".")]
        lines += left_out_in_words(plan.left_out)
        if self.to_play:
            lines.append(f"Estimate: {self.usage.in_words(prices)}. {self.basis}")
        if self.least is not None:
            lines.append(f"If every episode took one turn: {self.least.in_words(prices)}.")
        if token_cap is not None and self.usage.total:
            fits = int(token_cap * self.to_play / self.usage.total)
            if fits < plan.episodes:
                lines.append(f"The cap would stop the run after about {fits:,} episodes.")
        if plan.smallest_effect is not None:
            lines.append(_effect_in_words(plan.smallest_effect()))
        return lines


def estimate_cost(
    plan: Plan, setup: WorkerSetup, records: Path | None, stand_in: StandIn, turns: int | None
) -> CostEstimate:
    """From the run's own episodes if it has some, and else from first prompts and `turns`.

    `stand_in` must be what `setup` has for a model.
    """
    earlier, counts = Usage(), Counter[str]()
    parts = plan.parts or ({records: plan.jobs} if records else {})
    files = [file for file in parts if file.is_file()]
    for file in files:
        wanted = {job_id for job_id, _ in with_ids(parts[file])} if plan.at_most is None else None
        for record in read_records(file):
            if record.score is not None:
                earlier += usage_of(record)
                counts.update(scored=1, kept=wanted is None or record.job in wanted)
    to_play = max(0, plan.episodes - counts["kept"])
    if counts["scored"] and (turns is None or not to_play):
        where = " and ".join(map(str, files))
        basis = f"That is by the mean of the {counts['scored']:,} episodes in {where}."
        return CostEstimate(plan, to_play, earlier.scaled(to_play / counts["scored"]), basis)

    first = _mean_first_prompt(plan, setup, stand_in) + _TEMPLATE_TOKENS
    reply = min(_REPLY_TOKENS, stand_in.max_tokens or _REPLY_TOKENS)
    turns = turns or min(ASSUMED_TURNS, setup.env_kwargs.get("max_turns", ASSUMED_TURNS))
    # Each turn reads the whole conversation again.
    read = turns * first + (reply + _RESULT_TOKENS) * turns * (turns - 1) // 2
    basis = (
        f"A first prompt is about {first:,} tokens, by its length. "
        f"The rest is assumed: {turns} turns, with replies of {reply} tokens and results "
        f"of {_RESULT_TOKENS}."
    )
    usage, least = Usage(read, turns * reply), Usage(first, reply)
    return CostEstimate(plan, to_play, usage.scaled(to_play), basis, least.scaled(to_play))


def _mean_first_prompt(plan: Plan, setup: WorkerSetup, stand_in: StandIn) -> int:
    sample = sorted(plan.jobs, key=lambda job: stable_hash(job.task, job.harness, job.seed))
    worker = RolloutWorker(setup)
    try:
        records = [worker.play(job) for job in sample[:_PROMPTS_MEASURED]]
    finally:
        worker.stop()
    if not stand_in.prompt_tokens:
        raise CollectionError(f"no episode reached the model: {failure_in_words(records[-1])}")
    return round(sum(stand_in.prompt_tokens) / len(stand_in.prompt_tokens))


def _effect_in_words(effect: float | None) -> str:
    if effect is None:
        return (
            "With pass-or-fail scores, so few episodes or tasks could miss even the largest effect."
        )
    return (
        f"Smallest effect that it would find four times in five: {points(effect)} points, if "
        "episodes pass or fail by a coin's toss. Steadier scores show smaller ones."
    )
