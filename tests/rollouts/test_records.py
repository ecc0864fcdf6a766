import gc
import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.rollouts import ContextOverflow, EpisodeRecord, read_records, replay, run_episode
from harness_gym.rollouts.record_file import encode
from harness_gym.rollouts.replays import first_difference
from harness_space import UsageError, harness_set
from support.chat import block
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env

SAMPLE = Path(__file__).parents[1] / "samples" / "episodes-v1.jsonl"


def changed(**fields):
    return json.dumps({**json.loads(SAMPLE.read_text().splitlines()[0]), **fields}).encode()


def test_the_stored_sample_opens_and_replays():
    scored, unscored = read_records(SAMPLE)
    assert (scored.task, scored.harness, scored.score, scored.turns) == ("t0", BASE, 1, 2)
    assert scored.steps[0].calls[0].arguments == {"amount": 20}
    assert (unscored.score, unscored.end_reason) == (None, "error")
    assert replay(tally_env(), scored).score == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
        lambda data: data.rstrip(),
        lambda data: data + b"\0" * 4096,
    ],
    ids=["mark", "windows", "blank lines", "no last line end", "zeros after a power cut"],
)
def test_files_as_people_save_them(tmp_path, save):
    (path := tmp_path / "mes épisodes.jsonl").write_bytes(save(SAMPLE.read_bytes()))
    assert list(read_records(path)) == list(read_records(SAMPLE))


@pytest.mark.parametrize(
    ("make_line", "cause"),
    [
        (lambda: changed()[:90], "it is not valid JSON"),
        (lambda: b"[]", "not an episode record"),
        (lambda: b"[" * 100_000, "too deep"),
        (lambda: b"\xff", "not UTF-8"),
        (lambda: changed(version=3), "upgrade"),
        (lambda: changed(score="1"), "score"),
        (lambda: changed(score=float("nan")), "finite"),
        (lambda: changed(reward=None), "both"),
        (lambda: changed(steps=[{"phase": "act"}]), "steps.0.segment"),
    ],
)
def test_a_bad_line_is_named(tmp_path, make_line, cause):
    (path := tmp_path / "bad.jsonl").write_bytes(changed() + b"\n" + make_line() + b"\n")
    with pytest.raises(UsageError, match=f"bad.jsonl, line 2: .*{cause}"):
        list(read_records(path))


@given(st.data())
def test_a_damaged_record_is_refused_or_can_be_used(data):
    from harness_gym.sft import chat_rows
    from harness_gym.sft.demonstration import turns_of

    holder = whole = json.loads(changed())
    key = "steps"
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 5)):
        holder = holder[key]
        key = data.draw(
            st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder))))
        )
    holder[key] = data.draw(st.sampled_from([None, -1, 99, "x", [], [1], {}, {"a": 1}]))
    try:
        record = EpisodeRecord.from_dict(whole)
    except ValueError:
        return
    assert len(chat_rows(record, "step")) == len(record.steps) >= len(turns_of(record))


@pytest.mark.parametrize("harness", harness_set("train"), ids=str)
def test_an_episode_replays_from_its_stored_record(harness):
    pins = {"task": "t1", "harness": harness.name, "seed": 7}
    record = run_episode(tally_env(), lambda observation: adder(observation, 1, 13), **pins)
    stored = EpisodeRecord.from_dict(json.loads(encode(record)))
    assert replay(tally_env(), stored) == record
    assert record.score == 0.65


def test_replay_stops_where_the_episode_was_stopped():
    def policy(observation):
        if len(observation["messages"]) > 4:
            raise ContextOverflow
        return adder(observation)

    record = replace(run_episode(tally_env(), policy, harness=BASE), end_reason="length")
    assert replay(tally_env(), record) == record
    assert (
        first_difference(record, replay(tally_env(max_turns=1), record)) == "it has 1 steps, not 2"
    )


@pytest.mark.parametrize("refused", [7, block("add_to_tally", {"amount": 9}) + " " * 400])
def test_a_refused_reply_does_not_replay_as_a_good_one(refused):
    env = tally_env(limits={"action_bytes": 300})
    replies = iter([refused, block("add_to_tally", {"amount": 5}), "Done."])
    record = run_episode(env, lambda observation: next(replies), harness=BASE)
    assert record.score == replay(env, record).score == 0.25


@pytest.mark.parametrize("space", ["paper", "randomized"])
def test_a_record_is_the_same_through_a_wrapper_that_changes_nothing(space):
    """Only a wrapped env's prompts are compared with the last, to find what they kept."""
    env = tally_env(space=space, max_turns=24)

    def policy(observation):
        return env.unwrapped.action_for("say_back", text="hi")

    for seed in range(30):
        bare, wrapped = (run_episode(each, policy, seed=seed) for each in (env, gym.Wrapper(env)))
        assert bare == wrapped and len(bare.steps) >= 24


def test_a_long_history_leaves_the_garbage_collector_as_it_was():
    env = tally_env(max_turns=120)
    for switch, is_on in ((gc.disable, False), (gc.enable, True)):
        switch()
        record = run_episode(env, lambda _: block("say_back", {"text": "hi"}), harness=BASE)
        assert (record.turns, gc.isenabled()) == (120, is_on)
