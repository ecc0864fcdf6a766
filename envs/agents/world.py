"""What the env asks of a world in which an agent runs its own loop and its own tools."""

import math
from dataclasses import dataclass

from harness_gym.envs.agents.relay import Relay
from harness_gym.envs.core.family import World
from harness_space import UsageError
from harness_space.dialogue import Observation
from harness_space.steps import Step

MODEL_KEY_VARIABLES = {"HARNESS_GYM_TOKEN", "HF_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"}
"""Are kept from agents, as the providers' usual ones are. The CLI adds those that it is told of."""


@dataclass(frozen=True)
class Outcome:
    """How an agent ended by itself. It has failed if there is no `answer`."""

    answer: str | None
    complaint: str = ""


class AgentWorld(World):
    """Its agent is running once it is open, and wakes `relay` when it ends.

    Attributes:
        relay: Where the agent's requests arrive.
        seconds: Bounds the agent's own time. Waits for the model do not count.
        knows_side_calls: If false, requests for titles are looked for when the episode has ended.
        runs_policy_code: Whether code that the policy wrote can reach the relay too.
    """

    relay: Relay
    seconds: float
    knows_side_calls = True
    runs_policy_code = False

    def is_side_call(self, request: Observation) -> bool:
        """Whether the request is for something beside the task, such as a title."""
        raise NotImplementedError

    def outcome(self, last_turn: Step | None) -> Outcome:
        """Asked once the agent has woken the relay."""
        raise NotImplementedError


def require_seconds(seconds: object) -> float:
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise UsageError(f"seconds must be a positive number, not {seconds!r}")
    return float(seconds)
