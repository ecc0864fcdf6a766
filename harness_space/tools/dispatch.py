"""Takes one request through the tool interface to the world, and its result back."""

import time
from collections.abc import Sequence
from dataclasses import replace

from harness_space.calls import ToolCall, ToolResult, sole_text_argument
from harness_space.observation import Observer
from harness_space.parsing.call_blocks import Request
from harness_space.space import Harness
from harness_space.steps import CallLog, Step
from harness_space.templates import render
from harness_space.text import clip, encodable
from harness_space.tools.arguments import BadArgument
from harness_space.tools.interface import ToolInterface
from harness_space.tools.patch_tool import Writes
from harness_space.tools.shown import ShownTool
from harness_space.world import DialogueWorld

_QUICK_SHARE = 0.25
_TIMEOUTS_IN_A_STEP = 3
_OUT_OF_TIME = "The calls before it took too long; send it again if you still need it."


class Dispatcher:
    """`answer` is set by a call that submits one; `charged` counts the calls that were not free."""

    def __init__(
        self,
        harness: Harness,
        tools: ToolInterface,
        world: DialogueWorld,
        seed: int,
        output_chars: int,
    ) -> None:
        self.world_is_done = False
        self.answer: str | None = None
        self.charged = 0
        self._errors = harness.settings.errors
        self._observer = Observer(harness.settings.observation, seed, world.save_note)
        self.tools = tools
        self._world = world
        self._output_chars = output_chars
        self._calls_shown = 0
        self._stand_ins: dict[int, list[CallLog]] = {}

    def run_all(
        self, requests: Sequence[Request], call_seconds: float, step_seconds: float | None
    ) -> list[CallLog]:
        """Once a message's slow calls have taken `step_seconds` together, the rest do not run.

        A call that takes under a quarter of its time limit does not count, however many there are,
        so that a busy machine cannot stop quick ones. No call is cut short.
        """
        left = _TIMEOUTS_IN_A_STEP * call_seconds if step_seconds is None else step_seconds
        logs = []
        for request in requests:
            if left <= 0:
                logs.append(CallLog("not_run", f"{self.skip().output} {_OUT_OF_TIME}"))
                continue
            started = time.monotonic()
            logs.append(self.run(request))
            if (took := time.monotonic() - started) >= _QUICK_SHARE * call_seconds:
                left -= took
        return logs

    def run(self, request: Request) -> CallLog:
        if self.world_is_done or self.answer is not None:
            return self.skip()
        tool = self.tools.shown.get(request.name)
        if request.problem:
            text = render(self._errors.format_error, problem=request.problem)
            log = CallLog("format_error", text)
            if tool is not None and request.written:
                log.tool = tool.spec.name
                log.arguments = {sole_text_argument(tool.spec): "".join(request.arguments.values())}
            return self._malformed(log)
        if tool is None:
            text = render(self._errors.unknown_tool, tools=list(self.tools.shown))
            return self._malformed(CallLog("unknown_tool", text))
        if tool.reply is not None:
            self.charged += 1
            return CallLog("distractor", tool.reply, exit_code=0)
        facade = tool.facade
        writes: Writes | None = None
        try:
            call = tool.decode(request.arguments)
            if facade is not None:
                call = self.tools.facades.inward(facade, call.arguments)
        except BadArgument as problem:
            return self._bad_arguments(tool, str(problem))

        if tool.workflow is not None:
            if tool.workflow.submits:
                (self.answer,) = call.arguments.values()
            result = ToolResult(render(tool.workflow.reply, **call.arguments), free=True)
            call.tool, writes = "", []
        elif facade is not None and (patching := self.tools.facades.patch_in(facade, call)):
            result, writes = patching(self._world.call)
        else:
            result = self._world.call(call)
        if result.missing:
            own = {passed: name for name, passed in facade.passed.items()} if facade else {}
            return self._bad_arguments(tool, tool.missing(own.get(n, n) for n in result.missing))
        self.world_is_done = result.done
        self.charged += not result.free
        log = self._log(call, result)
        if writes is not None:
            self._stand_ins[id(log)] = [self._log(*write) for write in writes]
        return log

    def for_world(self, steps: list[Step]) -> list[Step]:
        """`steps` as a world may grade them: a patch as its writes, and no tool of a workflow's."""
        if not self._stand_ins:
            return steps
        known = self._stand_ins
        return [
            replace(step, calls=[each for log in step.calls for each in known.get(id(log), [log])])
            for step in steps
        ]

    def skip(self) -> CallLog:
        return CallLog("not_run", render(self._errors.not_run))

    def show(self, request: Request, log: CallLog) -> str:
        self._calls_shown += 1
        name = request.name if request.name in self.tools.shown else "unknown"
        shown = self._observer.wrap(log.output, name, log.exit_code, self._calls_shown)
        is_worlds = log.status in ("ok", "failed")
        return shown + self.tools.mentions.note_on(log.output) if is_worlds else shown

    def _log(self, call: ToolCall, result: ToolResult) -> CallLog:
        output = clip(encodable(result.output), self._output_chars)
        if result.exit_code:
            return CallLog("failed", output, call.tool, call.arguments, result.exit_code)
        return CallLog("ok", output, call.tool, call.arguments, 0)

    def _bad_arguments(self, tool: ShownTool, problem: str) -> CallLog:
        names = list(tool.arguments.values())
        text = render(self._errors.bad_arguments, tool=tool.name, problem=problem, arguments=names)
        canonical = (tool.facade and tool.facade.calls) or ("" if tool.workflow else tool.spec.name)
        return self._malformed(CallLog("bad_arguments", text, canonical))

    def _malformed(self, log: CallLog) -> CallLog:
        verdict = self._world.malformed(log) or ToolResult()
        self.world_is_done = verdict.done
        self.charged += not verdict.free
        return log
