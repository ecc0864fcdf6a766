"""What a workflow asks of a final answer before the episode may end."""

from typing import TYPE_CHECKING

from harness_space.templates import render, render_call
from harness_space.text import clip, encodable
from harness_space.tools.facades import call_misfit
from harness_space.tools.interface import ToolInterface
from harness_space.world import DialogueWorld

if TYPE_CHECKING:
    from harness_space.config.settings import WorkflowSettings

_PROBLEM_CHARS = 4_000


class AnswerGate:
    """Sends an answer back once for not being submitted, and a few times for failing the check."""

    def __init__(
        self, settings: "WorkflowSettings", tools: ToolInterface, world: DialogueWorld
    ) -> None:
        self._unsubmitted, self._check = settings.unsubmitted, settings.check
        self._tools, self._world = tools, world
        self._rounds = 0
        self._known: set[str] | None = None
        if self._check is not None:
            given = list(self._check.arguments)
            if call_misfit(tools.specs, self._check.tool, given, given):
                self._check = None

    def before_acting(self) -> None:
        """Notes what the check says of the untouched task, which is not the policy's doing."""
        if self._known is None:
            self._known = set(self._check_lines())

    def objection(self, submitted: bool) -> str:
        if self._unsubmitted and not submitted:
            template, self._unsubmitted = self._unsubmitted, ""
            return render(template, names=self._tools.names)
        if self._check is None or self._known is None or self._rounds == self._check.rounds:
            return ""
        problems = "\n".join(line for line in self._check_lines() if line not in self._known)
        if not problems:
            return ""
        self._rounds += 1
        return render(self._check.feedback, problems=clip(problems, _PROBLEM_CHARS))

    def _check_lines(self) -> list[str]:
        if self._check is None:
            return []
        output = encodable(self._world.call(render_call(self._check)).output)
        lines = (line for line in output.split("\n") if line.startswith(self._check.prefix))
        return [line.removeprefix(self._check.prefix) for line in lines if line.strip()]
