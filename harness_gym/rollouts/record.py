"""What happened in one episode: all that the policy saw and did, and what came of it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from harness_space.calls import Message
from harness_space.steps import CallLog

FORMAT = "harness-gym/episode"
VERSION = 1


@dataclass
class StepRecord:
    """One reply, and the prompt before it as a change to the previous step's.

    That prompt is the first `kept` messages of the previous prompt, then `added`. `calls` are in
    canonical terms. `sampling` is whatever the policy attached, such as token ids or usage.
    """

    phase: str
    segment: int
    kept: int
    added: list[Message]
    reply: Message
    calls: list[CallLog] = field(default_factory=list)
    reminded: bool = False
    violation: bool = False
    sampling: dict[str, Any] = field(default_factory=dict)


@dataclass
class EpisodeRecord:
    """`score` and `reward` are None if the episode is unscored, and `error` then says why.

    `reward` is what a trainer should use and `terms` its parts; `score` is the plain task score.
    Resetting with `task`, `harness` and `seed` starts the same episode again.
    """

    env: str
    source: str
    task: str
    harness: str
    seed: int
    score: float | None
    reward: float | None
    end_reason: str
    error: str = ""
    detail: str = ""
    turns: int = 0
    terms: dict[str, float] = field(default_factory=dict)
    tools: list[dict[str, Any]] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)

    def prompts(self) -> Iterator[list[Message]]:
        """The messages that the policy saw before each step."""
        prompt: list[Message] = []
        for step in self.steps:
            prompt = prompt[: step.kept] + step.added
            yield prompt

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "EpisodeRecord":
        if data.get("format") != FORMAT:
            raise ValueError("it is not an episode record")
        if data.get("version") != VERSION:
            raise ValueError(f"its format is version {data.get('version')}; upgrade harness-gym")
        fields = {key: value for key, value in data.items() if key not in ("format", "version")}
        fields["steps"] = [
            StepRecord(**{**step, "calls": [CallLog(**call) for call in step["calls"]]})
            for step in data["steps"]
        ]
        return cls(**fields)
