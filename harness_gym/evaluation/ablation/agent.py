"""A user's agent as a list of parts, and the harness that is left without some of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.wrappers import READ_NOTE
from harness_gym.rollouts import CollectionError, EpisodeRecord, Policy, run_episode
from harness_gym.rollouts.usage import tokens_by_length
from harness_space import Briefing, Harness, Space, ToolSpec, UsageError
from harness_space.hashing import stable_hash
from harness_space.paragraphs import paragraphs, without
from harness_space.space import Component, Realization, merged
from harness_space.text import encodable
from harness_space.tools.shown import ShownTool

FULL = "full"

LABEL = "ablation"
# Opening a task may start a server, so a few with the same tools stand for all.
_ENOUGH_ALIKE = 8


@dataclass(frozen=True)
class Part:
    """`tokens` is what it adds to each request, by its length.

    `tag` joins its variant's name, where a resumed run might give the same `name` to another part.
    """

    kind: Literal["paragraph", "tool"]
    name: str
    text: str
    tokens: int
    tag: str = ""

    @classmethod
    def paragraph(cls, name: str, text: str, tag: str = "") -> "Part":
        return cls("paragraph", name, text, tokens_by_length([{"content": text}]), tag)

    @classmethod
    def tool(cls, schema: dict[str, Any]) -> "Part":
        name, text = schema["function"]["name"], schema["function"].get("description") or ""
        return cls("tool", name, text, tokens_by_length((), schema))


class Agent(ABC):
    """Each variant is a space of one harness, which is `harness` with some settings changed."""

    def __init__(self, harness: Harness) -> None:
        self.parts: list[Part] = []
        self.notes: list[str] = []
        self._harness = harness
        self._spaces: dict[str, Space] = {}

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What a resumed run must have in common with the one before."""

    @abstractmethod
    def prompt_without(self, removed: Collection[Part]) -> str: ...

    @abstractmethod
    def _settings_without(self, removed: Collection[Part]) -> dict[str, Any]: ...

    def notice(self, record: EpisodeRecord) -> None:  # noqa: B027
        """Is shown every episode."""

    def variant(self, removed: Collection[Part] = ()) -> str:
        """The name under which `play` knows the agent without these parts."""
        name = variant_name(removed)
        if name not in self._spaces:
            only = Realization(LABEL, name, self._settings_without(removed))
            settings = reduce(merged, self._harness.layers)
            self._spaces[name] = Space(LABEL, (Component("A", LABEL, (only,)),), settings, {})
        return name

    def play(
        self, env: gym.Env[Any, Any], policy: Policy, *, task: str, harness: str, seed: int
    ) -> EpisodeRecord:
        # Set here, and not as the env is made, since a user's function may take no arguments.
        cast(HarnessEnv, env.unwrapped).space = self._spaces[harness]
        record = run_episode(env, policy, task=task, harness=LABEL, seed=seed)
        record.harness = harness
        return record


class PromptedAgent(Agent):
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
        super().__init__(harness)
        self.prompt, self._added_tools = prompt, added_tools
        self._schemas = [
            ShownTool(spec.name, spec, {n: n for n in spec.arguments}).schema() for spec in tools
        ]
        for number, text in enumerate(paragraphs(prompt), 1):
            self.parts.append(Part.paragraph(f"paragraph {number}", text))
        self.parts += map(Part.tool, self._schemas)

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
        return {
            "harness": self._harness.name,
            "the prompt's digest": digest(self.prompt),
            "the tools' digest": digest(self._schemas),
        }

    def prompt_without(self, removed: Collection[Part]) -> str:
        return without(self.prompt, [at for at, part in enumerate(self.parts) if part in removed])

    def _settings_without(self, removed: Collection[Part]) -> dict[str, Any]:
        withheld = [*self._harness.settings.tools.withheld, *self._added_tools]
        withheld += [part.name for part in removed if part.kind == "tool"]
        prompt = {"system": self.prompt_without(removed), "verbatim": True, "family_prompt": False}
        return {"prompt": prompt, "tools": {"withheld": withheld}}


def variant_name(removed: Collection[Part]) -> str:
    if len(removed) > 1:
        return f"lean-{digest(sorted((part.kind, part.name + part.tag) for part in removed))}"
    for part in removed:
        words = f"{part.name} {part.tag}".split()
        return "-".join(["without", *["tool"] * (part.kind == "tool"), *words])
    return FULL


def digest(content: object) -> str:
    return f"{stable_hash(content):032x}"[:8]
