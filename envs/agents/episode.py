"""An episode in which the observation is an agent's request, and the action the reply to it."""

import json
import marshal
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from harness_gym.envs.agents.dialects import Answer
from harness_gym.envs.agents.relay import Exchange
from harness_gym.envs.agents.replies import for_agent, with_call_ids, with_real_calls
from harness_gym.envs.agents.request_tree import RequestTree
from harness_gym.envs.agents.world import AgentWorld
from harness_gym.envs.core.cancellation import outside_env
from harness_gym.envs.core.episode import Episode, LiveEpisode
from harness_gym.envs.core.failures import ContextOverflow, Model, Origin, Outage, is_model_down
from harness_gym.envs.core.family import Ending, Family, Score
from harness_space import Harness
from harness_space.calls import Message
from harness_space.dialogue import DialogueOptions, Observation
from harness_space.in_flight import Variation
from harness_space.parsing.attempts import attempted_tool
from harness_space.parsing.reply import read_reply, text_of
from harness_space.parsing.text_calls import schemas_by_tool
from harness_space.steps import CallLog, Phase, Step
from harness_space.text import clip, encodable

# Side calls and refused requests are no turns, but must not go on for ever.
_SPARE_REQUESTS = 10
_CHARS_A_TOKEN = 4
_BAD_REQUEST = (400, 413, 422)
_TITLE = re.compile(r"\b(title|headline)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Refusal:
    """An action that says that the model's server would not take the request."""

    is_overflow: bool


class AgentEpisode(LiveEpisode):
    dialogue: Any

    def __init__(
        self, family: Family, task: str, harness: Harness, seed: int, options: DialogueOptions
    ) -> None:
        self.harness = harness
        self.dialogue = AgentDialogue(
            Variation(harness, seed, options.fresh_names, options.max_turns), options
        )
        Episode.__init__(self, family, task, seed)

    def evidence(self) -> dict[str, Any]:
        answer = self.dialogue.final_message
        return {**super().evidence(), **({"answer": answer} if answer else {})}

    def note_usage(self, usage: Mapping[str, Any]) -> None:
        self.dialogue.usage = usage

    def refusal_for(self, error: Exception, policy: Model) -> Refusal | None:
        """The action by which the agent hears of the policy's error, if it is to hear of it.

        On an overflow it may shorten its history. And where the policy's own code can send
        requests, one that the server refuses must not be a way to go unscored.
        """
        dialogue = self.dialogue
        if isinstance(error, ContextOverflow):
            return Refusal(True) if dialogue.turn or dialogue.phase == "side" else None
        if not dialogue.turn or not cast(AgentWorld, self.world).runs_policy_code:
            return None
        with outside_env():
            is_bad_request = getattr(error, "status", None) in _BAD_REQUEST
            return Refusal(False) if is_bad_request or not is_model_down(policy, error) else None

    def _begin(self) -> None:
        self.dialogue.begin(cast(AgentWorld, self.world))

    def _grade(self, reason: str) -> Score:
        dialogue = self.dialogue
        dialogue.mark_titles()
        turns = [step for step in dialogue.steps if step.phase == "act"]
        score = self.world.score(Ending(reason, dialogue.final_message, turns))
        return replace(score, detail="; ".join(filter(None, (score.detail, dialogue.complaint))))

    def _origin(self, error: BaseException) -> Origin:
        return "world"


class AgentDialogue:
    """Has those members of a `Dialogue` that the env and the rollout loop use."""

    def __init__(self, variation: Variation, options: DialogueOptions) -> None:
        self.phase: Phase = "act"
        self.turn = 0
        self.end_reason = self.final_message = self.complaint = ""
        self.steps: list[Step] = []
        self.history = RequestTree()
        self.usage: Mapping[str, Any] = {}
        self._variation, self._options = variation, options
        self._requests_left = 2 * options.max_turns + _SPARE_REQUESTS
        unopened = {"role": "user", "content": "This task could not be opened."}
        self._request: Observation = {"messages": [unopened], "tools": []}
        self._shown = self._request
        self._has_overflowed = False
        self._own_ids: dict[str, str] = {}
        self._unanswered: dict[str, CallLog] = {}
        self._answers: dict[int, tuple[Answer, bool]] = {}
        self._titles: list[tuple[Step, str]] = []

    def begin(self, world: AgentWorld) -> None:
        self._world, self._seconds_left = world, world.seconds
        self._await_request()

    def observation(self) -> Observation:
        shown = self._shown
        messages = [with_call_ids(message, self._own_ids) for message in shown["messages"]]
        # The quickest copy. In this version of the format, no two parts of it are one object.
        return cast(Observation, marshal.loads(marshal.dumps({**shown, "messages": messages}, 2)))

    def action_for(self, tool: str, arguments: Mapping[str, Any]) -> Message:
        name, shown = self._variation.encode(self._request, tool, arguments)
        function = {"name": name, "arguments": json.dumps(shown, ensure_ascii=False)}
        call = {"id": f"call_{len(self.steps)}", "type": "function", "function": function}
        return {"role": "assistant", "content": "", "tool_calls": [call]}

    def renamings_from(self, other: Variation) -> dict[str, str]:
        """From the names that `other` would show for the latest request's tools, to ours."""
        request = self._request
        other.request(request)
        names = (tool["function"]["name"] for tool in request["tools"])
        return {
            other.encode(request, name, {})[0]: self._variation.encode(request, name, {})[0]
            for name in names
        }

    def step(self, action: object) -> None:
        self._has_overflowed = isinstance(action, Refusal) and action.is_overflow
        if isinstance(action, Refusal):
            self._exchange.refuse(action.is_overflow)
        elif (reply := self._take_reply(action)) is None:
            # The model called only tools that the agent does not have, and has their results.
            self._shown = self._variation.request(self._request)
            self.end_reason = "max_turns" if self.turn >= self._options.max_turns else ""
            return
        else:
            self._answer(reply)
        self._await_request()

    def mark_titles(self) -> None:
        """Only those that went nowhere, since a title may be the task itself, or a step of it."""
        answer = self.final_message.strip()
        if len(self._titles) < self.turn:
            for step, title in self._titles:
                if not answer or (title not in answer and answer not in title):
                    step.phase = "side"
                    self.turn -= 1
        self._titles = []

    def _take_reply(self, action: object) -> Message | None:
        """Gives it in the agent's own terms."""
        read, tools = read_reply(action, self._options.action_bytes), self._shown["tools"]
        may_call = bool(tools) and self._shown.get("tool_choice") != "none"
        message = with_real_calls(read) if may_call else read.message
        step = Step(self.phase, self.history.segment, message)
        step.cut_off, step.call_error = read.cut_off, read.call_error
        self.steps.append(step)
        if calls := message.get("tool_calls"):
            # Some agents strip an id to letters and digits, and some fail if one is repeated.
            ids = {c["id"]: f"call{n:05d}" for n, c in enumerate(calls, len(self._own_ids) + 1)}
            self._own_ids |= {ours: own for own, ours in ids.items()}
            message = with_call_ids(message, ids)
        elif may_call:
            tried = read.call_error or attempted_tool(text_of(message), schemas_by_tool(tools))
            step.unread_calls = int(bool(tried))
        if self.phase == "side":
            return message
        self.turn += 1
        if self.may_be_side_call:
            self._titles.append((step, read.text.strip()))
        turn = self._variation.reply(self._request, message)
        step.calls = turn.calls
        for call, log in zip(message.get("tool_calls") or (), turn.calls, strict=True):
            if not log.output:
                self._unanswered[call["id"]] = log
        return turn.message

    @property
    def may_be_side_call(self) -> bool:
        request = self._request
        if self.phase == "side":
            return True
        if self._world.knows_side_calls or request["tools"] or "response_format" in request:
            return False
        return bool(_TITLE.search(text_of(request["messages"][0])))

    def _answer(self, reply: Message) -> None:
        self.history.add_reply(reply)
        exchange, usage, self.usage = self._exchange, self.usage, {}
        # Agents compact by these counts, so a policy that gives none gets a rough guess.
        answer = Answer(
            f"reply{len(self.steps)}",
            for_agent(reply),
            self.steps[-1].cut_off,
            usage.get("prompt_tokens") or exchange.size // _CHARS_A_TOKEN,
            usage.get("completion_tokens") or len(json.dumps(reply)) // _CHARS_A_TOKEN,
        )
        self._answers[exchange.digest] = answer, exchange.is_abandoned()
        exchange.answer(answer)

    def _await_request(self) -> None:
        try:
            exchange = self._next_new_request()
        except TimeoutError:
            return self._end("time_limit", f"the agent took over {self._world.seconds:g} seconds")
        if exchange is None:
            return self._take_outcome()
        request = exchange.observation
        self._take_results(request["messages"])
        is_side = self._world.is_side_call(request)
        self._requests_left -= 1
        if self._requests_left < 0 or (not is_side and self.turn >= self._options.max_turns):
            return self._end("max_turns", "" if self.turn else "it made only side calls")
        self._exchange, self.phase = exchange, "side" if is_side else "act"
        self._request = {**request, "messages": self.history.enter(request["messages"])}
        self._shown = self._request if is_side else self._variation.request(self._request)

    def _next_new_request(self) -> Exchange | None:
        """A client that tires of waiting asks again, and gets the reply that it missed.

        An agent that has had its reply and asks the same again wants another.
        """
        while True:
            started = time.monotonic()
            with outside_env():
                exchange = self._world.relay.next(self._seconds_left)
            self._seconds_left -= time.monotonic() - started
            if exchange is None:
                return None
            answer, was_missed = self._answers.get(exchange.digest, (None, False))
            if exchange.is_abandoned():
                exchange.drop()
            elif answer and (was_missed or exchange.is_retry):
                self._answers[exchange.digest] = answer, False
                exchange.answer(answer)
            else:
                return exchange

    def _take_results(self, messages: list[Message]) -> None:
        for message in messages:
            if log := self._unanswered.pop(message.get("tool_call_id") or "", None):
                log.output = text_of(message)
        if self._titles:
            text = "\n".join(map(text_of, messages))
            self._titles = [each for each in self._titles if not each[1] or each[1] not in text]

    def _take_outcome(self) -> None:
        last_turn = next((step for step in reversed(self.steps) if step.phase == "act"), None)
        outcome = self._world.outcome(last_turn)
        self.final_message = encodable(outcome.answer or "")
        self._end("agent_failed" if outcome.answer is None else "answer", outcome.complaint)

    def _end(self, reason: str, complaint: str) -> None:
        if not self.turn or (complaint and not self._has_overflowed):
            said = f"{complaint} {self._world.relay.last_refusal}".strip()
            self.complaint = clip(encodable(said), 2000)
        if not self.turn:
            why = self.complaint or "it never used the address that it was given"
            raise Outage(f"the agent ended before its first turn: {why}")
        self.end_reason = "context_overflow" if self._has_overflowed else reason
