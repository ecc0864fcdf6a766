"""Options are declared once, as fields. They are checked, documented and made into flags here."""

import operator
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationError,
    field_validator,
)

from harness_gym.rollouts import Spending
from harness_gym.rollouts.make_env import EnvSource
from harness_space import UsageError


@dataclass(frozen=True)
class Flag:
    """Annotates a field whose flag is not named after it."""

    name: str | None


NO_FLAG = Flag(None)
"""Annotates a field that is for Python alone."""


def _whole(value: Any) -> int:
    """NumPy's integers pass; booleans and floats do not."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise ValueError("Input should be a whole number")
    return operator.index(value)


Whole = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Sentences = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Options(BaseModel):
    """A field's docstring is its flag's help. A wrong value raises `UsageError`."""

    model_config = ConfigDict(
        use_attribute_docstrings=True,
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def __init__(self, /, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name, cause = first["loc"][:1], first["msg"].removeprefix("Value error, ")
            if name and cause.startswith("Input should"):
                cause = (
                    f"{name[0]} must{cause.removeprefix('Input should')}, not {first['input']!r}"
                )
            elif name and first["type"] != "value_error":
                cause = f"{name[0]}: {cause.lower()}"
            raise UsageError(cause) from None


class RunOptions(Options):
    """What every study takes. Any other keyword is an argument for the env, such as `tasks`."""

    model_config = ConfigDict(extra="allow")

    env: SkipValidation[EnvSource] = "HarnessScaled-ClawGym-v0"
    """An env id. In Python, it may be a function that makes an env."""
    policy: Annotated[Any, NO_FLAG] = None
    """A callable from an observation to a reply, such as an `OpenAIPolicy`."""
    out: Path
    """A folder. A run in it is resumed."""
    fresh: bool = False
    """Start afresh. The earlier run moves to a subfolder."""
    keep_scores: bool = False
    """Resume after a harmless edit to your code or tasks. The result says that it is mixed."""
    limit: Count | None = None
    """Play a sample of so many tasks."""
    seed: Whole = 0
    """Sets every random choice."""
    concurrency: Count = 16
    """Episodes at once."""
    scripted: bool = False
    """Label the policy as a script, and not a model."""
    model: Annotated[str | None, NO_FLAG] = None
    """The policy's name in the report."""
    progress: Annotated[bool, NO_FLAG] = False
    """Whether to show progress on standard error."""
    spending: Annotated[Spending | None, NO_FLAG] = None
    """Counts the run's tokens, and can cap them."""

    @field_validator("out", mode="before")
    @classmethod
    def _expanded(cls, out: object) -> object:
        return os.path.expanduser(out) if isinstance(out, str | os.PathLike) else out

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class ClusterOptions(Options):
    """For a study whose episodes can be played in other processes."""

    processes: Count | None = None
    """Share the episodes among so many processes. Default: as needed."""
    ray: str | bool | None = None
    """Play on a Ray cluster: auto, or its address."""
