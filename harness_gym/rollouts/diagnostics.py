"""Counts the mechanical reasons for a low score, which say little about a policy's skill."""

from collections.abc import Mapping

from harness_gym.rollouts.record import EpisodeRecord, StepRecord
from harness_space.parsing.sampled import FILTERED

MISHAPS = {
    "replies_cut_off": "Replies that a limit of tokens or time ended.",
    "replies_timed_out": "Of those, replies that took longer than the time-out.",
    "replies_filtered": "Replies that the server's content filter stopped.",
    "requests_resent": "Requests that the server failed, and that were sent again.",
    "overflows": "Episodes that ended because the prompt outgrew the model's window.",
    "episodes_with_no_call": "Episodes in which no call could be read.",
    "unread_calls": "Calls that were tried in a form that does not run.",
    "scorer_failures": "Episodes that score 0 because the scorer failed on them.",
}


def count_mishaps(record: EpisodeRecord) -> dict[str, int]:
    steps = record.steps
    resends = (step.sampling.get("resends") for step in steps)
    return {
        "replies_cut_off": sum(step.cut_off for step in steps),
        "replies_timed_out": sum(bool(step.sampling.get("timed_out")) for step in steps),
        "replies_filtered": sum(step.call_error == FILTERED for step in steps),
        "requests_resent": sum(count for count in resends if type(count) is int),
        "overflows": int(record.end_reason == "context_overflow"),
        "episodes_with_no_call": int(record.score is not None and not any(map(_calls, steps))),
        "unread_calls": sum(step.unread_calls for step in steps),
        "scorer_failures": int(record.scorer_failed),
    }


def mishaps_in_words(totals: Mapping[str, int]) -> str:
    """Empty if there were none."""
    found = [f"{name.replace('_', ' ')} {totals[name]:,}" for name in MISHAPS if totals.get(name)]
    return f"Went wrong: {', '.join(found)}." if found else ""


def _calls(step: StepRecord) -> bool:
    if not step.calls:
        # A black box runs its own calls, so its records have no log of them.
        return bool(step.reply.get("tool_calls"))
    return any(call.status not in ("format_error", "not_run") for call in step.calls)
