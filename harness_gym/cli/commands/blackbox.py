"""`harness-gym blackbox`: an evaluation with real agent programs in charge."""

from typing import Annotated, Any

from pydantic import Field

from harness_gym.blackbox import Agent
from harness_gym.blackbox.family import Program, env_arguments, play_each
from harness_gym.cli import options
from harness_gym.cli.model_flags import TaskJudgeFlags
from harness_gym.cli.run_flags import RunFlags
from harness_gym.evaluation import Evaluation
from harness_gym.runs import NO_FLAG, Count, Flag, Options, RunOptions
from harness_gym.runs.gate import Gate
from harness_space import UsageError


class _EvaluationFlags(RunOptions):
    """Those of an evaluation's options that suit programs."""

    env: Annotated[str, NO_FLAG] = options.DEFAULT_ENV
    runs: Count | None = None
    """Episodes of each task and program. Default: 1."""
    concurrency: Count = 4
    """Episodes at once."""


class _ProgramFlags(Options):
    agents: Annotated[list[str], Flag("--agent")]
    """mini-swe-agent, opencode, openclaw, claude-code or your adapter's YAML file. Repeat it to
    compare several."""
    programs: Annotated[list[str], Flag("--program")] = Field(default=[])
    """The executable, once for each --agent. Default: from PATH."""
    max_turns: Count = 50
    """The model's turns in an episode."""
    seconds: float = 900
    """A program's own time in an episode, apart from waits for the model."""
    context_tokens: Count = 128_000
    """The model's window, to tell programs."""


def command(
    own: _ProgramFlags,
    shared: Annotated[dict[str, Any], _EvaluationFlags],
    flags: RunFlags,
    task_judge: TaskJudgeFlags,
    gate: Gate,
    tasks: options.Tasks = None,
    only: options.Only = None,
    python: options.Python = None,
) -> None:
    if own.programs and len(own.programs) != len(own.agents):
        raise UsageError("give --program once for each --agent, in the same order, or not at all")
    agents = [
        Agent(name, own.programs[at] if own.programs else None, context_tokens=own.context_tokens)
        for at, name in enumerate(own.agents)
    ]
    play = play_each([Program(agent, own.seconds) for agent in agents])
    policy = flags.policy(asides=all(each.adapter.native_tools for each in agents))
    env_kwargs: dict[str, Any] = {
        "tasks": tasks,
        "only": only,
        "python": python,
        "max_turns": own.max_turns,
    }
    env_kwargs |= env_arguments(agents)
    if (judge := flags.second_model(task_judge)) is not None:
        env_kwargs["task_judge"] = judge
    result = flags.execute(
        Evaluation,
        env_kwargs,
        policy=policy,
        play=play,
        outside=list(play.harness_settings),
        **shared,
    )
    flags.show(result, shared["out"], gate)
