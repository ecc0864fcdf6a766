"""The flags that describe an env, and the chat env that they make."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness_gym.cli import options, recorded

if TYPE_CHECKING:
    from harness_gym.envs import HarnessEnv

Space = Annotated[
    str | None,
    typer.Option("--space", help="A bundled space's name, or a YAML file. Default: the env's."),
]


@dataclass(frozen=True)
class FamilyFlags:
    """What every env takes, even one without a harness space."""

    tasks: options.Tasks = None
    only: options.Only = None
    sandbox: options.Sandbox = "auto"
    python: options.Python = None
    env_args: recorded.EnvArgs = None

    def arguments(self, **more: Any) -> dict[str, Any]:
        """For `gym.make`. What is None is left out, so that the env's own default applies."""
        return recorded.env_arguments(**asdict(self), **more)


@dataclass(frozen=True)
class EnvFlags(FamilyFlags):
    max_turns: recorded.MaxTurns = None
    space: Space = None


def make_chat_env(env_id: str, **arguments: Any) -> "HarnessEnv":
    from harness_gym.rollouts import building

    return building.make_chat_env(env_id, arguments)
