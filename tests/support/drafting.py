"""Scripted models for the Harness MDP. They read the hidden solutions, so they are no models."""

import random

from harness_gym.controllers.mdp import ACTIONS
from harness_gym.controllers.mdp.prompts import draft_text
from harness_gym.envs import ToolCall
from harness_gym.envs.criteria import Draft
from harness_gym.envs.crm import CRM

_FAMILY = CRM(per_operation=25)
_TASKS = {task.briefing.task: task for task in map(_FAMILY.task, _FAMILY.task_ids)}


def asked(prompt):
    return prompt["messages"][-1]["content"]


def _task(prompt):
    return _TASKS[asked(prompt).partition("\n\n")[0]]


def solves(prompt):
    return draft_text(_task(prompt).solution)


def improves_after_a_check(prompt):
    """Leaves the calls out, until a check tells it so."""
    is_right = "Not met:" in asked(prompt) or "Your draft:\n<tool_call>" in asked(prompt)
    return solves(prompt) if is_right else _task(prompt).solution.answer


class NeverImproves:
    """Each draft is right by the toss of a coin, and wrong in a way that no check can see."""

    def __init__(self, seed=0):
        self._coin = random.Random(seed)

    def __call__(self, prompt):
        task = _task(prompt)
        if "Reply with the call alone" in asked(prompt):
            return draft_text(Draft("", task.solution.calls[:1]))
        tool, given = task.solution.calls[-1].tool, dict(task.solution.calls[-1].arguments)
        if self._coin.random() < 0.5:
            if task.subtype == "create":
                given["name"], given["company"] = given["company"], given["name"]
            elif task.subtype == "merge":
                given = dict(zip(given, reversed(given.values()), strict=True))
            else:
                given["contact_id"] = next(k for k in task.contacts if k != given["contact_id"])
        return draft_text(Draft(task.solution.answer, (ToolCall(tool, given),)))


def take(env, actions):
    """Takes the actions that a string names, and returns the last step's result."""
    return [env.step(ACTIONS.index(action)) for action in actions.split()][-1]
