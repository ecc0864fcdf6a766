"""Consolidates recorded episodes into a bank's file, each of them once."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from harness_gym.envs.bpe import SkillBank, read_bank, save_bank
from harness_gym.rollouts import EpisodeRecord, Policy, Spending
from harness_gym.rollouts.usage import Usage, tokens_by_length, usage_of_reply
from harness_gym.skills.consolidation import CapReached, Episode, consolidated, episodes_of
from harness_gym.storage.locks import locked
from harness_space.dialogue import Observation

_REPLY_TOKENS = 500


def update_bank(
    path: str | os.PathLike[str],
    records: Iterable[EpisodeRecord],
    model: Policy | None = None,
    spending: Spending | None = None,
) -> int:
    """Consolidates episodes into a skill bank's file.

    The file changes in one step, and names the episodes that it has counted. So after a crash, or
    when more have been recorded, run the same update again.

    Args:
        path: The bank's file, which is made if there is none.
        records: The episodes. Those that the bank has counted are passed over.
        model: As in `consolidate`.
        spending: Counts the model's tokens. What its cap leaves unread waits in the bank.

    Returns:
        How many episodes were new to the bank.
    """
    target = Path(path).expanduser().resolve()
    with locked(target):
        bank, new = _bank_and_new(target, records)
        if new or (model and bank.ledger.pending):
            metered = model and _metered(model, spending or Spending())
            bank = consolidated(bank, new.values(), metered)
            bank.ledger.seen += sorted(new)
            save_bank(bank, target)
    return len(new)


def estimate_update(path: Path, records: Iterable[EpisodeRecord]) -> tuple[int, Usage]:
    """How many requests `update_bank` would make of a model, and about how many tokens."""
    sizes = []

    def stand_in(prompt: Observation) -> str:
        sizes.append(tokens_by_length(prompt["messages"]))
        return '{"ops": []}'

    bank, new = _bank_and_new(path.expanduser(), records)
    if new or bank.ledger.pending:
        consolidated(bank, new.values(), stand_in)
    return len(sizes), Usage(sum(sizes), _REPLY_TOKENS * len(sizes), is_estimated=True)


def _metered(model: Policy, spending: Spending) -> Policy:
    def ask(prompt: Observation) -> Any:
        if spending.stops_before(1):
            raise CapReached
        spending.charge(usage_of_reply(prompt, answer := model(prompt)))
        return answer

    return ask


def _bank_and_new(
    path: Path, records: Iterable[EpisodeRecord]
) -> tuple[SkillBank, dict[str, Episode]]:
    bank = read_bank(path) if path.exists() else SkillBank()
    seen, new, copies = set(bank.ledger.seen), {}, Counter[str]()
    for record in records:
        for episode in episodes_of([record]):
            # The collector gives each episode a name. Without one, equal episodes are numbered.
            pins = [record.job, record.harness, record.seed, episode.model_dump()]
            digest = blake2b(json.dumps(pins, sort_keys=True).encode(), digest_size=8).hexdigest()
            name = f"{digest}-{0 if record.job else copies[digest]}"
            copies[digest] += 1
            if name not in seen:
                new[name] = episode
    return bank, new
