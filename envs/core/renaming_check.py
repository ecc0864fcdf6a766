"""Tells a family's author where renaming its tools makes a task unfair."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from warnings import warn

from harness_gym.envs.core.episode import LiveEpisode
from harness_gym.envs.core.family import Family, World
from harness_gym.envs.core.plain_classes import as_world
from harness_gym.envs.core.wrappers import renames_fairly
from harness_space import Briefing, Space, ToolCall, UsageError
from harness_space.dialogue import Dialogue
from harness_space.tools.fairness import Hazard, hazards
from harness_space.tools.interface import ToolInterface

_EPISODES_WATCHED = 50
_FACTS_IN_A_WARNING = 3
_DRAWS_CHECKED = 4


class RenamingWatch:
    """Looks at an env's first episodes in which something is renamed, and warns at most once."""

    def __init__(self) -> None:
        self._left = _EPISODES_WATCHED

    def look_at(self, episode: LiveEpisode) -> None:
        """For when it starts, and again when it has ended and its results are known."""
        if not isinstance(episode.dialogue, Dialogue):
            return
        tools = episode.dialogue.tools
        if not self._left or episode.failure or not _renames(tools):
            return
        self._left -= not episode.dialogue.steps
        calls = (call for step in episode.dialogue.steps for call in step.calls)
        results = [call.output for call in calls if call.status in ("ok", "failed")]
        found = hazards(episode.harness, tools, episode.world.briefing, results)
        if facts := list(dict.fromkeys(each.fact for each in found if each.is_unfair)):
            self._left = 0
            warn(
                f"the space {episode.harness.space.name!r} renames tools, which is unfair here: "
                f"{'; '.join(facts[:_FACTS_IN_A_WARNING])}. "
                "`harness-gym check --env ID` lists every case, with its remedy.",
                stacklevel=3,
            )


def renaming_report(
    family: Family, space: Space, tasks: Iterable[str], calls_tools: bool
) -> Iterator[tuple[bool, str]]:
    """Each hazard in words, after whether it is unfair under some realization of the space."""
    require_own_tools(family)
    unfair_under: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    first_task: dict[str, str] = {}
    self_described: dict[str, None] = {}
    for task in tasks:
        world, results = _sample(family, task, calls_tools)
        is_fair = renames_fairly(world, space)
        for label, hazard in _hazards_in(space, world.briefing, results, is_fair):
            if not hazard.is_mention and (world.exact_tools or (is_fair and hazard.is_unfair)):
                self_described[hazard.fact] = None
                continue
            first_task.setdefault(hazard.fact, task)
            labels = unfair_under[hazard.fact, hazard.is_mention]
            if hazard.is_unfair:
                labels[label] = None
    for fact in self_described:
        yield False, f"{fact}, so its name becomes its description when it is renamed"
    for (fact, is_mention), labels in unfair_under.items():
        where = (
            f" (first in {first_task[fact]})" if fact.startswith(("the task", "a result")) else ""
        )
        yield bool(labels), f"{fact}{where}{_verdict(is_mention, list(labels))}"


def require_own_tools(family: object) -> None:
    """A check of an agent's env would find no tools, and so no fault."""
    if getattr(family, "has_agent", False):
        raise UsageError(
            "an agent with a loop of its own cannot be checked without a model; "
            "`harness-gym show --env ID` prints its first request under any harness"
        )


def _verdict(is_mention: bool, labels: list[str]) -> str:
    if not labels:
        return ", which follows the renaming" if is_mention else ", so its name keeps its words"
    under = "every harness" if "base" in labels else " and ".join(labels)
    if is_mention:
        return f", which has another name under {under}. Say what it does in place of its name."
    return f", and loses its name under {under}. Describe it."


def _hazards_in(
    space: Space, briefing: Briefing, results: list[str], is_fair: bool
) -> Iterator[tuple[str, Hazard]]:
    from harness_space.config.dry_run import solo_harnesses

    for label, kind in solo_harnesses(space).items():
        for harness in dict.fromkeys(map(kind.drawn, range(_DRAWS_CHECKED))):
            tools = ToolInterface(harness, tuple(briefing.tools), "", (), is_fair)
            yield from ((label, each) for each in hazards(harness, tools, briefing, results))


def _sample(family: Family, task: str, calls_tools: bool) -> tuple[World, list[str]]:
    from harness_space.config.template_samples import sample_of

    with closing(as_world(family.open(task, 0))) as world:
        briefing, results = world.briefing, []
        for spec in briefing.tools if calls_tools else ():
            # Not every schema has a sample, and not every tool can take one.
            with suppress(Exception):
                needed = {n: s for n, s in spec.arguments.items() if n not in spec.optional}
                call = ToolCall(spec.name, {name: sample_of(each) for name, each in needed.items()})
                results.append(world.call(call).output)
        return world, results


def _renames(tools: ToolInterface) -> bool:
    arguments = (pair for tool in tools.shown.values() for pair in tool.arguments.items())
    return bool(tools.renamed) or any(name != shown for name, shown in arguments)
