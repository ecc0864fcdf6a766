"""What an episode leaves in its record, under `evidence["workspace"]`, for the bank."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt

KEY = "workspace"
VERBS = ("track", "commit", "recall", "note")


class Calls(BaseModel):
    attempted: NonNegativeInt = 0
    executed: NonNegativeInt = 0
    failed: NonNegativeInt = 0


class Attempt(BaseModel):
    """The part that a consolidating model reads. `actions` leave out the scratchpad's own."""

    task_type: str
    objective: str
    won: bool
    actions: list[str]
    notes: list[str] = []


class Evidence(Attempt):
    """`finds` pairs a thing with where it was, and `usage` counts retrievals by an entry's id."""

    version: Literal[1] = 1
    finds: list[tuple[str, str]] = []
    usage: dict[str, NonNegativeInt] = {}
    calls: dict[str, Calls] = {}
    steps: NonNegativeInt = 0
    update: NonNegativeInt = 0
