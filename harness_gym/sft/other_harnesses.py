"""Plays an episode's work again under other harnesses, so that every prompt is a real one."""

import re
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts import (
    EpisodeRecord,
    Job,
    Policy,
    Sampled,
    collect,
    run_episode,
)
from harness_gym.rollouts.loop import NoMoreReplies
from harness_gym.rollouts.make_env import EnvSource, make_chat_env
from harness_gym.sft.demonstration import Turn, turns_of
from harness_space import Harness, UsageError, harness_set
from harness_space.context.summary import mechanical_summary
from harness_space.dialogue import Observation
from harness_space.in_flight import Variation
from harness_space.tools.interface import ToolInterface, tool_interface

_WORD = re.compile(r"(?<![\w/.-])(`?)(\w+)\1(?![\w/-]|\.\w)")
_STEPS_IN_A_PLAN = 10


def rerender(
    env: EnvSource,
    records: Iterable[EpisodeRecord],
    harnesses: str | Iterable[str] = "train",
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    concurrency: int = 16,
) -> Generator[EpisodeRecord, None, None]:
    """Plays recorded episodes' calls again under other harnesses, to multiply demonstrations.

    Where a harness asks for a plan, a progress check or a summary that the episode does not have,
    a script writes one, and that step's `sampling` is `{"scripted": True}`. Harnesses on both
    sides must call the family's own tools natively, under any names.

    Args:
        env: An env id, or a function that makes an env.
        records: The demonstrations.
        harnesses: A set's name, or harnesses' names.
        env_kwargs: Arguments for the env, such as `tasks`.
        concurrency: How many episodes are played at once.

    Yields:
        A new record for each record and harness. Its calls really ran, so check its score.
    """
    env_kwargs = dict(env_kwargs or {})
    with make_chat_env(env, env_kwargs) as made:
        targets = harness_set(harnesses, made.space)

    def jobs() -> Iterable[Job]:
        for record in records:
            labels = {
                "from_harness": record.harness,
                "fresh_names": bool(env_kwargs.get("fresh_names")),
                "turns": turns_of(record),
            }
            yield from (Job(record.task, each.name, record.seed, labels) for each in targets)

    played = collect(
        env, _no_model, jobs(), env_kwargs=env_kwargs, concurrency=concurrency, play=_demonstrate
    )
    with closing(played):
        for record in played:
            record.labels = {"from_harness": record.labels["from_harness"]}
            yield record


def _no_model(observation: Observation) -> None:
    raise AssertionError("a demonstration brings its own replies")


def _demonstrate(
    env: gym.Env[Any, Any], policy: Policy, *, labels: dict[str, Any], **pins: Any
) -> EpisodeRecord:
    core = cast(HarnessEnv, env.unwrapped)
    for name in (labels["from_harness"], pins["harness"]):
        require_plain_calls(core.space.harness(name))
    return run_episode(env, Demonstrator(core, labels), **pins)


def require_plain_calls(harness: Harness) -> None:
    settings = harness.settings
    if settings.protocol.form != "native":
        obstacle = "writes its calls as text"
    elif settings.tools.facades or settings.workflow.tools:
        obstacle = "has tools of its own"
    else:
        return
    raise UsageError(
        f"{harness} of the space {harness.space.name!r} {obstacle}, so an episode cannot be "
        "carried over to or from it; export episodes under the harnesses that they were played in"
    )


class Demonstrator:
    def __init__(self, env: HarnessEnv, labels: dict[str, Any]) -> None:
        self._env, self._labels = env, labels
        self._turns: list[Turn] = labels["turns"]
        self._titles = 0

    def __call__(self, observation: Observation) -> Sampled:
        dialogue = self._env.episode.dialogue
        left = self._turns[dialogue.turn - self._titles :]
        if getattr(dialogue, "may_be_side_call", False) and (
            dialogue.phase == "side" or not left or left[0]["calls"]
        ):
            self._titles += dialogue.phase == "act"
            return Sampled("An untitled task", {"scripted": True})
        if not left:
            # The episode was stopped before it answered, and is scored as it stands again.
            raise NoMoreReplies
        if dialogue.phase == "act":
            return Sampled(self._message(left[0]))
        if said := left[0]["cued"].get(dialogue.phase):
            return Sampled(self._renamed(said))
        if dialogue.phase == "summarize":
            text = mechanical_summary(dialogue.steps)
        elif dialogue.phase == "plan":
            steps = [self._in_words(turn) for turn in left[:_STEPS_IN_A_PLAN]]
            text = "\n".join(f"{number}. I will {step}." for number, step in enumerate(steps, 1))
        else:
            text = f"{dialogue.turn} turns are done. Next I will {self._in_words(left[0])}."
        return Sampled(text, {"scripted": True})

    def _message(self, turn: Turn) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": self._renamed(turn["text"])}
        for number, (tool, arguments) in enumerate(turn["calls"]):
            (call,) = self._env.action_for(tool, **arguments)["tool_calls"]
            message.setdefault("tool_calls", []).append({**call, "id": f"{call['id']}_{number}"})
        return message

    def _in_words(self, turn: Turn) -> str:
        tools = self._env.episode.dialogue.tools
        # A plan cannot name a tool that the world has yet to offer.
        names = dict.fromkeys(
            tools.encode(tool, {})[0] if tool in tools.specs else "another tool"
            for tool, _ in turn["calls"]
        )
        return f"call {' and '.join(names)}" if names else "give the answer"

    def _renamed(self, text: str) -> str:
        """A name that is also a plain word, such as `search`, changes only inside backticks."""
        if "from_harness" not in self._labels:
            return text
        episode = self._env.episode
        harness = self._env.space.harness(self._labels["from_harness"]).drawn(episode.seed)
        is_fresh = self._labels["fresh_names"]
        if self._env.varies_in_flight:
            dialogue: Any = episode.dialogue
            names = dialogue.renamings_from(Variation(harness, episode.seed, is_fresh))
        else:
            specs, salt = episode.world.briefing.tools, str(episode.seed) if is_fresh else ""
            names = _renamings(tool_interface(harness, specs, salt), episode.dialogue.tools)

        def rename(match: re.Match[str]) -> str:
            tick, word = match.groups()
            return f"{tick}{names.get(word, word)}{tick}" if tick or "_" in word else word

        return _WORD.sub(rename, text)


def _renamings(before: ToolInterface, after: ToolInterface) -> dict[str, str]:
    """Old shown names to new ones, leaving out any that could mean two things."""
    now = {tool.spec.name: tool for tool in after.shown.values() if tool.reply is None}
    meanings: dict[str, set[str]] = {}
    for old in before.shown.values():
        if old.reply is None and (new := now.get(old.spec.name)):
            meanings.setdefault(old.name, set()).add(new.name)
            for name, shown in old.arguments.items():
                meanings.setdefault(shown, set()).add(new.arguments.get(name, shown))
    return {old: new.pop() for old, new in meanings.items() if len(new) == 1}
