"""The loop goes by what `reset` and `step` return."""

from functools import partial

import gymnasium as gym
import pytest
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward

from harness_gym.evaluation import evaluate
from harness_gym.policies.token_policy import Completion, TokenFormat
from harness_gym.rollouts import ContextOverflow, read_records, replay, run_episode
from harness_gym.schedule import Schedule
from harness_gym.sft import chat_rows, rerender
from harness_gym.training.rollout import RowWorkers
from support.byte_tokenizer import END, Bytes
from support.chat import block
from support.playing import BASE
from support.scripted_models import adder
from support.tally import tally_env

ADDITION = " Answer in French."


def reminded(env):
    def add(observation):
        observation["messages"][0]["content"] += ADDITION
        return observation

    return TransformObservation(env, add, env.observation_space)


def test_the_reward_is_the_sum_of_the_steps_and_the_score_stays_the_task_s():
    record = run_episode(TransformReward(tally_env(), lambda r: 10 * r - 1), adder, harness=BASE)
    assert (record.score, len(record.steps), record.reward) == (1, 5, 10 - 5)


def test_a_time_limit_stops_and_scores_the_episode():
    with gym.make("HarnessScaled-CRM-v0", max_episode_steps=3) as env:
        record = run_episode(env, lambda _: "<think>Hm.</think>", harness=BASE)
        assert (len(record.steps), record.end_reason, record.score) == (3, "time_limit", 0)
        assert replay(env, record).end_reason == "time_limit"


def overflowing(observation):
    if len(observation["messages"]) > 6:
        raise ContextOverflow
    return adder(observation)


@pytest.mark.parametrize(("limit", "policy"), [(3, adder), (99, overflowing)])
def test_an_early_ending_s_reward_passes_through_the_wrappers_too(limit, policy):
    env = TransformReward(TimeLimit(tally_env(), limit), lambda reward: 10 * reward)
    record = run_episode(env, policy, harness=BASE)
    assert (len(record.steps), record.score, record.reward) == (3, 0.75, 7.5)


def test_a_wrapper_that_ends_an_episode_gives_its_last_reward():
    class OneStep(gym.Wrapper):
        def step(self, action):
            observation, *_, info = self.env.step(action)
            return observation, -2.0, True, False, info

    record = run_episode(OneStep(tally_env()), adder, harness=BASE)
    assert (record.score, record.reward, record.end_reason) == (0.25, -2, "done")


@pytest.mark.parametrize("change", [lambda _: float("nan"), lambda reward: 1 / (reward - 1) ** 2])
def test_a_wrapper_that_fails_gives_0(change):
    record = run_episode(TransformReward(tally_env(), change), adder, harness=BASE)
    assert (record.score, record.reward, record.scorer_failed) == (0, 0, True)


def test_the_record_holds_what_the_policy_saw_even_if_it_then_changes_it():
    seen = []

    def policy(observation):
        seen.append([dict(message) for message in observation["messages"]])
        reply = adder(observation)
        observation["messages"][0]["content"] = "spoilt"
        return reply

    record = run_episode(reminded(tally_env()), policy, harness=BASE)
    assert list(record.prompts()) == seen
    assert all(prompt[0]["content"].endswith(ADDITION) for prompt in seen)


def wrapped(**arguments):
    return TransformReward(TimeLimit(reminded(tally_env(**arguments)), 2), lambda reward: -reward)


def test_wrappers_hold_in_evaluation_sft_and_training(tmp_path):
    evaluate(wrapped, adder, out=tmp_path, harnesses=BASE, limit=1)
    [evaluated] = read_records(tmp_path)
    [shown] = rerender(wrapped, [run_episode(tally_env(), adder, harness=BASE)], [BASE])
    reply = Completion([*block("add_to_tally", {"amount": 5}).encode(), END])
    row = next(Schedule(tally_env(harnesses=BASE), 1, 1).rows())
    tokens = TokenFormat(Bytes(), 10_000, 200)
    trained = RowWorkers(partial(wrapped, harnesses=BASE)).play(row, tokens.policy(lambda _: reply))
    for record in (evaluated, shown, trained):
        assert (record.score, record.reward, record.end_reason) == (0.5, -0.5, "time_limit")
    assert ADDITION in chat_rows(shown)[0]["prompt"][0]["content"]
    assert ADDITION.encode() in bytes(trained.steps[0].sampling["prompt_ids"])
