"""Mends the two cases in which verl's advantages are not an episode's."""

from collections import defaultdict
from typing import Any

import torch
import transfer_queue as tq
from tensordict import TensorDict
from verl.utils.torch_functional import masked_whiten

from harness_gym.training.advantages import ppo_targets


def zero_lone_rollouts(batch: Any) -> None:
    """Where only one of a group was scored, verl takes the reward itself as its advantage."""
    groups = defaultdict(list)
    for (group, _), keys in _episodes(batch).items():
        groups[group].append(keys)
    if lone := [key for group in groups.values() if len(group) == 1 for key in group[0]]:
        masks = _read(lone, batch, "response_mask")
        zeros = [torch.zeros(len(mask)) for mask in masks]
        _write(lone, batch, zeros, zeros)


def run_gae_across_segments(batch: Any, gamma: float, lam: float) -> None:
    """verl ends every segment with the reward, which is right only when nothing is discounted."""
    keys: list[str] = []
    masks: list[Any] = []
    advantages: list[Any] = []
    returns: list[Any] = []
    for episode in _episodes(batch).values():
        own_masks = [mask.tolist() for mask in _read(episode, batch, "response_mask")]
        values = [row.tolist() for row in _read(episode, batch, "values")]
        reward = float(_read(episode[-1:], batch, "rm_scores")[0].sum())
        own_advantages, own_returns = ppo_targets(own_masks, values, reward, gamma=gamma, lam=lam)
        keys += episode
        masks += map(torch.tensor, own_masks)
        advantages += map(torch.tensor, own_advantages)
        returns += map(torch.tensor, own_returns)
    whitened = masked_whiten(torch.cat(advantages), torch.cat(masks))
    _write(keys, batch, list(whitened.split([len(mask) for mask in masks])), returns)


def _episodes(batch: Any) -> dict[tuple[str, str], list[str]]:
    """Each episode's keys in order. A key is `group_rollout_segment`."""
    episodes = defaultdict(list)
    real = [k for k, tag in zip(batch.keys, batch.tags, strict=True) if not tag.get("is_padding")]
    for key in sorted(real, key=lambda key: int(key.rsplit("_", 1)[1])):
        group, rollout, _ = key.rsplit("_", 2)
        episodes[group, rollout].append(key)
    return episodes


def _read(keys: list[str], batch: Any, field: str) -> list[Any]:
    return list(tq.kv_batch_get(keys, batch.partition_id, [field])[field].unbind())


def _write(keys: list[str], batch: Any, advantages: list[Any], returns: list[Any]) -> None:
    fields = {
        name: torch.nested.as_nested_tensor(rows, layout=torch.jagged)
        for name, rows in (("advantages", advantages), ("returns", returns))
    }
    tq.kv_batch_put(keys, batch.partition_id, TensorDict(fields, batch_size=len(keys)))
