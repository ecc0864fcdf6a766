"""A bank and its history: as sections of the report, and as text for a terminal."""

from collections.abc import Iterator, Sequence

from harness_gym.envs.bpe.bank import Entry, Round, SkillBank, texts_of
from harness_gym.envs.bpe.evidence import VERBS
from harness_gym.envs.bpe.family import BankSource, bank_from
from harness_gym.envs.bpe.wording import one_line
from harness_gym.report import LinePlot, Section, Series, Table


def analysis_sections(bank: BankSource) -> list[Section]:
    """Plots how a skill bank has grown and been used, from the history in its own file.

    Args:
        bank: A bank, or its file.

    Returns:
        Sections for a report. There are none before the bank's first consolidation.
    """
    rounds = bank_from(bank).ledger.history
    return [_annealing(_last_run(rounds)), _evolution(rounds)] if rounds else []


def _last_run(rounds: Sequence[Round]) -> list[Round]:
    """A bank that one run hands to another has seen the count of updates start again."""
    played = [each for each in rounds if each.success]
    starts = [n for n in range(1, len(played)) if played[n].update < played[n - 1].update]
    return played[max(starts, default=0) :]


def _annealing(rounds: Sequence[Round]) -> Section:
    updates = [each.update for each in rounds]
    calls = [Series("all", updates, [sum(each.calls.values()) for each in rounds])]
    calls += [Series(verb, updates, [each.calls.get(verb) for each in rounds]) for verb in VERBS]
    mean, low, high = (
        [_share(each.success[part]) for each in rounds if each.success] for part in range(3)
    )
    return Section(
        "Scratchpad use",
        "Calls attempted and episodes won in each batch, with a 95% interval over its tasks. If "
        "the diversity bonus was annealed, that alone can make calls fall; compare a run with "
        "constant_weight.",
        [
            LinePlot("Scratchpad calls", calls, "updates", "calls per episode"),
            LinePlot("Success", [Series("won", updates, mean, low, high)], "updates", "share won"),
        ]
        * bool(rounds),
    )


def _evolution(rounds: Sequence[Round]) -> Section:
    numbers = [each.number for each in rounds]

    def lines(counts: list[dict[str, int]]) -> list[Series]:
        return [
            Series(name.replace("_", " "), numbers, [each.get(name, 0) for each in counts])
            for name in dict.fromkeys(name for each in counts for name in each)
        ]

    sizes, outcomes = lines([r.sizes for r in rounds]), lines([r.outcomes for r in rounds])
    items: list[LinePlot | Table] = [LinePlot("Bank size", sizes, "consolidations", "entries")]
    if outcomes:
        totals = [(line.label, sum(filter(None, line.y))) for line in outcomes]
        items.append(LinePlot("Operations", outcomes, "consolidations", "count"))
        items.append(Table("Operations in all", ["outcome", "count"], totals))
    return Section("Skill bank", "What each consolidation did, and what it left.", items)


def _share(value: float | None) -> float | None:
    return None if value is None else min(max(value, 0), 1)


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
