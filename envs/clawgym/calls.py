"""Carries out a call to one of the five canonical tools."""

from collections.abc import Mapping

from harness_gym.envs.clawgym import editor, tools, web
from harness_gym.envs.clawgym.live_web import LiveWeb
from harness_gym.envs.sandbox.sandbox import Files
from harness_gym.envs.sandbox.shell import Shell
from harness_space import ToolCall, ToolResult


def run_call(
    call: ToolCall,
    shell: Shell,
    files: Files,
    pages: Mapping[str, str] | None = None,
    live: LiveWeb | None = None,
    seconds: float | None = None,
) -> ToolResult:
    arguments = call.arguments
    match call.tool:
        case tools.BASH.name:
            return shell.run(arguments["command"], seconds)
        case tools.PYTHON.name:
            return shell.run_python(arguments["code"], seconds)
        case tools.EDITOR.name:
            return editor.edit(files, arguments)
        case tools.SEARCH.name if live and live.search_url:
            return live.search(arguments["query"])
        case tools.SEARCH.name:
            return web.search(files, pages or {}, arguments["query"])
        case tools.FETCH.name:
            return web.fetch(files, pages or {}, arguments["url"], live)
    raise ValueError(f"ClawGym has no tool {call.tool!r}")
