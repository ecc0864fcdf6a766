"""One episode of one ClawGym task."""

from harness_gym.envs.clawgym import editor, tools, web
from harness_gym.envs.clawgym.grading import grade
from harness_gym.envs.clawgym.task import Task
from harness_gym.envs.family import Ending, Score
from harness_gym.envs.sandbox import WORKSPACE, Sandbox
from harness_space import Briefing, ToolCall, ToolResult

_RULES = (
    f"Work in the workspace, {WORKSPACE}; relative paths start there, and only what you leave "
    "there counts.",
    "There is no network, so use what is already installed and put scratch files in $TMPDIR.",
)


class ClawGymWorld:
    def __init__(self, task: Task, sandbox: Sandbox) -> None:
        self.briefing = Briefing(task.prompt, tools.TOOLS, _RULES)
        self.task = task
        self.sandbox = sandbox
        try:
            sandbox.add_inputs(task.inputs)
        except BaseException:
            sandbox.close()
            raise

    def call(self, call: ToolCall) -> ToolResult:
        arguments, files = call.arguments, self.sandbox.files
        match call.tool:
            case tools.BASH.name:
                return self.sandbox.shell.run(arguments["command"])
            case tools.PYTHON.name:
                return self.sandbox.shell.run_python(arguments["code"])
            case tools.EDITOR.name:
                return editor.edit(files, arguments)
            case tools.SEARCH.name:
                return web.search(files, self.task.pages, arguments["query"])
            case tools.FETCH.name:
                return web.fetch(files, self.task.pages, arguments["url"])
        raise ValueError(f"ClawGym has no tool {call.tool!r}")

    def save_note(self, name: str, text: str) -> str:
        return self.sandbox.save_note(name, text)

    def score(self, ending: Ending) -> Score:
        return grade(self.sandbox, self.task, ending)

    def close(self) -> None:
        self.sandbox.close()
