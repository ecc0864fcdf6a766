"""Scripted policies with a known weakness, and simulated scores with known effects."""

import re
from dataclasses import replace

import numpy as np

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.design import shifted_design
from harness_gym.report.rows import Row
from harness_space import load_space
from harness_space.hashing import stable_hash
from support.chat import call
from support.tally import Tally

SPACE = load_space("paper")


class _TellingTally(Tally):
    harness = ""

    def open(self, task_id, seed):
        world = super().open(task_id, seed)
        text = f"Task {task_id} under {self.harness}: reach 20."
        world.briefing = replace(world.briefing, task=text)
        return world


class TellingEnv(HarnessEnv):
    """Its tasks name their harness, so that a script need not know how any harness is worded."""

    def __init__(self, **arguments):
        super().__init__(_TellingTally, **arguments)

    def reset(self, *, seed=None, options=None):
        self.family.unwrapped.harness = options["harness"]
        return super().reset(seed=seed, options=options)


def tally_policy(shortfall, answer="Done."):
    """Adds 1 three times, and then the rest less `shortfall(request)`, out of 20."""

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
    """The tally has two tools and the side file one. Only T2 adds six distractors."""
    return len(request["tools"]) == 3 + 6


def is_under(request, *labels):
    """For a request of `TellingEnv`."""
    harness = re.search(r"Task t\d+ under (\w+)", request["messages"][1]["content"])[1]
    return all(label in harness for label in labels)


def noise(request, most):
    """From 0 to `most`, drawn for each task and harness of `TellingEnv`."""
    task = re.search(r"Task t\d+ under \w+", request["messages"][1]["content"])[0]
    return stable_hash(task) % (most + 1)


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
