"""A family whose episodes differ within one group, in length, in reward and in being scored."""

import threading
from collections import Counter

from harness_gym import register_family
from harness_gym.envs import Briefing, Outage, Score, ToolResult, ToolSpec
from harness_gym.training import TrainingHook
from harness_space import UsageError

ENV_ID = "support.ladder:HarnessScaled-Ladder-v0"
COMPACTING = "S0T0O0C2W0"
CALL = '<tool_call>{"name":"up","arguments":{}}</tool_call>'
# C2 compacts after turns 6 and 9, so these have 1, 2, 3 and 1 segments.
HEIGHTS = (2, 7, 10, 3)
REWARDS = (3.0, 1.0, 2.0, None)

_opened, _lock = Counter(), threading.Lock()


class LadderWorld:
    def __init__(self, number, height, reward):
        self.briefing = Briefing(f"Ladder {number}.", (ToolSpec("up", "Climb.", {}),))
        self.left, self.reward = height, reward

    def call(self, call):
        self.left -= 1
        return ToolResult(str(self.left), done=not self.left)

    def save_note(self, name, text):
        return "a note"

    def score(self, ending):
        if self.reward is None:
            raise Outage("the checker is gone")
        return Score(self.reward / 4, reward=self.reward, terms={"left": self.left})

    def close(self):
        pass


class Ladder:
    """A task's worlds are ladders `first`, `first` + 1, ... in the order that they are opened."""

    source = "ladder"

    def __init__(self, tasks, runtime, heights=HEIGHTS, rewards=REWARDS, first=0):
        self.task_ids = ["a", "b"]
        self.heights, self.rewards, self.first, self.bonus = heights, rewards, first, 0

    def open(self, task_id, seed):
        with _lock:
            number = (self.first + _opened[task_id, seed]) % len(self.heights)
            _opened[task_id, seed] += 1
        reward = self.rewards[number]
        return LadderWorld(number, self.heights[number], reward and reward + self.bonus)

    def close(self):
        pass


class SetBonus:
    def __init__(self, bonus):
        self.bonus = bonus

    def __call__(self, env):
        env.unwrapped.family.unwrapped.bonus = self.bonus


class BonusHook(TrainingHook):
    """Adds 10 to every reward for each finished update, and keeps what it is told."""

    def __init__(self):
        self.calls, self.batches = [], []

    def before_batch(self, update, validation):
        self.calls.append(("validate" if validation else "play", update))
        return SetBonus(10 * update)

    def after_update(self, update, records):
        self.calls.append(("learnt", update))
        self.batches.append(records)
        return {"hook/episodes": len(records)}


class MistakenHook(TrainingHook):
    def __init__(self, bank=""):
        self.bank = bank

    def before_batch(self, update, validation):
        return self.refuse

    def refuse(self, env):
        raise UsageError("there is no such bank")


def ladder_number(tokenizer, prompt_ids):
    return int(tokenizer.decode(prompt_ids).split("Ladder ")[1][0])


def spelt_out(tokenizer, text=CALL):
    """A reply with a token for each character, which tokenizing its text would never give."""
    ids = [token for letter in text for token in tokenizer.encode(letter, add_special_tokens=False)]
    assert len(ids) > len(tokenizer.encode(text, add_special_tokens=False))
    return [*ids, tokenizer.eos_token_id]


def masked_runs(ids, mask):
    """The stretches of `ids` on which `mask` is 1."""
    runs, previous = [], 0
    for token, flag in zip(ids, mask, strict=True):
        if flag and not previous:
            runs.append([])
        if flag:
            runs[-1].append(token)
        previous = flag
    return runs


def forget_openings():
    _opened.clear()


register_family("Ladder", Ladder)
