"""A user's agent as a list of parts, and the harness that is left without some of them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, Literal, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.wrappers import READ_NOTE
from harness_gym.rollouts import CollectionError, EpisodeRecord, Policy, run_episode
from harness_gym.rollouts.usage import tokens_by_length
from harness_space import Briefing, Harness, Space, ToolSpec, UsageError
from harness_space.hashing import stable_hash
from harness_space.space import Component, Realization, merged
from harness_space.text import encodable
from harness_space.tools.shown import ShownTool

FULL = "full"

_LABEL = "ablation"
# Opening a task may start a server, so a few with the same tools stand for all.
_ENOUGH_ALIKE = 8
_BLANK_LINES = re.compile(r"\r?\n(?:[^\S\n]*\n)+")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*$", re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """`tokens` is what it adds to each request, by its length."""

    kind: Literal["paragraph", "tool"]
    name: str
    text: str
    tokens: int


class PromptedAgent:
    """`harness` with the user's prompt for its system prompt, and the world's own tools.

    `added_tools` are those that the env adds to the world's, which no variant shows.
    """

    def __init__(
        self,
        harness: Harness,
        prompt: str,
        tools: Iterable[ToolSpec],
        added_tools: Collection[str] = (),
    ) -> None:
        self.prompt, self._harness, self._added_tools = prompt, harness, added_tools
        spans = paragraph_spans(prompt)
        self._spans = {
            Part("paragraph", f"paragraph {n}", text, tokens_by_length([{"content": text}])): span
            for n, span in enumerate(spans, 1)
            for text in [prompt[span[0] : span[1]]]
        }
        self._schemas = {
            Part("tool", spec.name, spec.description, tokens_by_length((), schema)): schema
            for spec in tools
            for schema in [ShownTool(spec.name, spec, {n: n for n in spec.arguments}).schema()]
        }
        self.parts = [*self._spans, *self._schemas]
        self.notes: list[str] = []
        self._spaces: dict[str, Space] = {}

    @classmethod
    def in_env(cls, env: HarnessEnv, prompt: str | None, tasks: Sequence[str]) -> "PromptedAgent":
        """With every tool that any of `tasks` begins with. Without `prompt`, the family's own."""
        harness = env.harnesses[0] if len(env.harnesses) == 1 else env.space.base
        specs: dict[str, ToolSpec] = {}
        opened: list[Briefing] = []
        for task in tasks:
            env.reset(seed=0, options={"task": task, "harness": harness.name})
            if not env.episode.error:
                opened.append(env.episode.world.briefing)
                specs |= {spec.name: spec for spec in opened[-1].tools}
            if len(opened) == _ENOUGH_ALIKE and all(len(b.tools) == len(specs) for b in opened):
                break
        if not opened:
            raise CollectionError(f"no task could be opened: {env.episode.error}")
        if prompt is None:
            prompts = {briefing.prompt for briefing in opened}
            if len(prompts) > 1 or not opened[0].prompt:
                raise UsageError(
                    "these tasks have no one prompt of their own. Give register_tasks your "
                    "prompt=, or give this run one with --prompt"
                )
            prompt = "\n\n".join([opened[0].prompt, *opened[0].rules])
        prompt = encodable(prompt)
        added = [name for name, spec in specs.items() if spec.description == READ_NOTE.description]
        has_side_files = harness.settings.context.to_file or harness.settings.observation.spill
        own = [spec for name, spec in specs.items() if name not in added]
        agent = cls(harness, prompt, own, () if has_side_files else added)
        if any(rule not in prompt for briefing in opened for rule in briefing.rules):
            agent.notes.append(
                "The tasks come with rules, which your prompt has taken the place of."
            )
        return agent

    @property
    def identity(self) -> dict[str, Any]:
        """What a resumed run must have in common with the one before."""
        return {
            "harness": self._harness.name,
            "the prompt's digest": _digest(self.prompt),
            "the tools' digest": _digest(list(self._schemas.values())),
        }

    def prompt_without(self, removed: Collection[Part]) -> str:
        """Whatever stays is as the user wrote it, white space included."""
        spans = list(self._spans.values())
        kept = [at for at, part in enumerate(self._spans) if part not in removed]
        if not kept:
            return "" if spans else self.prompt
        pieces = [self.prompt[: spans[0][0]], self.prompt[slice(*spans[kept[0]])]]
        pieces += [self.prompt[spans[at - 1][1] : spans[at][1]] for at in kept[1:]]
        return "".join([*pieces, self.prompt[spans[-1][1] :]])

    def variant(self, removed: Collection[Part] = ()) -> str:
        """The name under which `play` knows the agent without these parts."""
        name = variant_name(removed)
        if name not in self._spaces:
            settings = reduce(merged, self._harness.layers)
            withheld = [*self._harness.settings.tools.withheld, *self._added_tools]
            withheld += [part.name for part in removed if part.kind == "tool"]
            own = {
                "prompt": {
                    "system": self.prompt_without(removed),
                    "verbatim": True,
                    "family_prompt": False,
                },
                "tools": {"withheld": withheld},
            }
            only = Component("A", _LABEL, (Realization(_LABEL, name, own),))
            self._spaces[name] = Space(_LABEL, (only,), settings, {})
        return name

    def play(
        self, env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int
    ) -> EpisodeRecord:
        # Set here, and not as the env is made, since a user's function may take no arguments.
        cast(HarnessEnv, env.unwrapped).space = self._spaces[harness]
        record = run_episode(env, policy, task=task, harness=_LABEL, seed=seed)
        record.harness = harness
        return record


def variant_name(removed: Collection[Part]) -> str:
    if len(removed) > 1:
        return f"lean-{_digest(sorted((part.kind, part.name) for part in removed))}"
    for part in removed:
        return "-".join(["without", *["tool"] * (part.kind == "tool"), *part.name.split()])
    return FULL


def paragraph_spans(prompt: str) -> list[tuple[int, int]]:
    """Blank lines part paragraphs, except inside a fenced block of code."""
    fences = [match.start() for match in _FENCE.finditer(prompt)]
    fenced = list(zip(fences[::2], fences[1::2], strict=False))
    gaps = [
        gap.span()
        for gap in _BLANK_LINES.finditer(prompt)
        if not any(opens < gap.start() < closes for opens, closes in fenced)
    ]
    spans = []
    for (_, start), (end, _) in pairwise([(0, 0), *gaps, (len(prompt), 0)]):
        text = prompt[start:end]
        if text.strip():
            spans.append((end - len(text.lstrip("\r\n")), start + len(text.rstrip())))
    return spans


def _digest(content: object) -> str:
    return f"{stable_hash(content):032x}"[:8]
