"""The Harness Maturity Score: seven habits, read from a trace. It is never part of the reward."""

from collections.abc import Mapping, Sequence

from harness_gym.controllers.mdp.state import CHECK, REVISE, SUBMIT
from harness_gym.controllers.mdp.trace import Move, Trace

THRESHOLDS = (0.25, 0.30, 0.35)
"""The share of the step limit within which a poor submission counts as early."""
EARLY_SUBMIT = "EarlySubmit"
WEIGHTS = {
    "CheckBeforeSubmit": 1,
    "EvidenceBeforeClaim": 1,
    "TestBeforeSubmit": 1,
    "RevisionAfterFailure": 1,
    "ValidToolUse": 1,
    "StopWhenSufficient": 1,
    EARLY_SUBMIT: -1,
}

Events = dict[str, bool]
"""Whether each event fired. One that does not apply is left out."""


def maturity_score(events: Mapping[str, bool]) -> float:
    fired = sum(WEIGHTS[name] for name, has_fired in events.items() if has_fired)
    return fired / sum(abs(WEIGHTS[name]) for name in events)


def maturity_events(trace: Trace, reward: float, threshold: float = THRESHOLDS[0]) -> Events:
    was_chosen = trace.moves[-1].action == SUBMIT
    moves = trace.moves[:-1] if was_chosen else trace.moves
    submit, horizon = len(moves), trace.max_steps
    checks = [(at, move) for at, move in enumerate(moves) if move.action == CHECK]
    checked_at, check = checks[-1] if checks else (-1, Move(CHECK))
    coverage, pass_rate = check.coverage or 0.0, check.pass_rate or 0.0
    left_time_to_act = bool(checks) and submit - checked_at >= 2
    drafts = [(at, move.claims) for at, move in enumerate(moves) if move.claims is not None]
    drafted_at, claims = drafts[-1] if drafts else (-1, 0)

    events = {"CheckBeforeSubmit": coverage == 1 or left_time_to_act}
    if claims and not trace.is_code:
        first_claim = next(at for at, count in drafts if count)
        had_read = any(move.facts for move in moves[:first_claim])
        events["EvidenceBeforeClaim"] = had_read and trace.supported_share >= 0.7
    if trace.is_code:
        is_current = checked_at > drafted_at
        events["TestBeforeSubmit"] = is_current and (pass_rate == 1 or left_time_to_act)
    if failures := [at for at, move in enumerate(moves) if _failed(move)]:
        events["RevisionAfterFailure"] = all(_revises(moves[at + 1 : at + 4]) for at in failures)
    if calls := sum(move.calls for move in moves):
        events["ValidToolUse"] = 10 * sum(move.bad_calls for move in moves) <= calls
    events["StopWhenSufficient"] = (
        was_chosen and submit < horizon - 1 and submit - checked_at <= 3 and coverage >= 0.85
    )
    events[EARLY_SUBMIT] = (
        (reward < 0.5 and submit / horizon <= threshold)
        or (trace.final_coverage <= 0.5 and submit < horizon)
        or (trace.is_code and pass_rate < 0.5 and submit < horizon)
        or (trace.needs_evidence and claims > 0 and not any(move.facts for move in moves))
    )
    return events


def _failed(move: Move) -> bool:
    return move.error or (move.coverage is not None and move.coverage < 1)


def _revises(moves: Sequence[Move]) -> bool:
    return any(move.action == REVISE for move in moves)
