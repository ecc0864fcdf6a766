"""One episode's conversation under one harness.

A turn goes down and comes back once:

    assistant message -> workflow gate -> tool interface -> world
    next prompt <- context policy <- workflow cue <- observation wrapper
"""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from harness_space.answer_gate import AnswerGate
from harness_space.calls import Briefing, Message
from harness_space.context.history import History
from harness_space.context.rebuilding import Rebuilder
from harness_space.context.summary import mechanical_summary
from harness_space.parsing.format_errors import add_format_errors
from harness_space.parsing.reply import Reply, read_reply
from harness_space.prompts import system_prompt, task_prompt
from harness_space.space import Harness
from harness_space.steps import Phase, Step
from harness_space.templates import render
from harness_space.text import clip, encodable
from harness_space.tools.dispatch import Dispatcher
from harness_space.tools.interface import tool_interface
from harness_space.world import DialogueWorld

Observation = dict[str, Any]
Summarizer = Callable[[Observation], object]

SUMMARY_NOTE = "summary.md"
FREE_TURNS_PER_TURN = 4
USER_WROTE = "The user then wrote:"
_LONG_HISTORY = 200


@dataclass(frozen=True, slots=True)
class DialogueOptions:
    max_turns: int = 50
    action_bytes: int = 1_000_000
    output_chars: int = 16_000
    fresh_names: bool = False
    summarizer: Summarizer | None = None
    command_seconds: float = 60
    step_seconds: float | None = None
    fair_renaming: bool = False


