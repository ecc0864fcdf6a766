"""Consolidates recorded episodes into a bank's file, each of them once."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from harness_gym.envs.bpe import SkillBank, read_bank, save_bank
from harness_gym.rollouts import EpisodeRecord, Policy
from harness_gym.skills.consolidation import consolidated, episodes_of
from harness_gym.storage.locks import locked


def update_bank(
    path: str | os.PathLike[str], records: Iterable[EpisodeRecord], model: Policy | None = None
) -> int:
    """Consolidates episodes into a skill bank's file.

    The file changes in one step, and names the episodes that it has counted. So after a crash, or
    when more have been recorded, run the same update again.

    Args:
        path: The bank's file, which is made if there is none.
        records: The episodes. Those that the bank has counted are passed over.
        model: As in `consolidate`.

    Returns:
        How many episodes were new to the bank.
    """
    target = Path(path).expanduser().resolve()
    with locked(target):
        bank = read_bank(target) if target.exists() else SkillBank()
        seen, new = set(bank.ledger.seen), {}
        copies: Counter[str] = Counter()
        for record in records:
            for episode in episodes_of([record]):
                # The collector gives each episode a name. Without one, equal episodes are numbered.
                pins = [record.job, record.harness, record.seed, episode.model_dump()]
                digest = blake2b(
                    json.dumps(pins, sort_keys=True).encode(), digest_size=8
                ).hexdigest()
                name = f"{digest}-{0 if record.job else copies[digest]}"
                copies[digest] += 1
                if name not in seen:
                    new[name] = episode
        if new or (model and bank.ledger.pending):
            bank = consolidated(bank, new.values(), model)
            bank.ledger.seen += sorted(new)
            save_bank(bank, target)
    return len(new)
