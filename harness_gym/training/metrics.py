"""What a training log says about a batch of episodes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.diagnostics import MISHAPS, count_mishaps
from harness_space import Space, load_space

_MALFORMED = ("format_error", "unknown_tool", "bad_arguments")
# Logged at 0 too, since trainers average a metric over only the steps that report it.
_ALWAYS_LOGGED_ENDS = ("answer", "done", "max_turns", "context_overflow")


def batch_metrics(
    records: Sequence[EpisodeRecord], space: str | Space = "paper"
) -> dict[str, float]:
    """Figures to log for a training batch, overall and for each realization.

    `format_errors` is the share of tool calls that could not be parsed, named no tool or had wrong
    arguments. A mean of nothing is left out rather than logged as 0.

    Args:
        records: The batch's episodes.
        space: The space of their harnesses.

    Returns:
        Means over the scored episodes, each counted once, under names such as `reward` and
        `reward/T2`.
    """
    if not records:
        return {}
    scored = [record for record in records if record.reward is not None]
    metrics = {"unscored": 1 - len(scored) / len(records)}
    if not scored:
        return metrics
    metrics |= _means(scored)
    metrics["turns"] = fmean(record.turns for record in scored)
    metrics["compactions"] = fmean(r.steps[-1].segment if r.steps else 0 for r in scored)
    ends = Counter(record.end_reason for record in scored)
    for reason in (*_ALWAYS_LOGGED_ENDS, *ends):
        metrics[f"ends/{reason}"] = ends[reason] / len(scored)
    for term in sorted({term for record in scored for term in record.terms}):
        metrics[f"terms/{term}"] = fmean(record.terms.get(term, 0.0) for record in scored)
    space = load_space(space)
    under = defaultdict(list)
    for record in scored:
        for realization in space.harness(record.harness).realizations:
            under[realization.label].append(record)
    for label in sorted(under):
        metrics |= {f"{name}/{label}": value for name, value in _means(under[label]).items()}
    return metrics


def _means(scored: Sequence[EpisodeRecord]) -> dict[str, float]:
    means = {
        "reward": fmean(record.reward or 0.0 for record in scored),
        "score": fmean(record.score or 0.0 for record in scored),
    }
    mishaps = [count_mishaps(record) for record in scored]
    means |= {name: fmean(each[name] for each in mishaps) for name in MISHAPS}
    calls = [call for record in scored for step in record.steps for call in step.calls]
    if tried := [call for call in calls if call.status != "not_run"]:
        means["format_errors"] = fmean(call.status in _MALFORMED for call in tried)
    return means
