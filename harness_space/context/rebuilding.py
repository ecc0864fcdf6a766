"""The context policy that keeps no history, and writes the user's message anew every turn."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from harness_space.parsing.call_blocks import Request
from harness_space.steps import CallLog
from harness_space.templates import render
from harness_space.text import clip, encodable
from harness_space.world import DialogueWorld

if TYPE_CHECKING:
    from harness_space.config.settings import ContextSettings

_ACTION_CHARS = 500


class Views(dict[str, Any]):
    """A view that the world lacks is empty, so that one template serves every family."""

    def __missing__(self, name: str) -> str:
        return ""


class Rebuilder:
    def __init__(
        self, settings: "ContextSettings", world: DialogueWorld, task: str, max_turns: int
    ) -> None:
        self._template = settings.rebuild
        self._views = world.views
        self._task, self._max_turns = task, max_turns
        self._actions: deque[str] = deque(maxlen=settings.recent_actions)
        self._observation = self._result = ""

    def record(
        self, requests: Sequence[Request], logs: Sequence[CallLog], shown: list[str]
    ) -> None:
        """Only the default tool's result is an observation, where the protocol has one."""
        self._result = "\n".join(shown)
        for request, log, text in zip(requests, logs, shown, strict=True):
            ran = log.status in ("ok", "failed")
            if ran and (request.is_default or not request.written):
                self._observation = text
            words = [request.name, *map(str, log.arguments.values())] if ran else []
            if action := request.written or " ".join(words):
                self._actions.append(clip(action, _ACTION_CHARS))

    def add_to_task(self, text: str) -> None:
        self._task = f"{self._task}\n\n{text}"

    def prompt(self, turn: int) -> str:
        text = render(
            self._template,
            task=self._task,
            observation=self._observation,
            result=self._result,
            actions=list(self._actions),
            views=Views(self._views()),
            turn=turn,
            max_turns=self._max_turns,
        )
        return encodable(text).rstrip()
