"""One episode of one ClawGym task."""

from collections.abc import Callable

from harness_gym.envs.clawgym import tools
from harness_gym.envs.clawgym.calls import run_call
from harness_gym.envs.clawgym.live_web import LiveWeb
from harness_gym.envs.clawgym.task import Task
from harness_gym.envs.core.family import Ending, Score, World
from harness_gym.envs.sandbox import WORKSPACE, Sandbox
from harness_space import Briefing, ToolCall, ToolResult

_RULES = (
    f"Work in the workspace, {WORKSPACE}; relative paths start there, and only what you leave "
    "there counts.",
    "There is no network, so use what is already installed and put scratch files in $TMPDIR.",
)


class ClawGymWorld(World):
    def __init__(
        self,
        task: Task,
        sandbox: Sandbox,
        grade: Callable[[Task, Sandbox, Ending], Score],
        live: LiveWeb | None = None,
        has_network: bool = False,
    ) -> None:
        self.briefing = _briefing(task, live, has_network)
        self._grade, self._live = grade, live
        self.task = task
        self.sandbox = sandbox
        try:
            sandbox.add_inputs(task.inputs)
        except BaseException:
            sandbox.close()
            raise

    def call(self, call: ToolCall) -> ToolResult:
        return run_call(call, self.sandbox.shell, self.sandbox.files, self.task.pages, self._live)

    def save_note(self, name: str, text: str) -> str:
        return self.sandbox.save_note(name, text)

    def score(self, ending: Ending) -> Score:
        return self._grade(self.task, self.sandbox, ending)

    def close(self) -> None:
        self.sandbox.close()


def _briefing(task: Task, live: LiveWeb | None, has_network: bool) -> Briefing:
    if has_network:
        rule = "Programs can reach the network. Put scratch files in $TMPDIR."
        search = tools.LIVE_SEARCH if live and live.search_url else tools.SAVED_SEARCH
        fetch = tools.LIVE_FETCH if live else tools.SAVED_FETCH
        offered = (tools.ONLINE_BASH, tools.EDITOR, tools.PYTHON, search, fetch)
        return Briefing(task.prompt, offered, (_RULES[0], rule))
    if live is None:
        return Briefing(task.prompt, tools.TOOLS, _RULES)
    search = tools.LIVE_SEARCH if live.search_url else tools.SEARCH
    network = (
        "Programs have no network, so use what is already installed and put scratch files in "
        f"$TMPDIR. The tool that shows web pages reaches these hosts: {', '.join(live.hosts)}."
    )
    offered = (tools.BASH, tools.EDITOR, tools.PYTHON, search, tools.LIVE_FETCH)
    return Briefing(task.prompt, offered, (_RULES[0], network))
