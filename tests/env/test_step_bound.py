"""One message cannot hold a step for long, and a busy machine does not stop quick calls."""

from types import SimpleNamespace

import pytest

from harness_gym.envs import Limits
from harness_space import UsageError
from harness_space.tools import dispatch
from support.chat import block, last_result
from support.playing import BASE, use
from support.tally import TallyWorld, tally_env


def statuses(env, message):
    env.reset(options={"harness": BASE})
    assert env.step(message)[4]["error"] == ""
    return [log.status for log in env.unwrapped.episode.dialogue.steps[-1].calls]


def test_128_hanging_commands_end_after_three_and_the_episode_goes_on(make):
    env = make(limits={"command_seconds": 0.2})
    hanging = block("execute_bash", {"command": "sleep 0.5"})
    assert statuses(env, hanging * 128) in (
        ["failed"] * ran + ["not_run"] * (128 - ran) for ran in (1, 2, 3)
    )
    assert "send it again" in env.unwrapped.episode.dialogue.steps[-1].calls[-1].output
    assert use(env, "file_editor", command="view", path=".").status != "not_run"


@pytest.mark.parametrize(
    ("seconds", "limits", "ran"),
    [
        ([60] * 128, {}, 3),
        ([59] * 128, {}, 4),
        ([14.9] * 128, {}, 128),
        ([14, 60, 14, 60, *[14] * 100, 60, 1], {}, 105),
        ([59, 59], {"step_seconds": 1}, 1),
        ([60] * 20, {"step_seconds": 600}, 10),
        ([600] * 5, {"command_seconds": 600}, 3),
    ],
)
def test_only_slow_calls_count_on_a_simulated_clock(monkeypatch, seconds, limits, ran):
    clock, pending, real = [0.0], iter(seconds), TallyWorld.call

    def timed(world, call):
        clock[0] += next(pending)
        return real(world, call)

    monkeypatch.setattr(dispatch, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(TallyWorld, "call", timed)
    env = tally_env(limits=limits)
    message = block("add_to_tally", {"amount": 1}) * len(seconds)
    assert statuses(env, message) == ["ok"] * ran + ["not_run"] * (len(seconds) - ran)
    pending = iter([1])
    again = env.step(env.action_for("add_to_tally", amount=0))[0]
    assert last_result(again) == f"The total is {ran}."


def test_step_seconds_must_be_positive():
    with pytest.raises(UsageError, match="step_seconds must be a positive number"):
        Limits(step_seconds=0)
