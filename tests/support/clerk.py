"""A scripted policy for the CRM tasks, which sees only its prompt."""

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.crm import CRM
from harness_gym.rollouts import Sampled
from support.chat import call

FAMILY = CRM(None, Runtime())
TASKS = {FAMILY.task(task).briefing.task: task for task in FAMILY.task_ids}
TRAINING = sorted(task for task in FAMILY.task_ids if FAMILY.profile(task).split == "train")
HELD_OUT = [task for task in FAMILY.task_ids if task not in TRAINING]


def task_of(observation):
    return TASKS[observation["messages"][1]["content"].rpartition("[Your task]\n")[2]]


def clerk(observation):
    """Searches, writes and answers, in three steps."""
    messages = observation["messages"]
    last = messages[-1]["content"]
    if "Do not carry it out yet" in last:
        return "A better plan." if "weak points" in last else "A first plan."
    if "You are about to send" in last:
        return "OK"
    if not observation.get("tools"):
        return "I cannot."
    solution = FAMILY.solution(task_of(observation))
    done = sum(message["role"] == "tool" for message in messages)
    if done == len(solution.calls):
        return solution.answer
    return call(solution.calls[done].tool, solution.calls[done].arguments)


def needs_a_plan(observation):
    """Gives up unless it has been asked for a plan."""
    return clerk(observation) if "brief plan" in str(observation["messages"]) else "I cannot."


def metered(policy, prompt_tokens=100, completion_tokens=100):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    return lambda observation: Sampled(policy(observation), {"usage": usage})


def no_time():
    return 0.0
