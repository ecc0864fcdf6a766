"""One running episode: a world, the dialogue about it, and how it ended."""

import math
from typing import Any
from warnings import warn

from harness_gym.envs.core.failures import Failure, Origin, raised_inside
from harness_gym.envs.core.family import Ending, Family, Score
from harness_gym.envs.core.notes import WorldWithNotes, with_notes
from harness_gym.envs.core.self_described import renames, self_described
from harness_space import Briefing, Harness, ToolCall, ToolResult, UsageError, load_space
from harness_space.dialogue import Dialogue, DialogueOptions
from harness_space.templates import TemplateFailure


class LiveEpisode:
    """Once it has ended it has either a `score` or a `failure`, and its world is closed.

    If `ends_next_step` names a reason, the next step only ends the episode, and scores it.
    """

    def __init__(
        self, family: Family, task: str, harness: Harness, seed: int, options: DialogueOptions
    ) -> None:
        self.task, self.harness, self.seed = task, harness, seed
        self.end_reason = self.ends_next_step = ""
        self.failure: Failure | None = None
        self._has_summarizer = options.summarizer is not None
        self.score: Score | None = None
        self.world: WorldWithNotes = _Unopened()
        self._is_open = True
        try:
            self._opened = family.open(task, seed)
            shown = self_described(self._opened) if renames(harness) else self._opened
            self.world = with_notes(shown, harness)
            self.dialogue = Dialogue(harness, self.world.briefing, self.world, seed, options)
        except BaseException as error:
            self.world.close()
            if isinstance(error, TemplateFailure):
                where = f"{harness} in the space {harness.space.name!r}"
                raise UsageError(f"a template of {where} fails on {task}: {error}") from None
            if isinstance(error, UsageError) or not isinstance(error, Exception):
                raise
            # `reset` cannot truncate, so the first step does.
            self.failure, self.world = Failure.of(error, "world"), _Unopened()
            try:
                self.dialogue = Dialogue(harness, self.world.briefing, self.world, seed, options)
            except TemplateFailure:
                # A user's template may name a tool, and the stand-in has none.
                plain = load_space().base
                self.dialogue = Dialogue(plain, self.world.briefing, self.world, seed, options)

    @property
    def error(self) -> str:
        return self.failure.message if self.failure else ""

    @property
    def reward(self) -> float:
        if self.score is None:
            return 0.0
        return float(self.score.value if self.score.reward is None else self.score.reward)

    def step(self, action: object) -> None:
        if not self.failure and not self.ends_next_step:
            try:
                self.dialogue.step(action)
            except Exception as error:
                self.failure = Failure.of(error, self._origin(error))
        if self.failure or self.dialogue.end_reason or self.ends_next_step:
            self.finish(self.dialogue.end_reason or self.ends_next_step)

    def finish(self, reason: str) -> None:
        if not self.failure:
            try:
                steps = self.dialogue.steps_for_world()
                ending = Ending(reason, self.dialogue.final_message, steps)
                self.score = self.world.score(ending)
                if not math.isfinite(self.score.value + self.reward):
                    raise ValueError(f"the world gave {self.score}, which is not a finite number")
            except Exception as error:
                self.score, self.failure = None, Failure.of(error, "checker")
        self.end_reason = "error" if self.failure else reason
        # A failure to tidy up must not cost a finished episode its result.
        try:
            self.close()
        except OSError:
            pass
        except Exception as error:
            warn(f"closing the world of {self.task} failed: {error!r}", stacklevel=2)

    def fail(self, failure: Failure) -> None:
        """Ends it unscored, even if it had a score. An earlier failure stands."""
        self.score, self.failure = None, self.failure or failure
        self.finish("error")

    def world_info(self) -> dict[str, Any]:
        """If the world cannot give it, the episode has failed, and the caller must end it."""
        report = getattr(self.world, "info", None)
        try:
            return dict(report()) if report else {}
        except Exception as error:
            self.failure = self.failure or Failure.of(error, "world")
            return {}

    def _origin(self, error: Exception) -> Origin:
        if raised_inside(error, self.world) or raised_inside(error, self._opened):
            return "world"
        is_summarizer_s = self._has_summarizer and self.dialogue.phase == "summarize"
        return "policy" if is_summarizer_s else "harness_gym"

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
