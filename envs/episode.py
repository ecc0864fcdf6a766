"""One running episode: a world, the dialogue about it, and how it ended."""

import math
from contextlib import suppress
from typing import Any

from harness_gym.envs.family import Ending, Family, Score
from harness_gym.envs.notes import WorldWithNotes, with_notes
from harness_space import Briefing, Harness, ToolCall, ToolResult, UsageError, load_space
from harness_space.dialogue import Dialogue, DialogueOptions
from harness_space.templates import TemplateFailure
from harness_space.text import encodable


class LiveEpisode:
    """Once it has ended it has either a `score` or an `error`, and its world is closed."""

    def __init__(
        self, family: Family, task: str, harness: Harness, seed: int, options: DialogueOptions
    ) -> None:
        self.task, self.harness, self.seed = task, harness, seed
        self.end_reason = ""
        self.error = ""
        self.score: Score | None = None
        self.world: WorldWithNotes = _Unopened()
        self._is_open = True
        try:
            self.world = with_notes(family.open(task, seed))
            self.dialogue = Dialogue(harness, self.world.briefing, self.world, seed, options)
        except BaseException as error:
            self.world.close()
            if isinstance(error, TemplateFailure):
                where = f"{harness} in the space {harness.space.name!r}"
                raise UsageError(f"a template of {where} fails on {task}: {error}") from None
            if isinstance(error, UsageError) or not isinstance(error, Exception):
                raise
            # `reset` cannot truncate, so the first step does.
            self.error, self.world = _describe(error), _Unopened()
            try:
                self.dialogue = Dialogue(harness, self.world.briefing, self.world, seed, options)
            except TemplateFailure:
                # A user's template may name a tool, and the stand-in has none.
                plain = load_space().base
                self.dialogue = Dialogue(plain, self.world.briefing, self.world, seed, options)

    @property
    def reward(self) -> float:
        if self.score is None:
            return 0.0
        return float(self.score.value if self.score.reward is None else self.score.reward)

    def step(self, action: object) -> None:
        if not self.error:
            try:
                self.dialogue.step(action)
            except Exception as error:
                self.error = _describe(error)
        if self.error or self.dialogue.end_reason:
            self.finish(self.dialogue.end_reason)

    def finish(self, reason: str) -> None:
        if not self.error:
            try:
                steps = self.dialogue.steps_for_world()
                ending = Ending(reason, self.dialogue.final_message, steps)
                self.score = self.world.score(ending)
                if not math.isfinite(self.score.value + self.reward):
                    raise ValueError(f"the world gave {self.score}, which is not a finite number")
            except Exception as error:
                self.score, self.error = None, _describe(error)
        self.end_reason = "error" if self.error else reason
        # A failure to tidy up must not cost a finished episode its result.
        with suppress(OSError):
            self.close()

    def world_info(self) -> dict[str, Any]:
        report = getattr(self.world, "info", None)
        return report() if report else {}

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.world.close()


class _Unopened:
    """Stands in for a world that failed to open, so that there is still a valid prompt."""

    briefing = Briefing("This task could not be opened.", ())

    def call(self, call: ToolCall) -> ToolResult:
        raise RuntimeError(self.briefing.task)

    def save_note(self, name: str, text: str) -> str:
        raise RuntimeError(self.briefing.task)

    def score(self, ending: Ending) -> Score:
        raise RuntimeError(self.briefing.task)

    def close(self) -> None:
        pass


def _describe(error: Exception) -> str:
    return encodable(f"{type(error).__name__}: {error}")
