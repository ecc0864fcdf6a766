"""An ablation's figures, as `ablation.json` holds them."""

from statistics import fmean
from typing import Any

from harness_gym.evaluation.ablation.agent import FULL, Part, variant_name
from harness_gym.evaluation.ablation.search import Search
from harness_gym.report.scale import Scale
from harness_gym.rollouts.giving_up import why_no_score
from harness_gym.stats import clustered_mean
from harness_gym.stats.estimate import ALPHA

RESULT = "ablation.json"
LEAN_PROMPT = "lean-prompt.txt"
TOLERATED_LOSS = 0.1

Result = dict[str, Any]

_UNMEASURED = dict.fromkeys(("estimate", "low", "high", "p"))


def result_of(search: Search) -> Result:
    scores, adjusted = search.scores, search.adjusted_p()
    full, unscored = scores.scored[FULL], scores.unscored.total()
    withheld = why_no_score(scores.episodes, unscored)
    score = None
    if full and not withheld:
        values = [each.score for each in full]
        score = Scale.of(values).bounded(clustered_mean(values, [each.task for each in full]))
    return {
        "score": score and score.estimate,
        "score_low": score and score.low,
        "score_high": score and score.high,
        "episodes": scores.episodes,
        "unscored": unscored,
        "error": scores.last_error,
        "tasks": len({each.task for each in full} & set(search.design.tasks)),
        "tokens": {"prompt": scores.usage.read, "completion": scores.usage.written},
        "parts": [_part(search, part, adjusted.get(part)) for part in search.agent.parts],
        "lean": _lean(search) if search.removed and not withheld else None,
    }


def _part(search: Search, part: Part, p_holm: float | None) -> Result:
    change, variant, scores = search.change_without(part), variant_name([part]), search.scores
    return {
        **vars(part),
        **(change.value.to_dict() if change else _UNMEASURED),
        "p_holm": p_holm,
        "significant": p_holm is not None and p_holm <= ALPHA,
        "harness": variant,
        "episodes": len(scores.pairs(variant, search.design.tasks)),
        "unscored": scores.unscored[variant],
    }


def _lean(search: Search) -> Result:
    agent, removed = search.agent, search.removed
    variant, held_out = variant_name(removed), search.design.held_out
    pairs, change = search.scores.pairs(variant, held_out), search.scores.change(variant, held_out)
    is_counted = bool(pairs) and not any(
        each.usage.is_estimated for before, after in pairs for each in (*before, after)
    )
    lean = {
        "prompt": agent.prompt_without(removed),
        "tools": [part.name for part in agent.parts if part.kind == "tool" and part not in removed],
        "removed": [part.name for part in agent.parts if part in removed],
        "restored": [part.name for part in agent.parts if part in search.restored],
        "harness": variant,
        "held_out_tasks": len({after.task for _, after in pairs}),
        **(change.value.to_dict() if change else _UNMEASURED),
        "tokens_saved_per_request": sum(part.tokens for part in removed),
        "tokens_saved_per_episode": None,
        "share_of_tokens_saved": None,
        "tokens_are_estimated": not is_counted,
    }
    if is_counted:
        saved = fmean(before[0].first_prompt - after.first_prompt for before, after in pairs)
        lean["tokens_saved_per_request"] = round(saved)
    if whole := pairs and fmean(before[0].usage.total for before, _ in pairs):
        saved = whole - fmean(after.usage.total for _, after in pairs)
        lean.update(tokens_saved_per_episode=round(saved), share_of_tokens_saved=saved / whole)
    return {**lean, "outcome": _outcome(lean)}


def _outcome(lean: Result) -> str:
    if lean["low"] is None:
        return "untested"
    if lean["high"] < 0:
        return "worse"
    return "confirmed" if lean["low"] >= -TOLERATED_LOSS else "unclear"
