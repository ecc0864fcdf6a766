"""The log of what a policy did, in canonical terms."""

from dataclasses import dataclass, field
from typing import Any, Literal

from harness_space.calls import Message

Phase = Literal["act", "plan", "verify", "summarize", "side"]
CallStatus = Literal[
    "ok", "failed", "format_error", "unknown_tool", "bad_arguments", "distractor", "not_run"
]


@dataclass(slots=True)
class CallLog:
    """`tool` is canonical, and empty if no real tool was named. `output` is before wrapping."""

    status: CallStatus
    output: str
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    exit_code: int = 1


@dataclass(slots=True)
class Step:
    """One message of the policy's, with the phase and segment of the prompt that it answered.

    `cut_off` and `call_error` are what its sampler said of it. `unread_calls` counts the calls that
    it tried to make in a form that does not run.
    """

    phase: Phase
    segment: int
    message: Message
    calls: list[CallLog] = field(default_factory=list)
    reminded: bool = False
    violation: bool = False
    cut_off: bool = False
    call_error: str = ""
    unread_calls: int = 0
