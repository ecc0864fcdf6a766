"""Scripted policies that read only the prompt, so they work behind a server, under any harness."""

import re

from harness_gym.envs.clawgym.tools import BASH
from support.chat import call
from support.tally import ADD


def call_to(observation, spec, value, text="On it."):
    """A call to the tool that `spec` describes, with its first required argument."""
    tools = (each["function"] for each in observation["tools"])
    tool = next(each for each in tools if each["description"] == spec.description)
    return call(tool["name"], {tool["parameters"]["required"][0]: value}, text)


def last_number(observation, pattern):
    results = (m["content"] for m in observation["messages"] if m["role"] == "tool")
    return max(map(int, re.findall(pattern, " ".join(results))), default=0)


def adder(observation, amount=5, goal=20):
    """Plays the tally family."""
    if last_number(observation, r"The total is (\d+)") >= goal:
        return "Done."
    return call_to(observation, ADD, amount)


def shell_user(observation, command="echo 42 > answer.txt", turns=1):
    """Runs `command` in each of `turns` turns, then answers."""
    done = last_number(observation, r"turn=(\d+)")
    if done >= turns:
        return "Done."
    return call_to(observation, BASH, f"{command}\necho turn={done + 1}")
