"""Scripted policies with a known weakness, and simulated scores with known effects."""

import re

import numpy as np

from harness_gym.evaluation.design import shifted_design
from harness_gym.report.rows import Row
from harness_space import load_space
from harness_space.noise import stable_hash
from support.chat import call

SPACE = load_space("paper")


def tally_policy(shortfall, answer="Done."):
    """Adds 1 three times, and then the rest less `shortfall(request)`, out of 20.

    It sees only what a model would see, which by then shows its observations and its workflow.
    """

    def scripted(request):
        done = sum(message["role"] == "tool" for message in request["messages"])
        if done == 4:
            return answer
        tools = (tool["function"] for tool in request["tools"])
        tool = next(each for each in tools if "running total" in each["description"])
        (argument,) = tool["parameters"]["properties"]
        amount = 17 - shortfall(request) if done == 3 else 1
        return call(tool["name"], {argument: amount}, "I will add.", f"call_{done}")

    return scripted


def task_of(request):
    return re.search(r"Task (t\d+)", request["messages"][1]["content"])[1]


def has_opaque_tools(request):
    return any("without running it" in str(tool) for tool in request["tools"])


def has_o2_and_w1(request):
    text = str(request["messages"])
    return "<tool_result>" in text and "write a short plan" in text and "Progress check" not in text


def noise(request, most):
    """From 0 to `most`, and different for each task and harness."""
    return stable_hash(request["messages"], request["tools"]) % (most + 1)


def simulated_rows(seed, chance, tasks=50, design=None):
    """Pass-or-fail episodes. `chance(harness, ability, quirk)` takes two draws for each task."""
    generator = np.random.default_rng(seed)
    design = design or shifted_design(SPACE, seed, with_base=False)
    rows = []
    for task in map(str, range(tasks)):
        ability, quirk = generator.uniform(-1, 1, 2)
        for name, _ in design.choices_for(task):
            rows.append(Row(task, name, float(generator.random() < chance(name, ability, quirk))))
    return rows
