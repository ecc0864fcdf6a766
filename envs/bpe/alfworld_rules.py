"""The scratchpad's rules for ALFWorld. They read the game's sentences, and never its state."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from harness_gym.envs.alfworld import goals
from harness_gym.envs.alfworld.family import ACT
from harness_gym.envs.alfworld.wording import NOTHING_HAPPENS, WELCOME
from harness_gym.envs.bpe.belief import Belief, call_text
from harness_gym.envs.core.wrappers import READ_NOTE
from harness_space import ToolCall, ToolResult

_NAME = r"[a-z]+ \d+"
_OBJECTIVE = re.compile(r"Your task is to: (.*)")
_ROOM = re.compile(r"Looking quickly around you, you see ([^.]*)\.")
_CONTENTS = re.compile(rf"(?:On the ({_NAME})|The ({_NAME}) is open\. In it), you see ([^.]*)\.")
_CLOSED = re.compile(rf"The ({_NAME}) is closed\.|You close the ({_NAME})\.")
_TAKEN = re.compile(rf"You pick up the ({_NAME}) from the ({_NAME})\.")
_PUT = re.compile(rf"You (?:put|move) the ({_NAME}) (?:in/on|to) the ({_NAME})\.")
_TREATED = re.compile(rf"You (clean|heat|cool|sliced|turn on) the ({_NAME})")
_DESCRIBED = re.compile(rf"This is a ([a-z ]+) ({_NAME})\.|This ({_NAME}) is on\.")
_FLAGS = {
    **dict.fromkeys(("heat", "hot"), "heated"),
    **dict.fromkeys(("cool", "cold"), "cooled"),
    **{"clean": "cleaned", "sliced": "sliced", "turn on": "toggled"},
}
_UNDONE = {"heat": ["cooled"], "cool": ["heated"]}
_TASK_WORDS = {
    goals.LOOK: r"look at|examine|\w*lamp",
    goals.CLEAN: "clean",
    goals.HEAT: "heat|hot",
    goals.COOL: "cool|cold",
    goals.PLACE_TWO: "two",
}


def kind_of(name: str) -> str:
    return name.rpartition(" ")[0]


def furniture_in(text: str) -> list[str]:
    room = _ROOM.search(text)
    return re.findall(_NAME, room[1]) if room else []


class ALFWorldRules:
    top_k: ClassVar[int] = 3
    ends_with_answer: ClassVar[bool] = False

    def __init__(self, task: str) -> None:
        stated = _OBJECTIVE.search(task)
        self.objective = stated[1].strip() if stated else task
        self.start = (task[: stated.start()] if stated else "").removeprefix(WELCOME).strip()
        said = self.objective.lower()
        types = (name for name, cue in _TASK_WORDS.items() if re.search(rf"\b({cue})\b", said))
        self.task_type = next(types, goals.PLACE)
        self.finds: list[tuple[str, str]] = []
        self.belief = Belief()
        for place in furniture_in(self.start):
            self.belief.flag(place)

    def action(self, tool: str, arguments: Mapping[str, Any]) -> str:
        return arguments.get("command", "") if tool == ACT.name else call_text(tool, arguments)

    def is_rejected(self, result: ToolResult) -> bool:
        return result.output.startswith(NOTHING_HAPPENS)

    def only_reads_side_file(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        return tool == READ_NOTE.name

    def observe(self, call: ToolCall, result: ToolResult) -> None:
        text, belief = result.output, self.belief
        if match := _CONTENTS.search(text):
            self._see(match[1] or match[2], bool(match[2]), re.findall(_NAME, match[3]))
        elif match := _CLOSED.search(text):
            belief.flag(match[1] or match[2], ["closed", "visited"], ["open"])
        elif match := _TAKEN.match(text):
            belief.flag(match[1], ["held"])
            belief.link(match[1], "held_by", "you")
            self.finds.append((kind_of(match[1]), kind_of(match[2])))
        elif match := _PUT.match(text):
            belief.flag(match[1], remove=["held"])
            is_inside = belief.nodes.get(match[2], frozenset()) & {"open", "closed"}
            belief.link(match[1], "in" if is_inside else "on", match[2])
        elif match := _TREATED.match(text):
            belief.flag(match[2], [_FLAGS[match[1]]], _UNDONE.get(match[1], []))
        elif match := _DESCRIBED.match(text):
            words = match[1].split() if match[1] else ["turn on"]
            belief.flag(match[2] or match[3], [_FLAGS[word] for word in words if word in _FLAGS])

    def _see(self, place: str, is_open: bool, things: list[str]) -> None:
        belief = self.belief
        for thing in things:
            belief.flag(thing)
            # The game may still list what is in hand, if it lay in two receptacles at once.
            if "held" not in belief.nodes[thing]:
                belief.link(thing, "in" if is_open else "on", place)
        belief.flag(place, ["visited", "open"] if is_open else ["visited"], ["closed"])
