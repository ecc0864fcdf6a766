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
    """GRPO's advantages: each episode's reward, less the mean of its group's.

    A group is the episodes that share a task, harness and seed. One with a single scored episode
    has no baseline, so that episode gets 0.

    Args:
        records: A batch's episodes.
        scale: Whether to divide by the group's sample standard deviation.
        epsilon: Is added to that divisor.

    Returns:
        An advantage for each episode, to be used for all of its samples. An unscored episode gets
        None, and is no part of its group.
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
    """PPO's advantages and returns for one episode, by generalized advantage estimation.

    Time runs over the policy's tokens alone, straight through every compaction.

    Args:
        loss_masks: For each segment, 1 at each token that the policy sampled and 0 elsewhere.
        values: For each segment, the critic's value at each token.
        reward: The episode's reward, which comes after the policy's last token.
        gamma: The discount.
        lam: GAE's lambda.

    Returns:
        The advantages and the returns, each shaped like `values`, and 0 where the mask is.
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
