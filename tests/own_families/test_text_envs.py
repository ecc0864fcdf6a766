"""`register_text_env`."""

import gymnasium as gym
import pytest

from harness_gym import check_family, register_text_env
from harness_gym.envs import ToolCall
from harness_space import UsageError, harness_set, load_space
from support.playing import play


class Countdown:
    """The older Gym's interface, with no seed."""

    closed = 0

    def reset(self):
        self.left = 7
        return "Count down from 7."

    def step(self, text):
        right = text == str(self.left)
        self.left -= right
        return {"left": self.left}, 0.5 if right else -1, not self.left, {"left": self.left}

    def close(self):
        Countdown.closed += 1


def moves(*texts):
    return [ToolCall("act", {"command": str(text)}) for text in texts]


def test_the_score_is_the_sum_of_the_rewards_under_every_training_harness(make):
    env, closed = make(register_text_env("Count", Countdown, seeds=[3])), Countdown.closed
    for harness in harness_set("train", load_space()):
        seen, reward = play(env, moves(0, *range(7, 0, -1)), harness=harness.name)
        assert (reward, seen[-1][1]["end_reason"], seen[-1][1]["task"]) == (2.5, "done", "seed-3")
    assert Countdown.closed == closed + 18
    check_family(env.spec.id)


def test_a_score_of_one_s_own(make):
    env = make(register_text_env("Count", Countdown, score=lambda rewards, info: info["left"]))
    assert play(env, moves(7, 6))[1] == 5


def test_a_gymnasium_env_s_task_is_its_seed(make):
    def games():
        return gym.make("ALFWorldText-v0", tasks="generated:5")

    env, bare = make(register_text_env("Rooms", games, seeds=range(3))), games()
    for seed in range(3):
        seen, _ = play(env, moves("look"), task=f"seed-{seed}", harness="S0T0O0C0W0", seed=9)
        texts = [message["content"] for message in seen[1][0]["messages"]]
        assert [texts[1], texts[3]] == [bare.reset(seed=seed)[0], bare.step("look")[0]]


def test_mistakes_are_named(make):
    with pytest.raises(UsageError, match="each episode needs one"):
        register_text_env("Count", Countdown())
    with pytest.raises(UsageError, match="needs reset and step"):
        make(register_text_env("Count", object)).reset()
    odd = type("Odd", (Countdown,), {"step": lambda self, text: (True, {})})
    env = make(register_text_env("Count", odd))
    env.reset(options={"harness": "S0T0O0C0W0"})
    with pytest.raises(UsageError, match="step must give"):
        env.step(env.unwrapped.action_for("act", command="7"))
