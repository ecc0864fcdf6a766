"""Distributions in a space's YAML, and who shares a draw."""

import json
import pickle
from collections import Counter, defaultdict
from itertools import combinations

import pytest

from harness_gym.rollouts import read_records, replay
from harness_gym.rollouts.replays import first_difference
from harness_gym.schedule import Schedule
from harness_space import UsageError, load_space
from support.playing import BASE
from support.tally import tally_env
from support.tasks import PROJECT

SECTIONS = {
    "S": ["prompt"],
    "T": ["tools"],
    "O": ["observation"],
    "C": ["context"],
    "W": ["workflow", "errors"],
}


@pytest.fixture
def space_with(tmp_path):
    def load(settings):
        file = tmp_path / "mine.yaml"
        file.write_text(f"extends: paper\ncomponents:\n  O:\n    O0:\n      {settings}\n")
        return load_space(file)

    return load


def test_the_paper_s_space_is_as_released_and_draws_nothing():
    paper = load_space()
    assert paper.fingerprint == "e3d5bf089ac2623f"
    assert paper.base.drawn(7) is paper.base
    assert paper.base.draws == {}


def test_options_come_up_by_their_weight_and_are_recorded(space_with):
    space = space_with("observation: {limit: {$one_of: [null, 10, 20, 20]}}")
    drawn = [space.base.drawn(seed) for seed in range(1000)]
    counts = Counter((h.settings.observation.limit, h.draws["observation.limit"]) for h in drawn)
    shares = {(None, "none"): 250, (10, "10"): 250, (20, "20"): 500}
    assert counts == pytest.approx(shares, abs=50)


def test_one_option_sets_several_keys_over_those_beside_it(space_with):
    space = space_with(
        "observation: {limit: 9, head_share: 0, $one_of: {a: {limit: 5, gap: cut}, b: {}}}"
    )
    seen = {
        (h.draws["observation"], *h.settings.observation.model_dump(exclude_unset=True).values())
        for h in map(space.base.drawn, range(30))
    }
    assert seen == {("a", 5, 0, "cut"), ("b", 9, 0)}


def test_some_of_shuffles_and_keeps_the_keys_beside_it(space_with):
    space = space_with("prompt: {sections: {K: k, $count: [0, 2], $some_of: {A: a, B: b, C: c}}}")
    seen = {"".join(space.base.drawn(seed).settings.prompt.sections) for seed in range(400)}
    assert len(seen) == 1 + 3 * 6
    assert all("K" in keys and len(keys) in (1, 3) for keys in seen)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("observation: {limit: {$one_of: []}}", "one or more options"),
        ("observation: {limit: {$one_of: 5}}", "one or more options"),
        ("observation: {limit: {$count: 1}}", "goes beside"),
        ("observation: {limit: {$oneof: [1]}}", "observation.limit: it must be a whole number"),
        ("prompt: {rules: {$some_of: [a], $count: 2}}", "from 0 to 1"),
        ("observation: {limit: 5, $one_of: [a, b]}", "must be a mapping"),
        ("$one_of: [a, b]", "each option must be a mapping"),
        (f"observation: {{template: {{$one_of: [{'a, ' * 900}'{{{{ outptu }}}}']}}}}", "'outptu'"),
        ("observation: {spill: {$one_of: [false, true]}}", "spill needs a limit"),
        ("tools: {$one_of: {a: {}, b: {naming: alias}}}", "may vary in one component only"),
        ("prompt: {values: {task: x}}", "would hide"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_in_any_option_is_found_on_loading(space_with, settings, cause):
    with pytest.raises(UsageError, match=rf"mine\.yaml, line [45]: .*{cause}"):
        space_with(settings)


def test_a_drawn_harness_survives_pickling():
    drawn = load_space("randomized").harness("S1T1O1C1W1").drawn(5)
    assert pickle.loads(pickle.dumps(drawn)).settings == drawn.settings


def assert_differ_only_where_their_names_do(one, other):
    assert one.name != other.name
    for own, theirs in zip(one.realizations, other.realizations, strict=True):
        for section in SECTIONS[own.label[0]]:
            is_same = getattr(one.settings, section) == getattr(other.settings, section)
            assert is_same or own is not theirs, (one, other, section)


@pytest.mark.parametrize("pins", [{}, {"task": "t1"}])
def test_a_task_s_harnesses_share_a_draw_in_the_walk(pins):
    env, seeds = tally_env(space="randomized", k=3), set()
    for visit in range(12):
        harnesses = []
        for place in range(3):
            env.reset(seed=None if visit or place else 0, options=pins)
            harnesses.append(env.episode.harness)
            seeds.add(env.episode.seed)
        for pair in combinations(harnesses, 2):
            assert_differ_only_where_their_names_do(*pair)
    assert len(seeds) == 12


def test_a_group_and_a_task_s_harnesses_share_a_draw_in_a_schedule():
    env, other, visits = (
        tally_env(space="randomized"),
        tally_env(space="randomized"),
        defaultdict(list),
    )
    for row in Schedule(env, steps=8, tasks_per_step=3):
        assert env.reset(options=row) == other.reset(options=row)
        visits[row["step"] // 2, row["task"]].append(env.episode.harness)
    for pair in visits.values():
        assert_differ_only_where_their_names_do(*pair)
    assert len({pair[0].seed for pair in visits.values()}) == len(visits) == 12


def test_a_thousand_episodes_have_five_hundred_system_prompts():
    env = tally_env(space="randomized", count=500)
    env.reset(seed=0)
    prompts = {env.reset()[0]["messages"][0]["content"] for _ in range(1000)}
    assert len(prompts) >= 500
    assert max(map(len, prompts)) < 4000


def test_an_attached_cue_ends_the_last_message_and_the_prompt_only_grows(tmp_path):
    file = tmp_path / "attached.yaml"
    file.write_text("extends: paper\ncomponents: {W: {W2: {workflow: {role: attached}}}}")
    env = tally_env(space=file)
    before = env.reset(options={"harness": BASE.replace("W0", "W2")})[0]["messages"]
    assert "}}\n\nBefore you begin" in before[1]["content"]
    for _ in range(3):
        after = env.step(env.action_for("add_to_tally", amount=1))[0]["messages"]
        assert after[: len(before)] == before
        before = after
    assert after[-1]["role"] == "tool"
    assert after[-1]["content"].startswith("The total is 3.\n\nProgress check")


def test_stored_draws_replay_exactly(make):
    """If this or a fingerprint changes, scores can change, and the ids need a new version."""
    records = list(read_records(PROJECT / "tests/samples/episodes-drawn-v1.jsonl"))
    assert {record.env for record in records} == {
        "HarnessRandomized-CRM-v0",
        "HarnessUnseen-CRM-v0",
    }
    for record in records:
        again = replay(make(record.env), record)
        assert first_difference(record, again) == ""
        assert json.dumps(again.draws) == json.dumps(record.draws) != "{}"
    fingerprints = [load_space(name).fingerprint for name in ("randomized", "unseen")]
    assert fingerprints == ["799da7cea977927e", "bded9f627102ea6e"]
