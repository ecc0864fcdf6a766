"""`harness-gym eval`: which part of a harness does this model lean on?"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from harness_gym.cli.env_flags import EnvFlags
from harness_gym.cli.model_flags import JudgeFlags, TaskJudgeFlags
from harness_gym.cli.run_flags import RunFlags
from harness_gym.evaluation import Evaluation, Ladder
from harness_gym.runs import Options, Study
from harness_gym.runs.gate import Gate
from harness_space import UsageError


class _Flags(Options):
    ladder: bool = False
    """Play the base harness, the held-out set and unseen draws, and say what is memorised."""
    programs: list[Path] = Field(default=[])
    """With --ladder: a folder that `blackbox` wrote for this model."""
    live_hosts: str | None = None
    """Hosts that the policy may fetch from, joined by commas."""
    search_url: str | None = None
    """A live search's address, holding {query}."""


def command(
    options: Annotated[dict[str, Any], Evaluation],
    own: _Flags,
    flags: RunFlags,
    env_flags: EnvFlags,
    judge: JudgeFlags,
    task_judge: TaskJudgeFlags,
    gate: Gate,
) -> None:
    if own.programs and not own.ladder:
        raise UsageError("--programs goes with --ladder")
    kind: type[Study[Any]] = Evaluation
    if own.ladder:
        kind, options["programs"] = Ladder, own.programs
    policy = flags.policy()
    env_kwargs = env_flags.arguments(
        live_hosts=own.live_hosts,
        search_url=own.search_url,
        task_judge=flags.second_model(task_judge),
    )
    result = flags.execute(
        kind, env_kwargs, policy=policy, judge=flags.second_model(judge), **options
    )
    flags.show(result, options["out"], gate)
