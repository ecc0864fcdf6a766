"""One episode's conversation under one harness.

A turn goes down and comes back once:

    assistant message -> workflow gate -> tool interface -> world
    next prompt <- context policy <- workflow cue <- observation wrapper
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from harness_space.calls import Briefing, Message
from harness_space.dispatch import Backend, Dispatcher
from harness_space.history import History
from harness_space.reply import Reply, read_reply
from harness_space.space import Harness
from harness_space.steps import Phase, Step
from harness_space.summary import mechanical_summary
from harness_space.templates import render
from harness_space.text import clip, encodable
from harness_space.tools import tool_interface

Observation = dict[str, Any]
Summarizer = Callable[[Observation], object]

SUMMARY_NOTE = "summary.md"


@dataclass(frozen=True, slots=True)
class DialogueOptions:
    max_turns: int = 50
    action_bytes: int = 1_000_000
    output_chars: int = 16_000
    fresh_names: bool = False
    summarizer: Summarizer | None = None


class Dialogue:
    """`end_reason` is empty until the policy answers, the world is done or the turns run out.

    Only acting turns count. Between two of them come at most a summary, a cue and one reminder,
    so every dialogue ends.
    """

    def __init__(
        self,
        harness: Harness,
        briefing: Briefing,
        world: Backend,
        seed: int,
        options: DialogueOptions,
    ) -> None:
        self.phase: Phase = "act"
        self.turn = 0
        self.end_reason = ""
        self.final_message = ""
        self.steps: list[Step] = []
        self.tools = tool_interface(
            harness, briefing.tools, str(seed) if options.fresh_names else ""
        )
        settings = harness.settings
        self._workflow, self._context = settings.workflow, settings.context
        self._world = world
        self._options = options
        self._dispatcher = Dispatcher(harness, self.tools, world, seed, options.output_chars)
        self._reminded = False
        self._summary_request_at = 0
        task = render(settings.prompt.task, task=encodable(briefing.task))
        self.history = History(
            [
                {"role": "system", "content": _system_prompt(harness, briefing.rules)},
                {"role": "user", "content": task},
            ]
        )
        if self._workflow.plan:
            self._cue("plan", self._workflow.plan)

    def observation(self) -> Observation:
        return {"messages": self.history.messages(), "tools": self.tools.schemas()}

    def action_for(self, tool: str, arguments: Mapping[str, Any]) -> Message:
        """The message that makes a canonical call. It has text whenever the workflow wants some."""
        name, shown = self.tools.encode(tool, arguments)
        function = {"name": name, "arguments": json.dumps(shown, ensure_ascii=False)}
        call = {"id": f"call_{len(self.steps)}", "type": "function", "function": function}
        text = f"Next I will call {name}." if self.phase in ("plan", "verify") else ""
        return {"role": "assistant", "content": text, "tool_calls": [call]}

    def step(self, action: object) -> None:
        reply = read_reply(action, self._options.action_bytes)
        step = Step(self.phase, self.history.segment, reply.message)
        self.steps.append(step)
        if self.phase == "summarize":
            step.calls = [self._dispatcher.skip() for _ in reply.requests]
            self._compact(reply.text, calls_dropped=bool(reply.requests))
        elif self.phase != "act" and not reply.text and not self._reminded:
            self._remind(reply, step)
        else:
            step.violation = self.phase != "act" and not reply.text
            if reply.requests:
                self._act(reply, step)
            else:
                self._take_text(reply)

    def _remind(self, reply: Reply, step: Step) -> None:
        step.reminded = self._reminded = True
        step.calls = [self._dispatcher.skip() for _ in reply.requests]
        self.history.add(reply.message)
        self._show_results(reply, step)
        self.history.say(render(self._workflow.reminder, phase=self.phase))

    def _take_text(self, reply: Reply) -> None:
        self.history.add(reply.message)
        if self.phase == "act":
            self.turn += 1
            self.final_message, self.end_reason = reply.text, "answer"
        else:
            self.history.say(render(self._workflow.proceed, phase=self.phase))
            self.phase = "act"

    def _act(self, reply: Reply, step: Step) -> None:
        self.phase = "act"
        step.calls = [self._dispatcher.run(request) for request in reply.requests]
        self.turn += 1
        self.history.add(reply.message, begins_turn=True)
        self._show_results(reply, step)
        if self._dispatcher.world_is_done:
            self.end_reason = "done"
        elif self.turn >= self._options.max_turns:
            self.end_reason = "max_turns"
        elif self.history.turns_in_view == self._context.compact_at:
            self._request_summary()
        else:
            self._verify_if_due()

    def _show_results(self, reply: Reply, step: Step) -> None:
        in_text = []
        for request, log in zip(reply.requests, step.calls, strict=True):
            shown = self._dispatcher.show(request, log)
            if request.call_id:
                self.history.add(
                    {"role": "tool", "tool_call_id": request.call_id, "content": shown}
                )
            else:
                in_text.append(f"<tool_response>\n{shown}\n</tool_response>")
        if in_text:
            # A tool message must answer a call with an id, and a call written in text has none.
            self.history.say("\n".join(in_text))

    def _request_summary(self) -> None:
        self._summary_request_at = len(self.history)
        self.history.say(render(self._context.request, keep=self._context.keep))
        self.phase = "summarize"
        if self._options.summarizer is not None:
            written = self._options.summarizer(self.observation())
            self._compact(read_reply(written, self._options.action_bytes).text)

    def _compact(self, summary: str, calls_dropped: bool = False) -> None:
        summary = clip(summary or mechanical_summary(self.steps), self._options.output_chars)
        location = self._world.save_note(SUMMARY_NOTE, summary) if self._context.to_file else ""
        handover = render(
            self._context.handover,
            summary=summary,
            location=location,
            keep=self._context.keep,
            calls_dropped=calls_dropped,
        )
        self.history.compact(handover.rstrip(), self._context.keep, self._summary_request_at)
        self.phase = "act"
        self._verify_if_due()

    def _verify_if_due(self) -> None:
        every = self._workflow.verify_every
        if every and self.turn % every == 0:
            self._cue("verify", self._workflow.verify)

    def _cue(self, phase: Phase, template: str) -> None:
        self.history.say(render(template, turn=self.turn, every=self._workflow.verify_every))
        self.phase, self._reminded = phase, False


@lru_cache(maxsize=1024)
def _system_prompt(harness: Harness, world_rules: tuple[str, ...]) -> str:
    prompt = harness.settings.prompt
    return render(prompt.system, rules=[*world_rules, *prompt.rules]).rstrip()
