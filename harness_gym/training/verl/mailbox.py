"""Carries each episode's record from verl's workers to its driver.

verl's own channel has room only for what is trained on, which an unscored episode is not.
"""

import pickle

import transfer_queue as tq

from harness_gym.rollouts import EpisodeRecord

_PARTITION = "harness_gym"

Outcome = EpisodeRecord | Exception


async def post(key: str, place: tuple[int, int], outcome: Outcome) -> None:
    await tq.async_kv_put(key, _PARTITION, {"outcome": pickle.dumps((place, outcome))})


def take_all() -> list[Outcome]:
    """All that has been posted since the last call, in the order of its places."""
    keys = list((tq.kv_list(_PARTITION) or {}).get(_PARTITION, {}))
    if not keys:
        return []
    posted = [pickle.loads(data) for data in tq.kv_batch_get(keys, _PARTITION)["outcome"]]
    tq.kv_clear(keys, _PARTITION)
    return [outcome for _, outcome in sorted(posted, key=lambda entry: entry[0])]
