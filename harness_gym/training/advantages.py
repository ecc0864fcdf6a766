"""GRPO and PPO targets that count a rollout once, however many segments it has."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import mean, stdev

from harness_gym.rollouts import EpisodeRecord
from harness_space import UsageError

PerToken = list[list[float]]


def grpo_advantages(
    records: Sequence[EpisodeRecord], *, scale: bool = True, epsilon: float = 1e-6
) -> list[float | None]:
    """One advantage for each of a batch's episodes, to be used for all of its samples.

    A group is the episodes that share a task, harness and seed. An unscored episode gets None and
    is no part of its group. A group with one scored episode has no baseline, so that one gets 0.
    `scale` divides by the group's sample standard deviation plus `epsilon`.
    """
    groups: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for index, record in enumerate(records):
        if record.reward is not None:
            groups[record.source, record.task, record.harness, record.seed][index] = record.reward
    advantages: list[float | None] = [None] * len(records)
    for group in groups.values():
        rewards = list(group.values())
        baseline = mean(rewards)
        spread = stdev(rewards) if len(rewards) > 1 else 0.0
        for index, reward in group.items():
            advantages[index] = (reward - baseline) / (spread + epsilon if scale and spread else 1)
    return advantages


def ppo_targets(
    loss_masks: Sequence[Sequence[int]],
    values: Sequence[Sequence[float]],
    reward: float,
    *,
    gamma: float = 1.0,
    lam: float = 1.0,
) -> tuple[PerToken, PerToken]:
    """GAE advantages and returns for one episode, given a mask and values for each segment.

    Time runs over the policy's tokens alone, straight through every compaction, and the reward
    comes after the last of them. Both results are 0 where the mask is.
    """
    lengths, given = [len(mask) for mask in loss_masks], [len(row) for row in values]
    if lengths != given:
        raise UsageError(f"the segments have {lengths} response tokens, but {given} values")
    advantages = [[0.0] * length for length in lengths]
    returns = [[0.0] * length for length in lengths]
    ahead, advantage = reward, 0.0
    for segment in reversed(range(len(lengths))):
        for token in reversed(range(lengths[segment])):
            if loss_masks[segment][token]:
                value = float(values[segment][token])
                advantage = ahead - value + gamma * lam * advantage
                advantages[segment][token] = advantage
                returns[segment][token] = advantage + value
                ahead = gamma * value
    return advantages, returns
