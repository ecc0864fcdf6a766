"""What a controller did in one episode, as its record keeps it for training and diagnosis."""

from dataclasses import dataclass, field
from typing import Any

from harness_gym.controllers.mdp.state import ACTIONS, FEATURES
from harness_gym.rollouts import EpisodeRecord
from harness_gym.storage import formats
from harness_gym.storage.json_files import validated
from harness_space import UsageError

KEY = "mdp"


@dataclass
class Move:
    """One step. `features` are those before it, and `action` is what ran, after any replacement.

    `facts` counts those that it gained. `coverage` is None unless it is a check. `claims` counts
    those in the draft that it wrote, and is None if it wrote none.
    """

    action: str
    features: list[float] = field(default_factory=list)
    replaced: bool = False
    repeated: bool = False
    error: bool = False
    facts: int = 0
    calls: int = 0
    bad_calls: int = 0
    coverage: float | None = None
    pass_rate: float | None = None
    claims: int | None = None


@dataclass
class Trace:
    """A forced submit is not among the `moves`, since no controller chose it.

    `final_coverage` and `supported_share` are of the draft that was submitted.
    """

    moves: list[Move]
    max_steps: int
    cost_budget: float
    is_code: bool
    needs_evidence: bool
    cost: float = 0.0
    final_coverage: float = 0.0
    supported_share: float = 0.0

    def as_evidence(self) -> dict[str, Any]:
        moves = [dict(vars(move)) for move in self.moves]
        return {KEY: {"version": formats.MDP_TRACE.version, **vars(self), "moves": moves}}

    @classmethod
    def of(cls, record: EpisodeRecord) -> "Trace":
        data, episode = record.evidence.get(KEY), f"the episode of {record.task!r}"
        if not isinstance(data, dict):
            raise UsageError(f"{episode} was not played in a Harness MDP")
        try:
            formats.MDP_TRACE.check_version(data.get("version"))
            trace = validated(data, cls)
        except ValueError as error:
            raise UsageError(f"{episode} has a trace that cannot be read: {error}") from None
        if not (trace.moves and trace.max_steps > 0 and all(map(_is_whole, trace.moves))):
            raise UsageError(f"{episode} has a damaged trace")
        return trace


def _is_whole(move: Move) -> bool:
    has_features = len(move.features) == FEATURES and all(-1 <= x <= 1 for x in move.features)
    return move.action in ACTIONS and has_features
