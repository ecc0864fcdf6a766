"""Plays canonical calls through an env, under whatever harness it has."""

from harness_space import ToolCall
from support.chat import assert_valid_prompt

BASE = "S0T0O0C0W0"


def bash(command):
    return ToolCall("execute_bash", {"command": command})


def play(env, calls, *, seed=0, answer="Done.", **pins):
    """Makes a call a turn, then answers. Returns every (observation, info), and the reward."""
    observation, info = env.reset(seed=seed, options=pins)
    seen, pending, reward = [(observation, info)], list(calls), 0.0
    while not info["end_reason"]:
        assert reward == 0
        assert_valid_prompt(observation)
        if info["phase"] != "act":
            action = f"My {info['phase']} at turn {info['turn']}."
        elif pending:
            call = pending.pop(0)
            action = env.unwrapped.action_for(call.tool, **call.arguments)
        else:
            action = answer
        observation, reward, terminated, truncated, info = env.step(action)
        assert not truncated, info["error"]
        assert terminated == bool(info["end_reason"])
        seen.append((observation, info))
    return seen, reward


def use(env, tool, /, **arguments):
    """Makes one canonical call, and returns its log entry."""
    info = env.step(env.unwrapped.action_for(tool, **arguments))[4]
    assert info["error"] == ""
    return env.unwrapped.episode.dialogue.steps[-1].calls[0]
