"""Plays one episode with a policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts.pausing import outside_env
from harness_gym.rollouts.record import EpisodeRecord, StepRecord
from harness_space import UsageError
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.sampled import with_notes

Policy = Callable[[Observation], Any]
"""Returns an action, or a `Sampled`."""


@dataclass
class Sampled:
    """An action, with JSON data to keep beside it in the record, such as token ids or usage.

    A `finish_reason` of `"length"` in it says that the reply was cut off. A `call_error` says why
    the server could not parse the model's call.
    """

    action: Any
    sampling: dict[str, Any] = field(default_factory=dict)


class ContextOverflow(Exception):
    """A policy raises this when the prompt does not fit its model. The episode is then scored.

    If it was the first prompt, the model has had no chance, and the loop raises `UsageError`.
    """


class NoMoreReplies(ContextOverflow):
    """A policy of ours has nothing more to say, and its episode is to be scored as it stands."""


def first_prompt_overflow(task: str, harness: str, overflow: ContextOverflow | str) -> UsageError:
    return UsageError(
        f"the first prompt of {task} under {harness} does not fit the model ({overflow}). Give the "
        "model a larger window, or lower the limit on a reply's tokens."
    )


def annotated(action: Any, sampling: Mapping[str, Any]) -> Any:
    """The action, with whatever in `sampling` changes how an env must read it."""
    cut_off = sampling.get("finish_reason") == "length"
    return with_notes(action, cut_off, str(sampling.get("call_error") or ""))


def run_episode(
    env: gym.Env[Any, Any],
    policy: Policy,
    *,
    task: str | None = None,
    harness: str | None = None,
    seed: int | None = None,
) -> EpisodeRecord:
    """A policy that raises leaves the episode unscored, unless the mistake is the user's."""
    core = cast(HarnessEnv, env.unwrapped)
    observation, _ = env.reset(seed=seed, options={"task": task, "harness": harness})
    episode = core.episode
    steps: list[StepRecord] = []
    previous: list[Message] = []
    while not episode.end_reason:
        if episode.error:
            core.abandon(episode.error)
            break
        # Our own copy, since the policy is free to change the one that it is given.
        prompt = episode.dialogue.history.messages()
        try:
            with outside_env():
                action = policy(observation)
        except UsageError:
            raise
        except ContextOverflow as overflow:
            if not steps and not isinstance(overflow, NoMoreReplies):
                raise first_prompt_overflow(episode.task, episode.harness.name, overflow) from None
            core.finish("context_overflow")
        except Exception as error:
            core.abandon(f"the policy failed: {type(error).__name__}: {error}")
        else:
            sampled = action if isinstance(action, Sampled) else Sampled(action)
            observation = env.step(annotated(sampled.action, sampled.sampling))[0]
            steps.append(_last_step(core, previous, prompt, sampled.sampling))
            previous = prompt
    return _record(core, steps)


def messages_kept(previous: list[Message], prompt: list[Message]) -> int:
    """How many messages both prompts begin with."""
    kept = 0
    while kept < min(len(previous), len(prompt)) and previous[kept] == prompt[kept]:
        kept += 1
    return kept


def _last_step(
    core: HarnessEnv, previous: list[Message], prompt: list[Message], sampling: dict[str, Any]
) -> StepRecord:
    step = core.episode.dialogue.steps[-1]
    kept = messages_kept(previous, prompt)
    return StepRecord(
        phase=step.phase,
        segment=step.segment,
        kept=kept,
        added=prompt[kept:],
        reply=step.message,
        calls=step.calls,
        reminded=step.reminded,
        violation=step.violation,
        sampling=sampling,
        cut_off=step.cut_off,
        call_error=step.call_error,
        unread_calls=step.unread_calls,
    )


def _record(core: HarnessEnv, steps: list[StepRecord]) -> EpisodeRecord:
    episode = core.episode
    score = episode.score
    evidence = getattr(episode.world, "evidence", None)
    return EpisodeRecord(
        env=core.spec.id if core.spec else "",
        source=core.family.source,
        task=episode.task,
        harness=episode.harness.name,
        seed=episode.seed,
        score=float(score.value) if score else None,
        reward=episode.reward if score else None,
        end_reason=episode.end_reason,
        error=episode.error,
        detail=score.detail if score else "",
        turns=episode.dialogue.turn,
        terms=dict(score.terms) if score else {},
        tools=episode.dialogue.tools.schemas(),
        steps=steps,
        evidence=evidence() if evidence else {},
    )
