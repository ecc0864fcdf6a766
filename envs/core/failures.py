"""Why an episode is unscored: what went wrong, and where."""

import traceback
from dataclasses import dataclass
from typing import Literal

from harness_gym.envs.sandbox.errors import SandboxError
from harness_space.text import clip, encodable

Origin = Literal["policy", "world", "sandbox", "checker", "harness_gym"]
ORIGINS = {
    "policy": "the policy or its server",
    "world": "the task's world",
    "sandbox": "the sandbox",
    "checker": "the task's checker",
    "harness_gym": "harness-gym",
}
_TRACEBACK_CHARS = 8_000


@dataclass(frozen=True)
class Failure:
    origin: Origin
    message: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException, origin: Origin) -> "Failure":
        """`origin` is what was running. The sandbox's own errors are the sandbox's anywhere."""
        prefix = "the policy failed: " if origin == "policy" else ""
        message = encodable(f"{prefix}{type(error).__name__}: {error}")
        lines = clip(encodable("".join(traceback.format_exception(error))), _TRACEBACK_CHARS)
        return cls("sandbox" if isinstance(error, SandboxError) else origin, message, lines)


def raised_inside(error: BaseException, owner: object) -> bool:
    """Whether the error came up through a method of `owner`."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_locals.get("self") is owner for frame, _ in frames)
