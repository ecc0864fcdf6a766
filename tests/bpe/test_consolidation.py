import json
import random
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_gym.envs.bpe import SkillBank
from harness_gym.envs.bpe.bank_file import parse_bank
from harness_gym.skills import consolidate
from harness_gym.skills.proposals import read_proposal
from harness_space import UsageError
from support.workspace import (
    HEAT,
    PLACE,
    echoing,
    episode,
    failing,
    replying,
    seeded_bank,
    shown_to,
)


def after(*ops, bank=None, **evidence):
    bank = bank or seeded_bank()
    bank.notes = []
    return consolidate(bank, [episode(**evidence)], replying(*ops))


def outcomes(bank):
    return bank.ledger.history[-1].outcomes


def test_the_rules_learn_with_no_model_and_only_from_wins():
    before = seeded_bank()
    unscored = episode(finds=[("egg", "bed")])
    unscored.score = None
    records = [
        episode(finds=[("egg", "sinkbasin"), ("egg", "fridge")], usage={"gen_001": 2}),
        episode(won=False, finds=[("mug", "desk")], usage={"gen_001": 1}, notes=[f"[{PLACE}] hm"]),
        unscored,
    ]
    bank = consolidate(before, records)
    assert bank.search_priorities == {"egg": ["fridge", "countertop", "sinkbasin"]}
    assert (bank.general_skills[0].usage_count, bank.meta.updates) == (3, 1)
    assert (bank.notes[-1], bank.ledger.pending) == (f"[{PLACE}] hm", [])
    assert before == seeded_bank()


def test_add():
    bank = after(
        {"op": "add", "title": "Look first", "principle": "p", "category": "general"},
        {"op": "ADD", "title": "Go near", "category": PLACE},
        {"op": "add", "title": "look-FIRST!", "category": PLACE},
        {"op": "add", "title": "Elsewhere", "category": HEAT},
        {"op": "add", "title": ""},
        {"op": "add_mistake", "description": "Dropping things"},
        {"op": "add_mistake", "description": "circling."},
        {"op": "rename"},
        "add",
    )
    assert outcomes(bank) == {"added": 3, "duplicate": 2, "rejected": 4}
    assert [e.id for e in bank.entries() if e.id not in seeded_bank().model_dump_json()] == [
        "gen_003",
        f"{PLACE}_001",
        "err_002",
    ]


def test_update_and_merge():
    bank = after(
        {"op": "update", "skill_id": "gen_001", "title": "", "principle": "New."},
        {"op": "update_mistake", "mistake_id": "err_001", "how_to_avoid": "Stop."},
        {"op": "update", "skill_id": "err_001", "title": "x"},
        {"op": "update", "skill_id": "gen_001", "principle": None},
        {"op": "merge", "into_id": "gen_001", "from_ids": ["gen_001", "gen_002", "gen_002", "x"]},
        usage={"gen_001": 1, "gen_002": 5},
    )
    assert outcomes(bank) == {"merged": 1, "rejected": 1, "unchanged": 1, "updated": 2}
    (survivor,) = bank.general_skills
    assert (survivor.title, survivor.principle, survivor.usage_count) == ("Open doors", "New.", 6)
    assert bank.common_mistakes[0].how_to_avoid == "Stop."


def test_deletion_is_vetoed_from_three_uses_and_an_id_is_never_used_again():
    bank = after(
        {"op": "delete", "skill_id": "gen_001"},
        {"op": "delete", "skill_id": "gen_002", "reason": "wrong"},
        {"op": "delete_mistake", "mistake_id": "err_001"},
        usage={"gen_001": 3, "gen_002": 2, "err_001": 3},
    )
    assert outcomes(bank) == {"deleted": 1, "vetoed": 2}
    bank = after(
        {"op": "add", "title": "New"}, bank=parse_bank(bank.model_dump_json().encode(), "")
    )
    assert [skill.id for skill in bank.general_skills] == ["gen_001", "gen_003"]


