"""Plays one episode with a policy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.cancellation import outside_env
from harness_gym.envs.core.chat_spaces import REPLY_OPTIONS
from harness_gym.envs.core.episode import Episode, LiveEpisode, copied
from harness_gym.envs.core.failures import ContextOverflow, Failure, Outage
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
    # Where nothing can alter a prompt, it extends the last of its segment, and needs no comparing.
    is_bare, segment = type(episode) is LiveEpisode and _is_unwrapped(env), None
    first = _as_prompt(observation, episode).get("tools") or []
    tools = offered = episode.dialogue.tools.schemas() if is_bare else copied(first)
    taken: list[tuple[list[Step], dict[str, Any]]] = []
    prompt: list[Message] = []
    stepper = Stepper(env, episode)
    while stepper.goes_on:
        # Copied first, since the policy is free to change what it is given.
        shown = _as_prompt(observation, episode)
        now = episode.dialogue.history.segment
        is_extension = is_bare and now == segment
        kept = len(prompt) if is_extension else messages_kept(prompt, shown["messages"])
        added, now_offered = copied(shown["messages"][kept:]), shown.get("tools") or []
        changed = None if now_offered == offered else copied(now_offered)
        options = {name: copied(shown[name]) for name in REPLY_OPTIONS if name in shown}
        try:
            with outside_env():
                action = policy(observation)
        except UsageError:
            raise
        except Exception as error:
            has_replied = any(played[0].phase != "side" for played, _ in taken)
            observation = _meet_error(error, policy, episode, stepper, has_replied)
            continue
        sampled = action if isinstance(action, Sampled) else Sampled(action)
        action, before = annotated(sampled.action, sampled.sampling), len(episode.dialogue.steps)
        episode.note_usage(sampled.sampling.get("usage") or {})
        observation = stepper.step(action)
        asked = {"kept": kept, "added": added, "tools": changed, "options": options}
        played = episode.dialogue.steps[before:] or [_unplayed(action, core)]
        taken.append((played, {**asked, "sampling": sampled.sampling}))
        prompt[kept:], segment, offered = added, now, offered if changed is None else changed
    reward = stepper.finish("")
    # Only now, since an agent's side calls may be known only at the end.
    steps = [_step_record(played, asked) for played, asked in taken]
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


def _is_unwrapped(env: Any) -> bool:
    return type(env.env if type(env) is gym.wrappers.OrderEnforcing else env) is HarnessEnv


def _as_prompt(observation: Any, episode: LiveEpisode) -> Observation:
    """If a wrapper has turned it into something else, such as text, the record has the env's."""
    is_prompt = isinstance(observation, dict) and isinstance(observation.get("messages"), list)
    prompt: Observation = observation if is_prompt else episode.dialogue.observation()
    return prompt


def _meet_error(
    error: Exception, policy: Policy, episode: LiveEpisode, stepper: Stepper, has_replied: bool
) -> Any:
    """Gives the next observation, if the episode goes on."""
    if isinstance(error, NoMoreReplies):
        stepper.stop = "context_overflow"
    elif refusal := episode.refusal_for(error, policy):
        return stepper.step(refusal)
    elif not isinstance(error, ContextOverflow):
        episode.fail(Failure.of(error, "policy"))
    elif has_replied:
        stepper.stop = "context_overflow"
    else:
        episode.blame(first_prompt_overflow(episode.task, episode.harness.name, error), "policy")
    return None


def _unplayed(action: Any, env: HarnessEnv) -> Step:
    """For a reply that a wrapper answered by itself."""
    dialogue = env.episode.dialogue
    message = read_reply(action, env.limits.action_bytes).message
    return Step(dialogue.phase, dialogue.history.segment, message)


def _step_record(played: list[Step], asked: dict[str, Any]) -> StepRecord:
    step = played[0]
    return StepRecord(
        phase=step.phase,
        segment=step.segment,
        reply=step.message,
        calls=[call for each in played for call in each.calls],
        reminded=step.reminded,
        violation=step.violation,
        cut_off=step.cut_off,
        call_error=step.call_error,
        unread_calls=step.unread_calls,
        **asked,
    )
