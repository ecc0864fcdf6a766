"""The two grammars.

The sentences that a game says, here and in `native.py` and `own_logic.py`, are ALFWorld's
(Shridhar et al., 2021; alfworld/alfworld, MIT). An identical engine has to say the same.
"""

import re
from dataclasses import dataclass

from harness_space import UsageError

WELCOME = "-= Welcome to TextWorld, ALFRED! =-"
NOTHING_HAPPENS = "Nothing happens."

_HELP_ROWS = (
    ("look", "look around your current location"),
    ("inventory", "check your current inventory"),
    ("go to (receptacle)", "move to a receptacle"),
    ("open (receptacle)", "open a receptacle"),
    ("close (receptacle)", "close a receptacle"),
    ("take (object) from (receptacle)", "take an object from a receptacle"),
    ("move (object) to (receptacle)", "place an object in or on a receptacle"),
    ("examine (something)", "examine a receptacle or an object"),
    ("use (object)", "use an object"),
    ("heat (object) with (receptacle)", "heat an object using a receptacle"),
    ("clean (object) with (receptacle)", "clean an object using a receptacle"),
    ("cool (object) with (receptacle)", "cool an object using a receptacle"),
    ("slice (object) with (object)", "slice an object using a sharp object"),
)
# Upstream's row for "move" is two columns short.
HELP = "Available commands:\n" + "".join(
    f"  {form + ':':{32 if form.startswith('move') else 34}}{meaning}\n"
    for form, meaning in _HELP_ROWS
)

DESCRIPTIONS = (
    ({"clean", "hot", "sliced"}, "hot and clean sliced"),
    ({"clean", "cool", "sliced"}, "cool and clean sliced"),
    ({"clean", "sliced"}, "clean sliced"),
    ({"hot", "sliced"}, "hot sliced"),
    ({"cool", "sliced"}, "cool sliced"),
    ({"clean", "hot"}, "hot and clean"),
    ({"clean", "cool"}, "cool and clean"),
    ({"hot"}, "hot"),
    ({"clean"}, "clean"),
    ({"cool"}, "cold"),
)
"""The first row whose states an object has describes it."""

_PUTTING = re.compile(r"put (\S+ \d+) in/on (\S+ \d+)|move (\S+ \d+) to (\S+ \d+)")


@dataclass(frozen=True, slots=True)
class Dialect:
    """All that differs between ALFWorld's releases, in the grammar and in the domain."""

    verb: str
    preposition: str
    arrives_at_location: bool
    has_help: bool
    sinks_clean: bool

    def put(self, thing: str, receptacle: str) -> str:
        return f"{self.verb} {thing} {self.preposition} {receptacle}"

    def translate(self, command: str) -> str:
        """Either grammar's way to put something down, in this one's words."""
        match = _PUTTING.fullmatch(command.strip())
        return self.put(match[1] or match[3], match[2] or match[4]) if match else command


GRAMMARS = {
    "old": Dialect("put", "in/on", arrives_at_location=True, has_help=False, sinks_clean=True),
    "new": Dialect("move", "to", arrives_at_location=False, has_help=True, sinks_clean=False),
}


def dialect_of(grammar: str) -> Dialect:
    if not isinstance(grammar, str) or grammar not in GRAMMARS:
        raise UsageError(f"grammar must be 'old', 'new' or None, not {grammar!r}")
    return GRAMMARS[grammar]


def listed(names: list[str] | tuple[str, ...], article: str = "a ") -> str:
    if len(names) > 1:
        return f"{article}{f', {article}'.join(names[:-1])}, and {article}{names[-1]}"
    return article + names[0] if names else "nothing"