def test_a_full_category_refuses_and_evicts_nothing():
    bank = after(*({"op": "add", "title": f"s{n}"} for n in range(90)))
    assert outcomes(bank) == {"added": 78, "full": 12}
    assert bank.general_skills[:2] == seeded_bank().general_skills


def test_one_call_for_each_type_shows_its_evidence_spread_over_objectives():
    prompts = []
    records = [episode("a", n, notes=[f"[{PLACE}] mine"]) for n in range(50)]
    records += [episode("z"), episode("lost", won=False)]
    bank = seeded_bank()
    bank.notes.append("unlabelled")
    bank = consolidate(bank, records, lambda seen: prompts.append(shown_to(seen)) or '{"ops": []}')
    place, heat = prompts
    assert (place["task_type"], heat["task_type"]) == (PLACE, HEAT)
    assert sorted(each["objective"] for each in place["won"]) == ["a"] * 19 + ["z"]
    assert (len(place["lost"]), place["notes"]) == (1, ["unlabelled", f"[{PLACE}] mine"])
    assert [len(each["skills"]) for each in prompts] == [2, 3]
    assert (heat["notes"], len(heat["mistakes"]), bank.notes) == (seeded_bank().notes, 1, [])


@pytest.mark.parametrize(
    "model",
    [failing, lambda _: "Sorry.", lambda _: '{"ops": [{"op": "add", "title": "cu', lambda _: None],
)
def test_a_failed_call_loses_no_evidence_and_counts_none_twice(model):
    records = [
        episode(
            f"task {n}",
            task_type=kind,
            won=n < 45,
            notes=[f"[{kind}] {n}"],
            finds=[("mug", "desk")],
            usage={"gen_001": 1},
        )
        for n in range(48)
        for kind in (PLACE, HEAT)
    ]
    at_once, retried = [], []

    def listener(prompts):
        return lambda seen: prompts.append(shown_to(seen)) or '{"ops": []}'

    consolidate(seeded_bank(), records, listener(at_once))
    with pytest.warns(UserWarning, match="evidence is kept"):
        bank = consolidate(seeded_bank(), records, model)
    assert (outcomes(bank)["failed_calls"], len(bank.ledger.pending)) == (2, 80)
    bank = consolidate(parse_bank(bank.model_dump_json().encode(), ""), [], listener(retried))
    for first, second in zip(at_once, retried, strict=True):
        assert sorted(first.pop("notes")) == sorted(second.pop("notes"))
        assert first == second
    assert (bank.general_skills[0].usage_count, bank.ledger.pending, bank.notes) == (96, [], [])


def random_batch(rng):
    return [
        episode(
            rng.choice("abc"),
            task_type=(kind := rng.choice([PLACE, HEAT])),
            won=rng.random() < 0.7,
            actions=rng.choices("xy", k=2),
            finds=[(rng.choice("mn"), rng.choice("pqrstu"))],
            notes=[f"[{kind}] {rng.randrange(500)}" for _ in range(rng.randrange(4))],
            usage={"gen_001": rng.randrange(3)},
            calls={"recall": {"attempted": rng.randrange(4)}},
        )
        for _ in range(rng.randrange(100))
    ]


@pytest.mark.filterwarnings("ignore:the consolidating model failed")
@settings(max_examples=25)
@given(
    st.randoms(use_true_random=True),
    st.lists(st.sampled_from([None, echoing, failing]), min_size=2, max_size=2),
)
def test_the_bank_does_not_depend_on_the_order_of_episodes(rng, models):
    first = second = seeded_bank()
    for model in models:
        batch = random_batch(rng)
        first = consolidate(first, batch, model)
        second = consolidate(second, rng.sample(batch, len(batch)), model)
        assert first.model_dump_json() == second.model_dump_json()
        assert len(first.notes) <= 50 and len(first.ledger.pending) <= 2 * 40


