"""The levers that change how the model is asked: plans, reviews, turning back, and the budget."""

import json
import re
from dataclasses import replace
from typing import Any

from harness_gym.controllers.frozen_model import FrozenModel, ModelReply
from harness_gym.controllers.levers.configuration import Levers
from harness_gym.rollouts import StepRecord
from harness_gym.rollouts.loop import NoMoreReplies, messages_kept
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.text import clip

PLAN = "Before you start, write a brief plan. Do not carry it out yet."
REVISE = "Find the weak points of that plan, and write a better one. Do not carry it out yet."
PROCEED = "Now carry out the task."
TURN_BACK = "That answer was not accepted. Call at least one tool first."
REVIEW = (
    "You are about to send this:\n\n{proposal}\n\nCheck it against the task. If it is right, reply "
    "OK. If not, make the right tool call now, or write FIX: and then your whole final message."
)
_FIX = re.compile(r"^[ \t*#]*FIX:\**[ \t]*\n?", re.MULTILINE)
_PROPOSAL_CHARS = 16_000


class OutOfSteps(NoMoreReplies):
    """The rollout loop scores an episode as it stands when its policy has no room to go on."""


class SteeredPolicy:
    """One episode's policy. It may ask the model several times for each action that it gives."""

    def __init__(self, model: FrozenModel, levers: Levers) -> None:
        self._model, self._levers = model, levers
        self.turns = 0
        self.is_out_of_steps = self.is_unreadable = False
        self._has_called = self._has_checked = False
        self._messages: list[Message] = []
        self._taken = 0
        self._asked: list[tuple[str, list[Message], ModelReply]] = []
        self._acted: list[int] = []

    def __call__(self, observation: Observation) -> Any:
        messages, tools = observation["messages"], observation["tools"]
        self._messages += messages[self._taken :]
        self._taken = len(messages)
        if not self._asked:
            self._plan(tools)
        while self.turns < self._levers.max_steps:
            self.turns += 1
            reply = self._reviewed(self._ask("act", [], tools), tools)
            calls = any(not request.problem for request in reply.requests)
            self._has_called |= calls
            self.is_unreadable = not reply.text and not calls
            if reply.requests or not self._must_call(tools):
                return reply.as_action()
            self._acted.pop()
            self._messages += [reply.message, _user(TURN_BACK)]
        self.is_out_of_steps = True
        raise OutOfSteps

    def steps(self, played: list[StepRecord]) -> list[StepRecord]:
        """Every request to the model. `played` are those that the env saw, with their results."""
        results = dict(zip(self._acted, played, strict=False))
        steps: list[StepRecord] = []
        previous: list[Message] = []
        segment = 0
        for index, (phase, prompt, reply) in enumerate(self._asked):
            kept = messages_kept(previous, prompt)
            segment += kept < len(previous)
            step = reply.as_step(phase, prompt[kept:], segment)
            ran = results.get(index, step)
            steps.append(replace(step, kept=kept, calls=ran.calls, unread_calls=ran.unread_calls))
            previous = prompt
        return steps

    def _must_call(self, tools: list[Message]) -> bool:
        return self._levers.tool_policy == "always" and bool(tools) and not self._has_called

    def _plan(self, tools: list[Message]) -> None:
        if self._levers.planning_policy == "none":
            return
        exchange = [_user(PLAN)]
        plan = self._plan_from(exchange, tools)
        if self._levers.planning_policy == "plan_and_revise":
            plan = self._plan_from([*exchange, _model(plan), _user(REVISE)], tools) or plan
        if plan:
            self._messages += [*exchange, _model(plan), _user(PROCEED)]

    def _plan_from(self, exchange: list[Message], tools: list[Message]) -> str:
        """A model that is eager to call tools gives its plan as calls, which do not run."""
        reply = self._ask("plan", exchange, tools)
        return reply.text or _proposal(reply)

    def _reviewed(self, reply: ModelReply, tools: list[Message]) -> ModelReply:
        """Only a clear fix replaces a reply, so a review's chatter never becomes the answer."""
        self._acted.append(len(self._asked) - 1)
        policy = self._levers.verification_policy
        is_final = not reply.requests and not self._must_call(tools)
        is_due = policy == "final_check" and is_final and not self._has_checked
        if not is_due and policy != "stepwise":
            return reply
        self._has_checked = True
        request = REVIEW.format(proposal=_proposal(reply) or "(nothing)")
        review = self._ask("verify", [_user(request)], tools)
        if not any(not request.problem for request in review.requests):
            marker = _FIX.search(review.text)
            if not marker or not (fixed := review.text[marker.end() :]):
                return reply
            review = ModelReply(_model(fixed), fixed, [], review.sampling)
        self._acted[-1] = len(self._asked) - 1
        return review

    def _ask(self, phase: str, extra: list[Message], tools: list[Message]) -> ModelReply:
        prompt = [*self._messages, *extra]
        reply = self._model.ask(prompt, tools)
        self._asked.append((phase, prompt, reply))
        return reply


def _proposal(reply: ModelReply) -> str:
    calls = (
        f"A call to {each.name} with {json.dumps(each.arguments, ensure_ascii=False)}"
        for each in reply.requests
        if not each.problem
    )
    return clip("\n".join(filter(None, [reply.text, *calls])), _PROPOSAL_CHARS)


def _user(text: str) -> Message:
    return {"role": "user", "content": text}


def _model(text: str) -> Message:
    return {"role": "assistant", "content": text}
