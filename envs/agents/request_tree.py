"""Keeps what a program asked and what the policy replied, as an episode's steps."""

import json
from typing import Any

from harness_gym.envs.agents.dialects import Answer
from harness_gym.envs.agents.dialects.dialect import function_call
from harness_gym.rollouts import Sampled, StepRecord
from harness_gym.rollouts.loop import messages_kept
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.parsing.attempts import attempted_tool
from harness_space.parsing.call_blocks import read_blocks, read_request
from harness_space.parsing.reasoning import REASONING_FIELDS, reasoning_field, split_inline
from harness_space.parsing.reply import Reply, read_reply, text_of
from harness_space.parsing.sampled import annotated
from harness_space.parsing.text_calls import schemas_by_tool
from harness_space.steps import CallLog, Step

_CHARS_A_TOKEN = 4
# Reasoning, and the signatures of it that Gemini and OpenRouter want back.
_FOR_THE_SERVER = (*REASONING_FIELDS, "reasoning_details", "extra_content")


class Recorder:
    """With `native_tools`, a request that offers none is for a title or a summary, not a turn."""

    def __init__(self, native_tools: bool, max_reply_bytes: int) -> None:
        self.steps: list[StepRecord] = []
        self.tools: list[dict[str, Any]] = []
        self.turns = self.calls = 0
        self._native_tools, self._max_reply_bytes = native_tools, max_reply_bytes
        self._prompt: list[Message] = []
        self._replies: dict[str, Message] = {}

    def is_turn(self, observation: Observation) -> bool:
        return bool(observation["tools"]) or not self._native_tools

    def restored(self, observation: Observation) -> Observation:
        """With each reply's reasoning as the model gave it. Some servers refuse a turn without."""
        return {**observation, "messages": list(map(self._restored, observation["messages"]))}

    def add(self, observation: Observation, action: object, request_bytes: int) -> Answer:
        sampled = action if isinstance(action, Sampled) else Sampled(action)
        read = read_reply(annotated(sampled.action, sampled.sampling), self._max_reply_bytes)
        reply = self._reply(read, bool(observation["tools"]))
        self._replies[_key(reply)] = reply
        prompt, previous = observation["messages"], self._prompt
        kept = messages_kept(previous, prompt)
        segment = (self.steps[-1].segment if self.steps else 0) + (kept < len(previous))
        is_turn = self.is_turn(observation)
        phase = "act" if is_turn else "summarize"
        step = StepRecord(phase, segment, kept, prompt[kept:], reply, sampling=sampled.sampling)
        step.cut_off, step.call_error = read.cut_off, read.call_error
        step.unread_calls = _unread_calls(read, reply, observation["tools"])
        self.steps.append(step)
        self._prompt, self.tools = prompt, self.tools or observation["tools"]
        self.turns += is_turn
        # Programs compact by these counts, so a policy that gives none gets a rough guess.
        usage = sampled.sampling.get("usage") or {}
        reasoning = reasoning_field(reply)
        return Answer(
            f"reply{len(self.steps)}",
            {**reply, "reasoning_content": reasoning} if reasoning else reply,
            read.cut_off,
            usage.get("prompt_tokens") or request_bytes // _CHARS_A_TOKEN,
            usage.get("completion_tokens") or len(json.dumps(reply)) // _CHARS_A_TOKEN,
        )

    @property
    def has_answered(self) -> bool:
        last = self.steps[-1]
        return self._native_tools and last.phase == "act" and "tool_calls" not in last.reply

    @property
    def final_message(self) -> str:
        turns = [step for step in self.steps if step.phase == "act"]
        return read_blocks(turns[-1].reply["content"])[0] if turns else ""

    def steps_for_grader(self) -> list[Step]:
        """Calls under the program's own names. Their status is unknown, so no record has them."""
        outputs: dict[str, str] = {}
        for message in (each for step in self.steps for each in step.added):
            if message["role"] == "tool":
                outputs.setdefault(message["tool_call_id"], text_of(message))
        steps = []
        for step in self.steps:
            steps.append(Step("act", step.segment, step.reply))
            for call in step.reply.get("tool_calls", []):
                asked = read_request(call["function"]["name"], call["function"]["arguments"])
                if not asked.problem:
                    output = outputs.get(call["id"], "")
                    steps[-1].calls.append(CallLog("ok", output, asked.name, asked.arguments, 0))
        return steps

    def _reply(self, read: Reply, has_tools: bool) -> Message:
        """Calls written as text become real ones, as they do in our own harnesses."""
        inline_reasoning, content = split_inline(text_of(read.message))
        reply: Message = {"role": "assistant", "content": content, **_unseen(read.message)}
        if inline_reasoning and not reasoning_field(reply):
            reply["reasoning_content"] = inline_reasoning
        calls = [
            (call["function"]["name"], call["function"]["arguments"], _unseen(call))
            for call in read.message.get("tool_calls") or []
        ]
        if has_tools and not calls and any(request.name for request in read.requests):
            reply["content"] = read.text
            calls = [
                (request.name, json.dumps(request.arguments, ensure_ascii=False), {})
                for request in read.requests
                if request.name
            ]
        if calls:
            # Some programs strip an id to letters and digits, and some fail if one is repeated.
            reply["tool_calls"] = [
                {**function_call(f"call{number:05d}", name, arguments), **unseen}
                for number, (name, arguments, unseen) in enumerate(calls, self.calls + 1)
            ]
            self.calls += len(calls)
        return reply

    def _restored(self, message: Message) -> Message:
        given = self._replies.get(_key(message)) if message["role"] == "assistant" else None
        if given is None:
            return message
        restored = {key: value for key, value in message.items() if key not in REASONING_FIELDS}
        if calls := message.get("tool_calls"):
            unseen = {call["id"]: _unseen(call) for call in given.get("tool_calls", ())}
            restored["tool_calls"] = [{**call, **unseen.get(call["id"], {})} for call in calls]
        return {**restored, **_unseen(given)}


def _unseen(part: Message) -> Message:
    return {key: part[key] for key in _FOR_THE_SERVER if part.get(key)}


def _key(reply: Message) -> str:
    calls = reply.get("tool_calls")
    return str(calls[0]["id"]) if calls else text_of(reply).strip()


def _unread_calls(read: Reply, reply: Message, tools: list[dict[str, Any]]) -> int:
    if not tools or "tool_calls" in reply:
        return 0
    return int(bool(read.call_error or attempted_tool(reply["content"], schemas_by_tool(tools))))
