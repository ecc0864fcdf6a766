"""What happened in one episode: all that the policy saw and did, and what came of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from math import isfinite
from typing import Any, Self

import gymnasium as gym

from harness_gym._version import __version__
from harness_gym.envs.core.episode import Episode
from harness_gym.envs.core.failures import Failure
from harness_gym.envs.core.family import Score
from harness_gym.storage import formats
from harness_gym.storage.json_files import validated
from harness_space.calls import Message
from harness_space.steps import CallLog

FIRST_RELEASE = "0.1.0"


@dataclass
class StepRecord:
    """One reply, and the prompt before it as a change to the previous step's.

    That prompt is the first `kept` messages of the previous prompt, then `added`. `calls` are in
    canonical terms. `sampling` is whatever the policy attached, such as token ids or usage.
    `cut_off` says that the token limit ended the reply, and `call_error` why a server or a parser
    could not read its call. `unread_calls` counts calls in a form that does not run.
    `tools` are those shown from this step on, if the world has just changed them. `options` are
    what else an agent's request asked for, such as `tool_choice`.
    """

    phase: str
    segment: int
    kept: int
    added: list[Message]
    reply: Message
    calls: list[CallLog] = field(default_factory=list)
    reminded: bool = False
    violation: bool = False
    sampling: dict[str, Any] = field(default_factory=dict)
    cut_off: bool = False
    call_error: str = ""
    unread_calls: int = 0
    tools: list[dict[str, Any]] | None = None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class EpisodeRecord:
    """`score` and `reward` are None if the episode is unscored. `error` then says why,
    `error_origin` where it arose, and `traceback` how. Beside a score, a `traceback` means that the
    0 stands for an exception, which `detail` names.

    `reward` is what a trainer should use and `terms` its parts; `score` is the plain task score.
    Resetting with `task`, `harness` and `seed` starts the same episode again. `evidence` is what
    the world's optional `evidence()` gave once the episode had ended. The collector fills in
    `labels`, the `job`'s id and the run's `settings`. `scored_by` is harness-gym's version.
    `draws` names the option that the seed drew for each of the harness's distributions.
    `task_digest` stands for the task and its checker, as they were then.
    """

    env: str
    source: str
    task: str
    harness: str
    seed: int
    score: float | None
    reward: float | None
    end_reason: str
    error: str = ""
    detail: str = ""
    turns: int = 0
    terms: dict[str, float] = field(default_factory=dict)
    tools: list[dict[str, Any]] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)
    job: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    scored_by: str = __version__
    error_origin: str = ""
    traceback: str = ""
    draws: dict[str, str] = field(default_factory=dict)
    task_digest: str = ""

    @classmethod
    def of(cls, episode: Episode, env: gym.Env[Any, Any], harness: str, **more: Any) -> Self:
        """Of an episode that has ended. `more` must hold `source` and `reward`."""
        score, spec = episode.score or Score(0), env.unwrapped.spec
        record = cls(
            env=spec.id if spec else "",
            task=episode.task,
            harness=harness,
            seed=episode.seed,
            score=float(score.value),
            end_reason=episode.end_reason,
            detail=score.detail,
            terms=dict(score.terms),
            traceback=score.traceback,
            evidence=episode.evidence(),
            **more,
        )
        return record.fail(episode.failure)

    @property
    def scorer_failed(self) -> bool:
        """Whether it scores 0 because an exception was raised on what the policy did."""
        return self.score is not None and bool(self.traceback)

    def fail(self, failure: Failure | None) -> Self:
        """Leaves it unscored, if there is a failure."""
        if failure is not None:
            self.score, self.reward, self.end_reason = None, None, "error"
            self.error, self.error_origin = failure.message, failure.origin
            self.traceback = failure.traceback
        return self

    def prompts(self) -> Iterator[list[Message]]:
        """The messages that the policy saw before each step."""
        prompt: list[Message] = []
        for step in self.steps:
            prompt = prompt[: step.kept] + step.added
            yield prompt

    def tools_shown(self) -> Iterator[list[dict[str, Any]]]:
        """The tools that the policy saw before each step. `tools` are the first step's."""
        tools = self.tools
        for step in self.steps:
            yield (tools := tools if step.tools is None else step.tools)

    def to_dict(self) -> dict[str, Any]:
        """JSON data, which shares its messages with this record."""
        steps = [
            {**vars(step), "calls": [_shallow(call) for call in step.calls]} for step in self.steps
        ]
        return formats.EPISODE.stamped({**_shallow(self), "steps": steps})

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "EpisodeRecord":
        """Raises `ValueError`, naming the field, unless `data` is a whole and valid record."""
        formats.EPISODE.check(data, "an episode record")
        record = validated(data, cls)
        upgrade(record, data)
        for name in ("score", "reward"):
            value = data[name]
            if value is not None and (type(value) not in (int, float) or not isfinite(value)):
                raise ValueError(f"{name}: it should be a finite number or null")
        if (record.score is None) != (record.reward is None):
            raise ValueError("score and reward should both be numbers, or both be null")
        length = 0
        for number, step in enumerate(record.steps):
            if not 0 <= step.kept <= length or not all(map(_is_message, [*step.added, step.reply])):
                raise ValueError(f"steps.{number}: its messages are damaged")
            length = step.kept + len(step.added)
        return record


def upgrade(record: EpisodeRecord, stored: dict[str, Any]) -> None:
    """Fills in what earlier releases did not write."""
    if "scored_by" not in stored:
        record.scored_by = FIRST_RELEASE
    for step, stored_step in zip(record.steps, stored.get("steps", ()), strict=True):
        if "cut_off" not in stored_step:
            step.cut_off = step.sampling.get("finish_reason") == "length"


def _is_message(message: Message) -> bool:
    content, calls = message.get("content"), message.get("tool_calls") or []
    parts = content if isinstance(content, list) else []
    return (
        isinstance(message.get("role"), str)
        and isinstance(content, str | list | None)
        and all(isinstance(part, dict) for part in parts)
        and isinstance(calls, list)
        and all(isinstance(call, dict) for call in calls)
        and all(isinstance(call.get("function"), dict) for call in calls)
        and all({"name", "arguments"} <= call["function"].keys() for call in calls)
    )


def _shallow(instance: Any) -> dict[str, Any]:
    return {each.name: getattr(instance, each.name) for each in fields(instance)}
