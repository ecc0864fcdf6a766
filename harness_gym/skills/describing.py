"""A bank and its changes, for a terminal."""

from collections.abc import Iterator, Sequence

from harness_gym.envs.bpe.bank import Entry, Round, SkillBank, texts_of
from harness_gym.envs.bpe.wording import one_line


def bank_text(bank: SkillBank, rounds: int = 1) -> str:
    """Everything in it, then what its last `rounds` consolidations did."""
    sizes = ", ".join(f"{name.replace('_', ' ')} {size}" for name, size in bank.sizes().items())
    lines = [f"Consolidations: {bank.meta.updates}. Entries: {sizes}."]
    for category, skills in bank.shelves():
        lines += _block(f"Skills, {category}", list(map(_entry_line, skills)))
    lines += _block("Mistakes", list(map(_entry_line, bank.common_mistakes)))
    priorities = [f"{key}: {', '.join(places)}" for key, places in bank.search_priorities.items()]
    lines += _block("Search priorities", priorities) + _block("Notes", bank.notes)
    if pending := len(bank.ledger.pending):
        lines += ["", f"Episodes that await a consolidating model: {pending}."]
    for each in bank.ledger.history[-rounds:] if rounds else ():
        lines += ["", round_text(each)]
    return "\n".join(lines)


def round_text(each: Round) -> str:
    counts = ", ".join(f"{name.replace('_', ' ')} {n}" for name, n in each.outcomes.items())
    title = f"Consolidation {each.number}, of {each.episodes} episodes: {counts or 'no operations'}"
    return "\n".join([one_line(title), *_indented(each.changes)])


def differences(old: SkillBank, new: SkillBank) -> list[str]:
    """For any two banks, whoever wrote them."""
    return [one_line(line, 2000) for line in _differences(old, new)]


def _differences(old: SkillBank, new: SkillBank) -> Iterator[str]:
    before, after = ({entry.id: entry for entry in bank.entries()} for bank in (old, new))
    yield from (f"- {_entry_line(entry)}" for name, entry in before.items() if name not in after)
    for name, entry in after.items():
        if name not in before:
            yield f"+ {_entry_line(entry)}"
            continue
        for field in (*entry.TEXTS, "usage_count"):
            if (was := getattr(before[name], field, None)) != (now := getattr(entry, field)):
                yield f"~ {name} {field}: {was} -> {now}"
    for key in dict.fromkeys([*old.search_priorities, *new.search_priorities]):
        was, now = (", ".join(bank.search_priorities.get(key, [])) for bank in (old, new))
        if was != now:
            yield (
                f"~ {key}: {was} -> {now}"
                if was and now
                else f"{'-+'[not was]} {key}: {was or now}"
            )
    yield from (f"- {note}" for note in old.notes if note not in new.notes)
    yield from (f"+ {note}" for note in new.notes if note not in old.notes)


def _entry_line(entry: Entry) -> str:
    return f"{entry.id} (used {entry.usage_count}): {' | '.join(filter(None, texts_of(entry)))}"


def _block(title: str, lines: Sequence[str]) -> list[str]:
    return ["", one_line(title), *_indented(lines)] if lines else []


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {one_line(line, 2000)}" for line in lines]
