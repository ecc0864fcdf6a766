"""Turns a batch's evidence into the next bank, whatever the order in which it arrived."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from harness_gym.envs.bpe.bank import GENERAL, MOST_NOTES, Round, SkillBank
from harness_gym.envs.bpe.evidence import KEY, VERBS, Attempt, Evidence
from harness_gym.rollouts import EpisodeRecord, Policy
from harness_gym.skills.operations import Editor, add_usage
from harness_gym.skills.proposals import propose
from harness_gym.stats import clustered_mean
from harness_gym.storage.json_files import validated
from harness_space import UsageError

MOST_SHOWN = 20
MOST_PENDING = 40
_NOTE_TYPE = re.compile(r"\[([^\]\s]+)\]")


class CapReached(Exception):
    """The model was not asked, so the evidence waits for the next round."""


class Episode(Evidence):
    task: str


def episodes_of(records: Iterable[EpisodeRecord]) -> list[Episode]:
    """An unscored episode says nothing of the policy, and is left out."""
    episodes = []
    for record in records:
        if record.score is None:
            continue
        place = f"the episode of {record.task} under {record.harness}"
        if not isinstance(evidence := record.evidence.get(KEY), dict):
            raise UsageError(f"{place} had no scratchpad; play it in a HarnessBPE env")
        episodes.append(validated({**evidence, "task": record.task}, Episode, place))
    return episodes


def consolidate(
    bank: SkillBank, records: Iterable[EpisodeRecord], model: Policy | None = None
) -> SkillBank:
    """Folds what some episodes found into a skill bank.

    Args:
        bank: The bank, which stays as it is.
        records: The episodes.
        model: Any policy, to write and edit skills. Without one, only search priorities, notes and
            usage are learnt. If it fails, there is a warning, and the new bank keeps that evidence
            for the next round.

    Returns:
        The new bank.
    """
    return consolidated(bank, episodes_of(records), model)


def consolidated(before: SkillBank, batch: Iterable[Episode], model: Policy | None) -> SkillBank:
    episodes = sorted(batch, key=lambda e: (e.task_type, e.objective, e.actions, _as_text(e)))
    bank = before.model_copy(deep=True)
    editor = Editor(bank)
    # Before any operation, so that the veto knows of this batch.
    for entry in bank.entries():
        add_usage(entry, sum(episode.usage.get(entry.id, 0) for episode in episodes))
    fresh = [
        Attempt.model_validate(e.model_dump(include={*Attempt.model_fields})) for e in episodes
    ]
    waiting = [*bank.ledger.pending, *fresh] if model else fresh
    bank.notes = list(dict.fromkeys([*bank.notes, *(n for each in waiting for n in each.notes)]))
    if model:
        bank.ledger.pending = []
    types = {each.task_type for each in waiting} | {*map(_type_of, bank.notes)} - {GENERAL}
    for task_type in sorted(types or {*map(_type_of, bank.notes)}):
        for episode in episodes:
            if episode.won and episode.task_type == task_type:
                editor.add_priorities(episode.finds)
        if model:
            _ask(model, bank, editor, task_type, [e for e in waiting if e.task_type == task_type])
    bank.notes = bank.notes[-MOST_NOTES:]
    bank.meta.updates += 1
    bank.ledger.history.append(_round(before, bank, episodes, editor))
    return bank


def _ask(
    model: Policy, bank: SkillBank, editor: Editor, task_type: str, attempts: list[Attempt]
) -> None:
    notes = [note for note in bank.notes if _type_of(note) in (task_type, GENERAL)][-MOST_NOTES:]
    chosen = _spread(attempts, won=True) + _spread(attempts, won=False)
    try:
        proposal = propose(model, bank, task_type, [attempts[n] for n in chosen], notes)
    except CapReached:
        editor.outcomes["deferred"] += 1
        bank.ledger.pending += _kept(attempts, chosen, notes)
        return
    except Exception as error:
        warnings.warn(
            f"the consolidating model failed on {task_type}, whose evidence is kept for the next "
            f"round: {type(error).__name__}: {error}",
            stacklevel=2,
        )
        editor.outcomes["failed_calls"] += 1
        bank.ledger.pending += _kept(attempts, chosen, notes)
        return
    for op in proposal.ops:
        editor.apply(op, task_type)
    editor.add_priorities(proposal.priorities)
    bank.notes = [note for note in bank.notes if note not in notes]


def _spread(attempts: Sequence[Attempt], won: bool) -> list[int]:
    """The places of one attempt at each objective, then of a second, and so on. Newest first."""
    earlier: Counter[str] = Counter()
    ranked = []
    for place, attempt in reversed(list(enumerate(attempts))):
        if attempt.won == won:
            ranked.append((earlier[attempt.objective], place))
            earlier[attempt.objective] += 1
    return [place for _, place in sorted(ranked, key=lambda pair: pair[0])[:MOST_SHOWN]]


def _kept(attempts: list[Attempt], chosen: list[int], notes: list[str]) -> list[Attempt]:
    """All that the model was shown, then the newest.

    The notes travel with them, since the bank's own list is shared by every type and may overflow.
    """
    places = list(dict.fromkeys([*chosen, *reversed(range(len(attempts)))]))[:MOST_PENDING]
    kept = [attempts[place].model_copy(update={"notes": []}) for place in sorted(places)]
    if kept:
        kept[-1].notes = [note for note in notes if _type_of(note) != GENERAL]
    return kept


def _round(before: SkillBank, bank: SkillBank, episodes: list[Episode], editor: Editor) -> Round:
    summary = Round(
        number=bank.meta.updates,
        update=max((episode.update for episode in episodes), default=before.meta.updates),
        episodes=len(episodes),
        sizes=bank.sizes(),
        outcomes=dict(sorted(editor.outcomes.items())),
        changes=editor.changes,
    )
    if episodes:
        won = clustered_mean([e.won for e in episodes], [e.task for e in episodes])
        summary.success = (won.estimate, won.low, won.high)
        summary.calls = {
            verb: fmean(e.calls[verb].attempted if verb in e.calls else 0 for e in episodes)
            for verb in VERBS
        }
    return summary


def _type_of(note: str) -> str:
    labelled = _NOTE_TYPE.match(note)
    return labelled[1] if labelled else GENERAL


def _as_text(episode: Episode) -> str:
    return episode.model_dump_json(include={"won", "notes", "finds", "task"})
