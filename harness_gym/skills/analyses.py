"""The two analyses of EvoHarness-RL, as sections of the report."""

from collections.abc import Sequence

from harness_gym.envs.bpe.bank import Round
from harness_gym.envs.bpe.evidence import VERBS
from harness_gym.envs.bpe.family import BankSource, bank_from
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