@pytest.mark.parametrize(
    "reply",
    [
        '{"ops": [1]}',
        '```json\n{"ops": [1], "search_priorities": null}\n```',
        '<think>{"ops": [2]}</think>Here: {"ops": [1]} Hope {it} helps {"a": 1}',
        'a draft {"ops": [2]}\n</think>\n{"ops": [1]}',
        '{"ops": [1], "why": "end with </think> and\nthen act"}',
    ],
)
def test_a_proposal_is_found_among_prose_and_reasoning(reply):
    assert read_proposal(reply).ops == [1]


@pytest.mark.parametrize(
    "reply",
    [
        "{}",
        '<think>{"ops": []}',
        '{"ops": []} No, rather: {"ops": [{"op": "delete"',
        '{"ops": {"op": "add"}}',
        '{"ops": [], "search_priorities": ["x"]}',
        '{"ops": ' + "[" * 100_000,
        '{"a":' * 100_000,
        '{"' * 100_000,
        '{"ops": [' + "9" * 5000 + "]}",
        json.dumps({"ops": [1] * 201}),
    ],
    ids=lambda reply: reply[:24],
)
def test_what_is_no_proposal(reply):
    with pytest.raises(ValueError, match="ops|operations"):  # noqa: RUF043
        read_proposal(reply)


ODD = [None, True, -1, 1e308, "", " ", "\ud800", "\x1b[2J", "x" * 9000, [], [[]], {}, {"a": []}]
FIELDS = {
    "op": ["add", "update", "merge", "delete", "add_mistake", "update_mistake", "delete_mistake"],
    "category": ["general", PLACE, HEAT],
    "from_ids": [["gen_001"], ["gen_002", "gen_003", {}], [f"{PLACE}_001"]],
    "mistake_id": ["err_001", "err_002"],
    **{name: ["gen_001", "gen_002", "gen_004", f"{PLACE}_002"] for name in ("skill_id", "into_id")},
    **{name: [f"t{n}" for n in range(300)] for name in ("title", "description", "principle")},
}


def fuzzed_reply(rng):
    ops = [
        {name: rng.choice(ODD if rng.random() < 0.15 else good) for name, good in FIELDS.items()}
        for _ in range(rng.randrange(30))
    ]
    priorities = {rng.choice(["mug", "", "\ud800"]): rng.choice([ODD, *ODD])}
    reply = json.dumps({"ops": ops, "search_priorities": priorities})
    if rng.random() < 0.3:
        cut = rng.randrange(len(reply))
        reply = (
            reply[:cut]
            + rng.choice(['"', "}", "</think>", "\0", ""])
            + reply[cut + rng.randrange(9) :]
        )
    return reply


def check_fuzzed_replies(seed, rounds):
    rng, bank, seen = random.Random(seed), seeded_bank(), set()
    for number in range(rounds):
        # Fresh banks have the ids that the replies know, and old ones fill up.
        if number % 100 < 20:
            bank = seeded_bank()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            bank = consolidate(bank, [episode()], lambda _: fuzzed_reply(rng))
        assert all("ValueError" in str(warning.message) for warning in caught)
        seen |= outcomes(bank).keys()
        bank.ledger.history.clear()
        assert parse_bank(bank.model_dump_json().encode(), "").model_dump() == bank.model_dump()
        assert max(len(bank.common_mistakes), *(len(shelf) for _, shelf in bank.shelves())) <= 80
        assert all(0 < len(entry.heading) <= 500 for entry in bank.entries())
        assert "\x1b" not in "".join(entry.heading for entry in bank.entries())
    return seen


def test_any_reply_leaves_a_bank_that_saves_and_keeps_its_limits():
    wanted = {"added", "updated", "merged", "deleted", "duplicate", "full", "failed_calls"}
    assert check_fuzzed_replies(0, 100) >= wanted


def test_a_record_without_a_workspace_is_a_mistake():
    record = episode()
    record.evidence = {}
    with pytest.raises(UsageError, match="had no scratchpad"):
        consolidate(SkillBank(), [record])
    with pytest.raises(UsageError, match="the episode of t under S0T0O0C0W0: usage.a"):  # noqa: RUF043
        consolidate(SkillBank(), [episode(usage={"a": -1})])