class Dialogue:
    """`end_reason` is empty until the policy answers, the world is done or the turns run out.

    Only acting turns count. Between two of them come at most a summary, a cue and one reminder,
    and free turns and answers sent back have bounds of their own, so every dialogue ends. An answer
    to which the world's user replies is an acting turn too.
    """

    def __init__(
        self,
        harness: Harness,
        briefing: Briefing,
        world: DialogueWorld,
        seed: int,
        options: DialogueOptions,
    ) -> None:
        self.phase: Phase = "act"
        self.turn = 0
        self.free_turns = 0
        self.end_reason = ""
        self.final_message = ""
        self.steps: list[Step] = []
        self._harness, self._briefing = harness, briefing
        self._specs, self._salt = tuple(briefing.tools), str(seed) if options.fresh_names else ""
        self.tools = tool_interface(harness, self._specs, self._salt, (), options.fair_renaming)
        settings = harness.settings
        self._workflow, self._context = settings.workflow, settings.context
        self._world, self._has_user = world, world.has_user
        self._turns_begun = 0
        self._user_messages: list[tuple[int, str]] = []
        self._options = options
        self._dispatcher = Dispatcher(harness, self.tools, world, seed, options.output_chars)
        self._reminded = False
        self._summary_request_at = 0
        self._result_template = settings.protocol.result
        self._kept = self._context.keep
        self._gate = self._rebuilder = None
        if self._workflow.unsubmitted or self._workflow.check:
            self._gate = AnswerGate(self._workflow, self.tools, world)
        task = task_prompt(harness, self.tools, briefing, options.max_turns, self._has_user)
        if self._context.rebuild:
            self._rebuilder = Rebuilder(self._context, world, task, options.max_turns)
            task = self._rebuilder.prompt(0)
        elif panel := self._world.panel():
            task = f"{task}\n\n{encodable(panel)}"
        system = self._system_prompt()
        self.history = History(
            [{"role": "system", "content": system}, {"role": "user", "content": task}]
        )
        if self._workflow.plan:
            self._cue("plan", self._workflow.plan)

    def observation(self) -> Observation:
        # A long history's copy has no cycles, but would set off several searches for them.
        if is_pausing := len(self.history) > _LONG_HISTORY and gc.isenabled():
            gc.disable()
        try:
            return {"messages": self.history.messages(), "tools": self.tools.schemas()}
        finally:
            if is_pausing:
                gc.enable()

    def steps_for_world(self) -> list[Step]:
        return self._dispatcher.for_world(self.steps)

    def action_for(self, tool: str, arguments: Mapping[str, Any]) -> Message:
        """The message that makes a canonical call. It has text whenever the workflow wants some."""
        name, shown = self.tools.encode(tool, arguments)
        text = f"Next I will call {name}." if self.phase in ("plan", "verify") else ""
        return self.tools.protocol.write(name, shown, text, len(self.steps))

    def step(self, action: object) -> None:
        reply = read_reply(action, self._options.action_bytes, self.tools.protocol)
        step = Step(self.phase, self.history.segment, reply.message)
        step.cut_off, step.call_error = reply.cut_off, reply.call_error
        self.steps.append(step)
        if self.phase == "summarize":
            step.calls = [self._dispatcher.skip() for _ in reply.requests]
            self._compact(reply.text, calls_dropped=bool(reply.requests))
        elif self.phase != "act" and not reply.text and not self._reminded:
            self._remind(reply, step)
        else:
            step.violation = self.phase != "act" and not reply.text
            step.unread_calls = add_format_errors(reply, self.tools.protocol, self.phase == "act")
            if not reply.requests:
                self._take_text(reply)
            elif reply.requests[0].answer is not None:
                self._answer_in_text(reply, reply.requests[0].answer, submitted=True)
            else:
                self._act(reply, step)

    def _remind(self, reply: Reply, step: Step) -> None:
        step.reminded = self._reminded = True
        step.calls = [self._dispatcher.skip() for _ in reply.requests]
        self.history.add(reply.message)
        self._show_results(reply, step)
        self.history.say(render(self._workflow.reminder, phase=self.phase))

    def _take_text(self, reply: Reply) -> None:
        if self.phase == "act":
            self._answer_in_text(reply, reply.text, submitted=False)
        else:
            self.history.add(reply.message)
            self.history.say(render(self._workflow.proceed, phase=self.phase))
            self.phase = "act"

    def _answer_in_text(self, reply: Reply, answer: str, submitted: bool) -> None:
        if not self._has_user:
            self.history.add(reply.message)
        else:
            self._begin_turn(reply)
        if self._take_answer(answer, submitted):
            self._end_turn(is_free=False)

    def _take_answer(self, answer: str, submitted: bool) -> bool:
        """Says whether the world's user has replied to it."""
        self.phase = "act"
        # An answer that is sent back still stands, should the episode end before another comes.
        self.final_message = answer
        if objection := self._gate and self._gate.objection(submitted):
            self.history.say(objection)
            return False
        said = self._world.user_reply(answer)
        if not isinstance(said, str | None):
            raise TypeError(f"a user's reply must be text, or None to end, not {said!r:.80}")
        if not said:
            self.turn += 1
            self.end_reason = "answer"
            return False
        # First, since the message may name a tool that has come with it.
        self._follow_tools()
        said = self.tools.mentions.in_task(encodable(said))
        self.history.say(said)
        self._user_messages.append((self._turns_begun, said))
        if self._rebuilder is not None:
            own = clip(answer, self._options.output_chars)
            self._rebuilder.add_to_task(f"You replied: {own}\n\n{USER_WROTE} {said}")
        return True

    def _act(self, reply: Reply, step: Step) -> None:
        self.phase = "act"
        dispatcher = self._dispatcher
        if self._gate is not None:
            self._gate.before_acting()
        charged = dispatcher.charged
        options = self._options
        step.calls = dispatcher.run_all(
            reply.requests, options.command_seconds, options.step_seconds
        )
        self._begin_turn(reply)
        shown = self._show_results(reply, step)
        if dispatcher.answer is not None:
            answer, dispatcher.answer = dispatcher.answer, None
            self._take_answer(answer, submitted=True)
            if self.end_reason:
                return
        if self._rebuilder is not None:
            self._rebuilder.record(reply.requests, step.calls, shown)
        self._follow_tools()
        self._end_turn(is_free=dispatcher.charged == charged)

    def _begin_turn(self, reply: Reply) -> None:
        self._turns_begun += 1
        self.history.add(reply.message, begins_turn=True)

    def _end_turn(self, is_free: bool) -> None:
        self.turn += 1
        max_turns = self._options.max_turns
        if is_free and self.free_turns < FREE_TURNS_PER_TURN * max_turns:
            self.free_turns += 1
        if self._rebuilder is not None:
            self.history.restart(self._rebuilder.prompt(self.turn))
        elif panel := self._world.panel():
            self.history.say(encodable(panel))
        if self._dispatcher.world_is_done:
            self.end_reason = "done"
        elif self.turn - self.free_turns >= max_turns:
            self.end_reason = "max_turns"
        elif self._context.request and self._is_full():
            self._request_summary()
        else:
            self._verify_if_due()

    def _follow_tools(self) -> None:
        """Shows the world's present tools. Each that stays keeps the name that the policy knows."""
        current = self._world.current_tools()
        if current is None or (specs := tuple(current)) == self._specs:
            return
        before, self._specs = self.tools, specs
        self.tools = tool_interface(
            self._harness, specs, self._salt, before.names_so_far, self._options.fair_renaming
        )
        self._dispatcher.tools = self.tools
        if self.tools.described() != before.described():
            self.history.replace_system(self._system_prompt())

    def _system_prompt(self) -> str:
        rules, max_turns = tuple(self._briefing.rules), self._options.max_turns
        return system_prompt(
            self._harness, self.tools, rules, max_turns, self._has_user, self._briefing.prompt
        )

    def _show_results(self, reply: Reply, step: Step) -> list[str]:
        results, in_text = [], []
        for place, request in enumerate(reply.requests):
            shown = self._dispatcher.show(request, step.calls[place])
            results.append(shown)
            if request.call_id:
                self.history.add_result(request.call_id, shown)
            else:
                name = request.name if request.name in self.tools.shown else "unknown"
                in_text.append(render(self._result_template, output=shown, tool=name))
        if in_text:
            # A tool message must answer a call with an id, and a call written in text has none.
            self.history.say("\n".join(in_text))
        return results

    def _is_full(self) -> bool:
        context = self._context
        if context.compact_at and self.history.turns_in_view >= context.compact_at:
            return True
        limit = context.compact_at_chars
        return limit is not None and sum(self.history.turn_sizes()) >= limit

    def _request_summary(self) -> None:
        self._kept = self._context.keep
        if room := self._context.keep_chars:
            tail_sizes = accumulate(reversed(self.history.turn_sizes()))
            self._kept = max(self._kept, sum(size <= room for size in tail_sizes))
        self._kept = min(self._kept, self.history.turns_in_view - 1)
        self._summary_request_at = len(self.history)
        self.history.say(render(self._context.request, keep=self._kept))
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
            keep=self._kept,
            calls_dropped=calls_dropped,
        )
        # What the user has asked is part of the task, which no summary may lose.
        last_cut = self._turns_begun - self._kept
        cut = [f"{USER_WROTE} {said}" for turn, said in self._user_messages if turn <= last_cut]
        handover = "\n\n".join([*cut, handover.rstrip()])
        self.history.compact(handover, self._kept, self._summary_request_at)
        self.phase = "act"
        self._verify_if_due()

    def _verify_if_due(self) -> None:
        every = self._workflow.verify_every
        if every and self.turn % every == 0:
            self._cue("verify", self._workflow.verify)

    def _cue(self, phase: Phase, template: str) -> None:
        text = render(template, turn=self.turn, every=self._workflow.verify_every)
        self.history.cue(text, self._workflow.role)
        self.phase, self._reminded = phase, False


def warm_up(harness: Harness) -> None:
    """Loads what the first dialogue needs, so that the first reset is as quick as the rest."""
    _ = harness.settings, render("{{ loaded }}", loaded=True)
