"""The levers that change what the model is told: its style, its tools and its examples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness_gym.controllers.levers.configuration import Levers
from harness_gym.controllers.levers.memory import Example
from harness_gym.envs.core.family import Ending, Family, Score, WorldWrapper
from harness_gym.envs.core.plain_classes import open_checked
from harness_gym.envs.criteria import CheckedFamily, CheckedWorld, Conduct
from harness_space import Space, ToolSpec, load_space
from harness_space.space import Component, Realization

STYLES = {
    "direct": "Give only the answer, with no explanation.",
    "structured": (
        "Work in labelled parts: Goal, Facts, then Action. "
        "Your final message must still take the form that the rules above ask for."
    ),
    "reflective": "Before you act, consider the likeliest mistakes here, and avoid them.",
}
TOOL_RULES = {
    "never": "You have no tools in this task.",
    "when_needed": "Call a tool when you need one.",
    "always": "Call at least one tool before you answer.",
}
PLAIN = "L0"
_SYSTEM = "Complete the user's task.\n\nRules:\n{% for rule in rules %}\n- {{ rule }}\n{% endfor %}"


def plain_space() -> Space:
    """One harness that adds no rule of its own, so that all the steering is the levers'."""
    plain = Realization(PLAIN, "plain", {"prompt": {"system": _SYSTEM, "rules": []}})
    return Space("levers", (Component("L", "levers", (plain,)),), load_space().defaults, {})


def instructions(levers: Levers) -> tuple[str, ...]:
    budget = f"You have {levers.max_steps} turns. A reply with no tool call is your final message."
    return STYLES[levers.prompt_style], TOOL_RULES[levers.tool_policy], budget


class StagedWorld(WorldWrapper):
    """A world as one configuration presents it. It keeps the ending, for the reward's terms."""

    def __init__(self, world: CheckedWorld, levers: Levers, examples: Sequence[Example]) -> None:
        self._checked, self._levers = world, levers
        super().__init__(world)
        # Or the env would add a tool to read notes, even where tools are hidden.
        self.exact_tools = True
        own = self.briefing
        shown = "".join(f"{example}\n\n" for example in examples)
        self.briefing = replace(
            own,
            task=f"{shown}[Your task]\n{own.task}" if shown else own.task,
            rules=(*own.rules, *instructions(levers)),
        )
        self.answer = ""
        self.conduct = Conduct()

    def offered(self, tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
        return () if self._levers.tool_policy == "never" else tuple(tools)

    def score(self, ending: Ending) -> Score:
        self.answer, self.conduct = ending.final_message, self._checked.conduct(ending)
        return self.world.score(ending)


class Stage(Family):
    """A family that opens its next world under `levers`, with what `examples` recalls for it."""

    def __init__(self, family: CheckedFamily) -> None:
        self._family = family
        self.source, self.task_ids = family.source, family.task_ids
        self.levers = Levers.of(0)
        self.examples: Callable[[str], Sequence[Example]] = lambda request: ()
        self.world: StagedWorld | None = None
        self.request = ""

    def open(self, task_id: str, seed: int) -> StagedWorld:
        self.world, self.request = None, ""
        world = open_checked(self._family, task_id, seed)
        self.request = world.briefing.task
        self.world = StagedWorld(world, self.levers, self.examples(self.request))
        return self.world

    def close(self) -> None:
        self._family.close()
