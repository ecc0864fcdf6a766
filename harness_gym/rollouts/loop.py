"""Plays one episode with a policy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.episode import Episode, LiveEpisode
from harness_gym.envs.core.failures import ContextOverflow, Failure, Outage
from harness_gym.rollouts.cancellation import outside_env
from harness_gym.rollouts.record import EpisodeRecord, StepRecord
from harness_space import UsageError
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.parsing.reply import read_reply
from harness_space.parsing.sampled import annotated
from harness_space.steps import Step

Policy = Callable[[Observation], Any]
"""Takes the prompt's `messages` and `tools`, and returns the next message, or a `Sampled`."""


@dataclass
class Sampled:
    """An action, with JSON data to keep beside it in the record, such as token ids or usage.

    A `finish_reason` of `"length"` in it says that the reply was cut off. A `call_error` says why
    the server could not parse the model's call.
    """

    action: Any
    sampling: dict[str, Any] = field(default_factory=dict)


class NoMoreReplies(ContextOverflow):
    """A policy of ours has nothing more to say, and its episode is to be scored as it stands."""


def first_prompt_overflow(task: str, harness: str, overflow: ContextOverflow) -> Exception:
    if overflow.is_inferred:
        # It may be a filter that dislikes one task, which must not stop the run.
        return Outage(f"the server refused the first prompt of {task} ({overflow})")
    return UsageError(
        f"the first prompt of {task} under {harness} does not fit the model ({overflow}). Give the "
        "model a larger window, or lower the limit on a reply's tokens."
    )


def run_episode(
    env: gym.Env[Any, Any],
    policy: Policy,
    *,
    task: str | None = None,
    harness: str | None = None,
    seed: int | None = None,
) -> EpisodeRecord:
    """Plays one episode of a chat env.

    It goes by what `reset` and `step` return, so the env's wrappers hold.

    Args:
        env: The env.
        policy: A callable from an observation to a reply. If it raises anything but `UsageError` or
            `ContextOverflow`, the episode is left unscored.
        task: The task's id; the env's next by default.
        harness: The harness's name; the env's choice by default.
        seed: The episode's seed.

    Returns:
        The episode's record.
    """
    observation, _ = env.reset(seed=seed, options={"task": task, "harness": harness})
    core = cast(HarnessEnv, env.unwrapped)
    episode = core.episode
    tools = _copied(_as_prompt(observation, episode).get("tools") or [])
    offered, interface = tools, episode.dialogue.tools
    steps: list[StepRecord] = []
    prompt: list[Message] = []
    stepper = Stepper(env, episode)
    while stepper.goes_on:
        # Copied first, since the policy is free to change what it is given.
        shown = _as_prompt(observation, episode)["messages"]
        kept = messages_kept(prompt, shown)
        prompt = prompt[:kept] + [_copied(message) for message in shown[kept:]]
        changed = None
        if episode.dialogue.tools is not interface:
            interface, before = episode.dialogue.tools, offered
            offered = _copied(_as_prompt(observation, episode).get("tools") or [])
            changed = None if offered == before else offered
        try:
            with outside_env():
                action = policy(observation)
        except UsageError:
            raise
        except ContextOverflow as overflow:
            if steps or isinstance(overflow, NoMoreReplies):
                stepper.stop = "context_overflow"
            else:
                name = episode.harness.name
                episode.blame(first_prompt_overflow(episode.task, name, overflow), "policy")
        except Exception as error:
            episode.fail(Failure.of(error, "policy"))
        else:
            sampled = action if isinstance(action, Sampled) else Sampled(action)
            action, taken = annotated(sampled.action, sampled.sampling), len(episode.dialogue.steps)
            observation = stepper.step(action)
            played = episode.dialogue.steps[taken:] or [_unplayed(action, core)]
            steps.append(_step_record(played, kept, prompt[kept:], sampled.sampling))
            steps[-1].tools = changed
    reward = stepper.finish("")
    return EpisodeRecord.of(
        episode,
        env,
        episode.harness.name,
        source=core.family.source,
        reward=reward,
        turns=episode.dialogue.turn,
        tools=tools,
        steps=steps,
        draws=dict(episode.harness.draws),
    )


class Stepper:
    """Steps an env through its wrappers, and sums the rewards. `stop` says why play has stopped."""

    def __init__(self, env: gym.Env[Any, Any], episode: Episode) -> None:
        self._env, self._episode = env, episode
        self._total, self._has_wrapper_failed = 0.0, False
        self.stop = ""

    @property
    def goes_on(self) -> bool:
        return not (self._episode.failure or self._episode.end_reason or self.stop)

    def step(self, action: Any) -> Any:
        """Gives the next observation. A wrapper that fails is treated as a scorer that does."""
        try:
            observation, reward, terminated, truncated, _ = self._env.step(action)
            if not math.isfinite(reward):
                raise ValueError(f"a wrapper gave the reward {reward}")
            if self._episode.ends_next_step and not self._episode.end_reason:
                raise RuntimeError("a wrapper kept the last step from the env")
        except Exception as error:
            self._has_wrapper_failed = True
            return self._episode.blame(error, "world")
        self._total += float(reward)
        if terminated or truncated:
            self.stop = "done" if terminated else "time_limit"
        return observation

    def finish(self, any_action: Any) -> float:
        """Ends the episode if the env has not, and gives its reward."""
        episode = self._episode
        if episode.failure:
            episode.fail(episode.failure)
        elif not episode.end_reason and self.stop == "done":
            # A wrapper has ended it, and has given the last reward. Only the score is missing.
            episode.finish(self.stop)
        elif not episode.end_reason:
            # The task's reward has to pass through the wrappers too, which only a step does.
            episode.ends_next_step = self.stop
            self.step(any_action)
        # What a wrapper had charged stays, and what it had paid does not.
        return min(self._total, 0.0) if self._has_wrapper_failed else self._total


def messages_kept(previous: list[Message], prompt: list[Message]) -> int:
    """How many messages both prompts begin with."""
    if prompt[: len(previous)] == previous:
        return len(previous)
    kept = 0
    while kept < min(len(previous), len(prompt)) and previous[kept] == prompt[kept]:
        kept += 1
    return kept


def _as_prompt(observation: Any, episode: LiveEpisode) -> Observation:
    """If a wrapper has turned it into something else, such as text, the record has the env's."""
    is_prompt = isinstance(observation, dict) and isinstance(observation.get("messages"), list)
    prompt: Observation = observation if is_prompt else episode.dialogue.observation()
    return prompt


def _copied(value: Any) -> Any:
    """`deepcopy` would cost as much as the env's step."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _unplayed(action: Any, env: HarnessEnv) -> Step:
    """For a reply that a wrapper answered by itself."""
    dialogue = env.episode.dialogue
    message = read_reply(action, env.limits.action_bytes).message
    return Step(dialogue.phase, dialogue.history.segment, message)


def _step_record(
    played: list[Step], kept: int, added: list[Message], sampling: dict[str, Any]
) -> StepRecord:
    step = played[0]
    return StepRecord(
        phase=step.phase,
        segment=step.segment,
        kept=kept,
        added=added,
        reply=step.message,
        calls=[call for each in played for call in each.calls],
        reminded=step.reminded,
        violation=step.violation,
        sampling=sampling,
        cut_off=step.cut_off,
        call_error=step.call_error,
        unread_calls=step.unread_calls,
    )
