import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_gym.rollouts import EpisodeRecord, StepRecord
from harness_gym.training import (
    Sample,
    batch_metrics,
    episode_samples,
    grpo_advantages,
    ppo_targets,
)
from harness_space import UsageError
from harness_space.steps import CallLog


def episode(*turns, reward=1.0, task="t", harness="S0T0O0C0W0", seed=0, **fields):
    keys = ("prompt_ids", "completion_ids", "logprobs")
    steps = [
        StepRecord("act", 0, 0, [], {}, sampling=dict(zip(keys, t, strict=False))) for t in turns
    ]
    score = None if reward is None else reward / 10
    return EpisodeRecord("", "", task, harness, seed, score, reward, "done", steps=steps, **fields)


def test_turns_join_until_the_token_prefix_breaks():
    record = episode(
        ([1, 2], [3, 4], [-0.1, -0.2]),
        ([1, 2, 3, 4, 5], [6], [-0.3]),
        ([1, 9, 6, 7], [8], [-0.4]),
        ([1, 9, 6, 7, 8], [2], [-0.5]),
    )
    assert episode_samples(record) == [
        Sample([1, 2], [3, 4, 5, 6], [1, 1, 0, 1], [-0.1, -0.2, 0.0, -0.3]),
        Sample([1, 9, 6, 7], [8, 2], [1, 1], [-0.4, -0.5]),
    ]


def test_a_reply_that_was_tokenized_again_starts_a_sample():
    samples = episode_samples(episode(([1], [2, 3]), ([1, 23, 4], [5])))
    assert [(s.prompt_ids, s.response_ids, s.logprobs) for s in samples] == [
        ([1], [2, 3], None),
        ([1, 23, 4], [5], None),
    ]


tokens = st.lists(st.integers(0, 2), min_size=1, max_size=3)


@given(st.lists(st.tuples(st.booleans(), tokens, tokens), max_size=6))
def test_each_sampled_token_has_loss_once_and_its_own_context(script):
    turns, seen = [], []
    for extends, shown, reply in script:
        turns.append(((seen if extends else []) + shown, reply))
        seen = turns[-1][0] + reply
    trained = [
        (sample.prompt_ids + sample.response_ids[:at], sample.response_ids[at])
        for sample in episode_samples(episode(*turns))
        for at, flag in enumerate(sample.loss_mask)
        if flag
    ]
    assert trained == [
        (p + reply[:at], reply[at]) for p, reply in turns for at in range(len(reply))
    ]


def test_an_unscored_episode_has_no_samples():
    assert episode_samples(episode(([1], [2]), reward=None)) == []


@pytest.mark.parametrize(
    ("turn", "message"), [((), "step 0 of t .* no token ids"), (([1], [2], []), "0 logprobs for 1")]
)
def test_missing_tokens_are_refused(turn, message):
    with pytest.raises(UsageError, match=message):
        episode_samples(episode(turn))


def test_grpo_counts_rollouts_not_segments_and_leaves_out_the_unscored():
    three_segments = episode(([1], [2]), ([3], [4]), ([5], [6]), reward=3.0)
    group = [three_segments, episode(reward=None), episode(reward=1.0), episode(reward=-1.0)]
    assert grpo_advantages(group, scale=False) == [2.0, None, 0.0, -2.0]
    assert grpo_advantages(group) == pytest.approx([1.0, None, 0.0, -1.0])


@pytest.mark.parametrize("other", [{"task": "u"}, {"harness": "S1T0O0C0W0"}, {"seed": 1}])
def test_a_group_shares_task_harness_and_seed(other):
    records = [episode(reward=0.0), episode(reward=9.0, **other), episode(reward=2.0)]
    assert grpo_advantages(records, scale=False) == [-1.0, 0.0, 1.0]


def test_equal_rewards_give_exactly_no_advantage():
    assert grpo_advantages([episode(reward=0.1)] * 3, epsilon=0) == [0.0] * 3


MASKS, VALUES = [[1, 0, 1], [1]], [[0.5, 99.0, 0.25], [1.0]]


def test_undiscounted_ppo_returns_are_the_reward_in_every_segment():
    advantages, returns = ppo_targets(MASKS, VALUES, 2.0)
    assert returns == [[2.0, 0.0, 2.0], [2.0]]
    assert advantages == [[1.5, 0.0, 1.75], [1.0]]


def test_discounting_runs_across_segments_and_skips_tool_results():
    assert ppo_targets(MASKS, VALUES, 2.0, gamma=0.5)[1] == [[0.5, 0.0, 1.0], [2.0]]
    # The TD errors are -0.375, 0.25 and 1, and each step back weighs the later ones by 0.25.
    advantages, _ = ppo_targets(MASKS, VALUES, 2.0, gamma=0.5, lam=0.5)
    assert advantages == [[-0.25, 0.0, 0.5], [1.0]]


def test_values_must_match_the_masks():
    with pytest.raises(UsageError, match=r"\[3, 1\] response tokens, but \[3\] values"):
        ppo_targets(MASKS, VALUES[:1], 1.0)


def test_the_log_has_reward_and_format_errors_for_each_realization():
    base = episode((), reward=1.0, terms={"speed": 0.5})
    base.steps[0].calls = [CallLog("ok", ""), CallLog("failed", ""), CallLog("not_run", "")]
    opaque = episode((), reward=4.0, harness="S0T2O0C0W0")
    opaque.steps[0].calls = [CallLog("format_error", ""), CallLog("distractor", "")]
    lost = episode((), reward=None, harness="S1T2O0C0W0")
    metrics = batch_metrics([base, opaque, lost])
    assert [metrics[f"reward/{label}"] for label in ("S0", "T0", "T2")] == [2.5, 1.0, 4.0]
    assert [metrics[f"format_errors/{label}"] for label in ("S0", "T0", "T2")] == [0.25, 0.0, 0.5]
    assert (metrics["score"], metrics["terms/speed"], metrics["ends/done"]) == (0.25, 0.25, 1.0)
    assert metrics["unscored"] == pytest.approx(1 / 3)
    assert "reward/S1" not in metrics
    assert batch_metrics([lost]) == {"unscored": 1.0}
