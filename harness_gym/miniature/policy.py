"""A bilinear softmax policy that sees only the prompt, and its policy gradient."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from harness_gym.miniature.features import (
    CONTEXT_SIZE,
    OPTION_SIZE,
    RECAP,
    Vector,
    View,
    command_features,
    hashed,
    read,
    tool_features,
)
from harness_gym.rollouts import Policy
from harness_space.calls import Message
from harness_space.dialogue import Observation

_FORMS = ("call", "text and call", "text")
_FORM_FEATURES = [hashed([f"form {form}"], OPTION_SIZE) for form in _FORMS]
# Text alone is a final answer. Were it as likely as the rest, no episode would last to a reward.
_FORM_PRIOR = np.array([0.0, -2.0, -6.0])


class Actor:
    """Plays one episode, keeping what the gradient needs.

    A reply is three choices: its form, a tool, and a command to give that tool. An option scores
    `option @ weights @ context`. Its text, if it has any, is a recap of the commands in view.
    """

    def __init__(self, weights: Vector, seed: int) -> None:
        self._weights, self._random = weights, Random(seed).random
        self.contexts: list[Vector] = []
        self._slopes: list[Vector] = []

    def __call__(self, observation: Observation) -> Message:
        view = self._look(observation)
        form = _FORMS[self._choose(_FORM_FEATURES, _FORM_PRIOR)]
        text = "" if form == "call" else RECAP + "; ".join(view.done)
        if form == "text":
            return {"role": "assistant", "content": text}
        tool = observation["tools"][self._choose(_tools(observation))]["function"]
        command = view.commands[self._choose(_commands(view))]
        arguments = json.dumps(dict.fromkeys(tool["parameters"]["properties"], command))
        function = {"name": tool["name"], "arguments": arguments}
        call = {"id": f"call_{len(self.contexts)}", "type": "function", "function": function}
        return {"role": "assistant", "content": text, "tool_calls": [call]}

    def imitate(self, teacher: Policy, observation: Observation) -> Any:
        """Gives the teacher's reply, and takes its tool and command for choices of its own."""
        view, reply = self._look(observation), teacher(observation)
        call = reply["tool_calls"][0]["function"]
        names = [tool["function"]["name"] for tool in observation["tools"]]
        [command] = json.loads(call["arguments"]).values()
        self._choose(_tools(observation), chosen=names.index(call["name"]))
        self._choose(_commands(view), chosen=view.commands.index(command))
        return reply

    def _look(self, observation: Observation) -> View:
        view = read(observation["messages"])
        self._scores = self._weights @ view.context
        self.contexts.append(view.context)
        self._slopes.append(np.zeros(OPTION_SIZE, np.float32))
        return view

    def _choose(self, options: list[Vector], prior: Any = 0.0, chosen: int | None = None) -> int:
        features = np.array(options)
        logits = features @ self._scores + prior
        chances = np.exp(logits - logits.max())
        totals = chances.cumsum()
        if chosen is None:
            chosen = min(int(totals.searchsorted(self._random() * totals[-1])), len(options) - 1)
        self._slopes[-1] += features[chosen] - chances @ features / totals[-1]
        return chosen

    def gradient(self) -> Vector:
        """Of the log-probability of all its choices, with respect to the weights."""
        gradient: Vector = np.array(self._slopes).T @ np.array(self.contexts)
        return gradient


def _tools(observation: Observation) -> list[Vector]:
    functions = (tool["function"] for tool in observation["tools"])
    return [tool_features(function["name"], function["description"]) for function in functions]


def _commands(view: View) -> list[Vector]:
    done = set(view.done)
    return [command_features(command, view.task, command in done) for command in view.commands]


class Learner:
    """Adam on the policy gradient. One step is taken on a batch, so no ratio needs clipping."""

    def __init__(self, learning_rate: float, weights: Vector | None = None) -> None:
        blank = np.zeros((OPTION_SIZE, CONTEXT_SIZE), np.float32)
        self.weights: Vector = blank if weights is None else weights.copy()
        self._rate, self._updates = learning_rate, 0
        self._mean, self._square = np.zeros_like(self.weights), np.zeros_like(self.weights)

    def update(self, actors: Sequence[Actor], advantages: Sequence[float | None]) -> None:
        scored = [(a, gain) for a, gain in zip(actors, advantages, strict=True) if gain is not None]
        if not any(gain for _, gain in scored):
            return
        gradient = np.zeros_like(self.weights)
        for actor, gain in scored:
            if gain:
                gradient += gain * actor.gradient()
        gradient /= sum(len(actor.contexts) for actor, _ in scored)
        self._updates += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        mean = self._mean / (1 - 0.9**self._updates)
        square = self._square / (1 - 0.999**self._updates)
        self.weights += self._rate * mean / (np.sqrt(square) + 1e-4)
