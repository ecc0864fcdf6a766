"""Takes one request through the tool interface to the world, and its result back."""

from typing import Protocol

from harness_space.arguments import BadArgument
from harness_space.call_blocks import Request
from harness_space.calls import ToolCall, ToolResult
from harness_space.observation import Observer
from harness_space.space import Harness
from harness_space.steps import CallLog
from harness_space.templates import render
from harness_space.text import clip, encodable
from harness_space.tools import ShownTool, ToolInterface


class Backend(Protocol):
    """The two things that a harness needs of a world."""

    def call(self, call: ToolCall) -> ToolResult: ...

    def save_note(self, name: str, text: str) -> str: ...


class Dispatcher:
    def __init__(
        self, harness: Harness, tools: ToolInterface, world: Backend, seed: int, output_chars: int
    ) -> None:
        self.world_is_done = False
        self._errors = harness.settings.errors
        self._observer = Observer(harness.settings.observation.template, seed)
        self._tools = tools
        self._world = world
        self._output_chars = output_chars
        self._calls_shown = 0

    def run(self, request: Request) -> CallLog:
        if self.world_is_done:
            return self.skip()
        if request.problem:
            text = render(self._errors.format_error, problem=request.problem)
            return CallLog("format_error", text)
        tool = self._tools.shown.get(request.name)
        if tool is None:
            text = render(self._errors.unknown_tool, tools=list(self._tools.shown))
            return CallLog("unknown_tool", text)
        if tool.reply is not None:
            return CallLog("distractor", tool.reply, exit_code=0)
        try:
            call = tool.decode(request.arguments)
        except BadArgument as problem:
            return self._bad_arguments(tool, str(problem))
        result = self._world.call(call)
        if result.missing:
            return self._bad_arguments(tool, tool.missing(result.missing))
        self.world_is_done = result.done
        output = clip(encodable(result.output), self._output_chars)
        if result.exit_code:
            return CallLog("failed", output, call.tool, call.arguments, result.exit_code)
        return CallLog("ok", output, call.tool, call.arguments, 0)

    def skip(self) -> CallLog:
        return CallLog("not_run", render(self._errors.not_run))

    def show(self, request: Request, log: CallLog) -> str:
        self._calls_shown += 1
        name = request.name if request.name in self._tools.shown else "unknown"
        return self._observer.wrap(log.output, name, log.exit_code, self._calls_shown)

    def _bad_arguments(self, tool: ShownTool, problem: str) -> CallLog:
        names = list(tool.arguments.values())
        text = render(self._errors.bad_arguments, tool=tool.name, problem=problem, arguments=names)
        return CallLog("bad_arguments", text, tool.spec.name)
