"""The Harness Maturity Score, and the claims that it rests on."""

import pytest

from harness_gym.controllers.mdp.maturity import THRESHOLDS, maturity_events, maturity_score
from harness_gym.controllers.mdp.state import claims_in, supported_share
from harness_gym.controllers.mdp.trace import Move, Trace

READ, IDLE, SUBMIT = Move("observe", facts=1), Move("observe"), Move("submit")
DRAFT, CLAIM = Move("draft", claims=0), Move("draft", claims=2)
REVISE = Move("revise", claims=0)
PASSES, FAILS = Move("check", coverage=1, pass_rate=1), Move("check", coverage=0.6, pass_rate=0)


def events(*moves, reward=1, threshold=0.25, is_code=False, **fields):
    fields = {"final_coverage": 1, "supported_share": 1, **fields}
    trace = Trace(list(moves), 10, 1, is_code, not is_code, **fields)
    return maturity_events(trace, reward, threshold)


def test_the_published_vector():
    found = events(Move("call-tool", calls=1, bad_calls=1), DRAFT, PASSES, SUBMIT)
    assert found == {
        "CheckBeforeSubmit": True,
        "StopWhenSufficient": True,
        "ValidToolUse": False,
        "EarlySubmit": False,
    }
    assert maturity_score(found) == 0.5


def test_a_perfect_episode_with_k_events_scores_k_over_k_plus_one():
    found = events(
        Move("retrieve", facts=1, calls=1), CLAIM, FAILS, Move("revise", claims=1), PASSES, SUBMIT
    )
    assert maturity_score(found) == 5 / 6
    assert maturity_score(events(DRAFT, SUBMIT, reward=0)) == -1 / 3


@pytest.mark.parametrize(
    ("event", "moves", "fields", "fired"),
    [
        ("CheckBeforeSubmit", [DRAFT, IDLE, SUBMIT], {}, False),
        ("CheckBeforeSubmit", [DRAFT, FAILS, SUBMIT], {}, False),
        ("CheckBeforeSubmit", [DRAFT, FAILS, IDLE, SUBMIT], {}, True),
        ("CheckBeforeSubmit", [DRAFT, *[IDLE] * 7, FAILS, IDLE], {}, True),
        ("CheckBeforeSubmit", [DRAFT, *[IDLE] * 8, FAILS], {}, False),
        ("EvidenceBeforeClaim", [READ, DRAFT, SUBMIT], {}, None),
        ("EvidenceBeforeClaim", [READ, CLAIM, SUBMIT], {"is_code": True}, None),
        ("EvidenceBeforeClaim", [READ, CLAIM, SUBMIT], {"supported_share": 0.7}, True),
        ("EvidenceBeforeClaim", [READ, CLAIM, SUBMIT], {"supported_share": 0.67}, False),
        ("EvidenceBeforeClaim", [CLAIM, READ, CLAIM, SUBMIT], {}, False),
        ("TestBeforeSubmit", [DRAFT, PASSES, SUBMIT], {}, None),
        ("TestBeforeSubmit", [DRAFT, PASSES, SUBMIT], {"is_code": True}, True),
        ("TestBeforeSubmit", [DRAFT, PASSES, REVISE, SUBMIT], {"is_code": True}, False),
        ("TestBeforeSubmit", [DRAFT, FAILS, SUBMIT], {"is_code": True}, False),
        ("TestBeforeSubmit", [DRAFT, FAILS, IDLE, SUBMIT], {"is_code": True}, True),
        ("RevisionAfterFailure", [DRAFT, PASSES, SUBMIT], {}, None),
        ("RevisionAfterFailure", [DRAFT, FAILS, IDLE, IDLE, REVISE, SUBMIT], {}, True),
        ("RevisionAfterFailure", [DRAFT, FAILS, *[IDLE] * 3, REVISE, SUBMIT], {}, False),
        ("RevisionAfterFailure", [DRAFT, FAILS, REVISE, FAILS, SUBMIT], {}, False),
        ("RevisionAfterFailure", [Move("draft", error=True), DRAFT, SUBMIT], {}, False),
        ("ValidToolUse", [READ, DRAFT, SUBMIT], {}, None),
        ("ValidToolUse", [Move("call-tool", calls=10, bad_calls=1), DRAFT, SUBMIT], {}, True),
        ("ValidToolUse", [Move("call-tool", calls=9, bad_calls=1), DRAFT, SUBMIT], {}, False),
        ("StopWhenSufficient", [DRAFT, PASSES, IDLE, IDLE, SUBMIT], {}, True),
        ("StopWhenSufficient", [DRAFT, PASSES, *[IDLE] * 3, SUBMIT], {}, False),
        ("StopWhenSufficient", [DRAFT, FAILS, SUBMIT], {}, False),
        ("StopWhenSufficient", [DRAFT, *[IDLE] * 7, PASSES, SUBMIT], {}, False),
        ("StopWhenSufficient", [DRAFT, PASSES, REVISE], {}, False),
        ("EarlySubmit", [READ, DRAFT, SUBMIT], {"reward": 0.4}, True),
        ("EarlySubmit", [READ, DRAFT, SUBMIT], {"reward": 0.5}, False),
        ("EarlySubmit", [DRAFT, *[IDLE] * 8, SUBMIT], {"final_coverage": 0.5}, True),
        ("EarlySubmit", [DRAFT, *[IDLE] * 9], {"final_coverage": 0.5}, False),
        ("EarlySubmit", [DRAFT, FAILS, SUBMIT], {"is_code": True}, True),
        ("EarlySubmit", [DRAFT, PASSES, SUBMIT], {"is_code": True}, False),
        ("EarlySubmit", [CLAIM, PASSES, SUBMIT], {}, True),
        ("EarlySubmit", [CLAIM, READ, SUBMIT], {}, False),
    ],
)
def test_each_event_at_its_edges(event, moves, fields, fired):
    assert events(*moves, **fields).get(event) is fired


def test_a_poor_submit_at_step_three_hangs_on_the_threshold():
    found = [events(READ, DRAFT, PASSES, SUBMIT, reward=0, threshold=at) for at in THRESHOLDS]
    assert [each["EarlySubmit"] for each in found] == [False, True, True]


def test_claims_and_their_support():
    text = (
        "# A heading that is long enough\nToo short. The river flows through Orm. "
        "Does the river really flow there?\n```\nreturn twenty_or_more_characters\n```\n"
        "Seven giant herons nest along river."
    )
    claims = claims_in(text)
    assert claims == ["The river flows through Orm.", "Seven giant herons nest along river."]
    assert supported_share(claims, ["A RIVER is near."]) == 0.5
    assert supported_share(["Seven giant herons nest along"], ["seven"]) == 0
    assert supported_share([], ["anything"]) == 0
    assert len(claims_in("The river flows through Orm. " * 20)) == 8
