"""One running episode: its world, how it ended and, in the chat env, the dialogue about it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from warnings import warn

from harness_gym.envs.core.failures import (
    Failure,
    Model,
    Origin,
    is_model_down,
    is_outage,
    raised_inside,
    retried,
    score_or_zero,
    zero_for,
)
from harness_gym.envs.core.family import Ending, Family, Score, World
from harness_gym.envs.core.plain_classes import as_world
from harness_gym.envs.core.wrappers import renames_fairly, wrapped_for
from harness_space import Briefing, Harness, UsageError, load_space
from harness_space.dialogue import Dialogue, DialogueOptions, Observation, Summarizer
from harness_space.templates import TemplateFailure


class Episode:
    """Once it has ended it has either a `score` or a `failure`, and its world is closed.

    `reset` cannot truncate, so if the world fails to open, the first step ends the episode. If
    `ends_next_step` names a reason, the next step only ends it, and scores it.
    """

    def __init__(self, family: Family, task: str, seed: int) -> None:
        self.task, self.seed = task, seed
        self.end_reason = self.ends_next_step = ""
        self.failure: Failure | None = None
        self.score: Score | None = None
        self.world: World = _Unopened()
        self._has_acted, self._is_open = False, True
        try:
            self.world = as_world(retried(partial(family.open, task, seed)))
            self._begin()
        except BaseException as error:
            self.world.close()
            if isinstance(error, UsageError) or not isinstance(error, Exception):
                raise
            self.failure, self.world = Failure.of(error, "world"), _Unopened()

    @property
    def error(self) -> str:
        return self.failure.message if self.failure else ""

    @property
    def reward(self) -> float:
        if self.score is None:
            return 0.0
        return float(self.score.value if self.score.reward is None else self.score.reward)

    def step(self, action: Any) -> None:
        reason, self._has_acted = self.ends_next_step, True
        if not self.failure and not reason:
            try:
                reason = self._play(action)
            except (Exception, SystemExit) as error:
                self.blame(error, self._origin(error))
                return
        if self.failure or reason:
            self.finish(reason)

    def finish(self, reason: str) -> None:
        if not self.failure:
            try:
                self.score = score_or_zero(partial(self._grade, reason), self.world.unscored_on)
            except UsageError:
                raise
            except Exception as error:
                self.failure = Failure.of(error, "checker")
        self._end(reason)

    def blame(self, error: BaseException, origin: Origin) -> None:
        """Ends it for an exception: with 0, unless the policy cannot have been the cause."""
        if isinstance(error, UsageError):
            raise error
        if self.failure or origin == "policy" or is_outage(error, self.world.unscored_on):
            self.fail(Failure.of(error, origin))
        else:
            self.score = zero_for(error, origin)
            self._end(self.end_reason or "crashed")

    def fail(self, failure: Failure) -> None:
        """Ends it unscored, even if it had a score. An earlier failure stands."""
        self.score, self.failure = None, self.failure or failure
        self._end("error")

    def world_info(self) -> dict[str, Any]:
        try:
            return dict(self.world.info())
        except Exception as error:
            if self._has_acted:
                self.blame(error, "world")
            else:
                self.failure = self.failure or Failure.of(error, "world")
            return {}

    def evidence(self) -> dict[str, Any]:
        try:
            return self.world.evidence()
        except Exception as error:
            warn(f"the world of {self.task} gave no evidence: {error!r}", stacklevel=2)
            return {}

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.world.close()

    def _begin(self) -> None:
        """Runs once the world is open."""
        raise NotImplementedError

    def _play(self, action: Any) -> str:
        """Gives the reason for which the episode ends, if it does."""
        raise NotImplementedError

    def _grade(self, reason: str) -> Score:
        raise NotImplementedError

    def _origin(self, error: BaseException) -> Origin:
        raise NotImplementedError

    def _end(self, reason: str) -> None:
        self.end_reason = "error" if self.failure else reason
        # A failure to tidy up must not cost a finished episode its result.
        try:
            self.close()
        except OSError:
            pass
        except Exception as error:
            warn(f"closing the world of {self.task} failed: {error!r}", stacklevel=2)


class LiveEpisode(Episode):
    """A dialogue under a harness."""

    def __init__(
        self, family: Family, task: str, harness: Harness, seed: int, options: DialogueOptions
    ) -> None:
        if options.summarizer is not None:
            options = replace(options, summarizer=partial(_summary, options.summarizer))
        self.harness, self._options = harness, options
        super().__init__(family, task, seed)
        if self.failure:
            try:
                self._start_dialogue(harness)
            except TemplateFailure:
                # A user's template may name a tool, and the stand-in has none.
                self._start_dialogue(load_space().base)

    def note_usage(self, usage: Mapping[str, Any]) -> None:
        """Is told the tokens of the reply that it is about to get."""

    def refusal_for(self, error: Exception, policy: Model) -> object:
        """An action that lets the episode go on after the policy's error, if there is one."""
        return None

    def _begin(self) -> None:
        self.world = wrapped_for(self.world, self.harness)
        try:
            self._start_dialogue(self.harness)
        except TemplateFailure as error:
            where = f"{self.harness} in the space {self.harness.space.name!r}"
            raise UsageError(f"a template of {where} fails on {self.task}: {error}") from None

    def _start_dialogue(self, harness: Harness) -> None:
        options = replace(self._options, fair_renaming=renames_fairly(self.world, harness.space))
        self.dialogue = Dialogue(harness, self.world.briefing, self.world, self.seed, options)

    def _play(self, action: object) -> str:
        self.dialogue.step(action)
        return self.dialogue.end_reason

    def _grade(self, reason: str) -> Score:
        dialogue = self.dialogue
        return self.world.score(Ending(reason, dialogue.final_message, dialogue.steps_for_world()))

    def _origin(self, error: BaseException) -> Origin:
        if raised_inside(error, self.world):
            return "world"
        is_summarizer_s = self._options.summarizer and self.dialogue.phase == "summarize"
        return "policy" if is_summarizer_s else "harness_gym"


def copied(value: Any) -> Any:
    """Of JSON data. `deepcopy` would cost as much as the env's step."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    return list(map(copied, value)) if isinstance(value, list) else value


def _summary(summarizer: Summarizer, observation: Observation) -> object:
    """A history that the summarizer cannot take gets the mechanical summary."""
    try:
        return summarizer(observation)
    except Exception as error:
        if isinstance(error, UsageError) or is_model_down(summarizer, error):
            raise
        return ""


class _Unopened(World):
    """Stands in for a world that failed to open, so that there is still a valid prompt."""

    briefing = Briefing("This task could not be opened.", ())
