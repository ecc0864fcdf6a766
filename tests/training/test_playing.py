import threading
from functools import partial

import pytest

from harness_gym.envs import HarnessEnv
from harness_gym.policies.token_policy import Completion, TokenFormat
from harness_gym.schedule import Schedule
from harness_gym.training import episode_samples
from harness_gym.training.episode_log import NothingToLearn, report, without_tokens
from harness_gym.training.rollout import RowWorkers, play_in_rounds
from harness_space import UsageError, load_space
from support.byte_tokenizer import END, Bytes
from support.ladder import CALL, COMPACTING, Ladder, SetBonus

REPLY = [*CALL.encode(), END]


make_env = partial(HarnessEnv, Ladder, harnesses=COMPACTING, heights=(7,))
ROW = next(Schedule(make_env(), 1, 1).rows())


def play(window=10_000, reply=100, setup=None, row=ROW, complete=lambda _: Completion(REPLY)):
    return RowWorkers(make_env).play(
        row, TokenFormat(Bytes(), window, reply).policy(complete), setup
    )


def test_a_compaction_starts_a_sample_and_the_summary_is_trained_on():
    record = play(setup=SetBonus(10))
    assert record.reward == 13
    assert [s.policy_tokens for s in episode_samples(record)] == [7 * len(REPLY), len(REPLY)]


def test_a_full_window_ends_and_scores_the_episode_without_cutting_a_prompt():
    second_prompt = play().steps[1].sampling["prompt_ids"]
    record = play(window=len(second_prompt) + 15)
    assert (record.end_reason, record.reward) == ("context_overflow", 3)
    [sample] = episode_samples(record)
    assert sample.prompt_ids + sample.response_ids == second_prompt + REPLY[:15]


def test_a_first_prompt_over_the_budget_is_reported():
    too_long = play(window=50)
    with pytest.warns(UserWarning, match="first prompt does not fit"):
        metrics = report([too_long, play()], load_space(), validation=False)
    assert (too_long.reward, metrics["harness/unscored"]) == (None, 0.5)
    with pytest.raises(NothingToLearn), pytest.warns(UserWarning):
        report([too_long], load_space(), validation=False)


def test_only_a_reply_that_fills_its_budget_is_cut_off_and_the_log_counts_it():
    def answering(_):
        return Completion(list(b"It is done."))

    whole, cut = play(complete=answering), play(reply=5, window=600, complete=answering)
    assert (whole.end_reason, cut.end_reason) == ("answer", "context_overflow")
    assert {step.calls[0].status for step in cut.steps} == {"format_error"}
    metrics = report([without_tokens(each) for each in (whole, cut, play())], load_space(), False)
    assert metrics["harness/replies_cut_off"] == len(cut.steps) / 3 > 0
    assert (metrics["harness/overflows"], metrics["harness/episodes_with_no_call"]) == (
        1 / 3,
        2 / 3,
    )


def test_a_sampler_that_gives_nothing_leaves_the_episode_unscored():
    record = play(complete=lambda _: Completion([]))
    assert record.reward is None
    assert "gave no tokens" in record.error


def test_a_row_made_for_other_tasks_is_refused():
    other = HarnessEnv(Ladder)
    other.family.task_ids = ["a", "c"]
    with pytest.raises(UsageError):
        play(row={**ROW, "hash": other.row_hash})


def counting(turns):
    return lambda ask: [ask(10 * turns + turn) for turn in range(turns)]


def test_rounds_hold_every_unfinished_episode_in_order():
    rounds, others_go_on = [], iter([True, True, True, False])

    def answer_all(questions):
        rounds.append(questions)
        return [-question for question in questions]

    results = play_in_rounds(
        [counting(2), counting(0), counting(1)], answer_all, lambda _: next(others_go_on)
    )
    assert rounds == [[20, 10], [21], []]
    assert results == [[-20, -21], [], [-10]]


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failed_round_lets_every_thread_go(error):
    def answer_all(questions):
        raise error

    with pytest.raises(error):
        play_in_rounds([counting(3), counting(0), counting(1)], answer_all)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("episode_")]
