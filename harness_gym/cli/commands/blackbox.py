"""`harness-gym blackbox`: an evaluation with real agent programs in charge."""

from typing import Annotated

import typer

from harness_gym.blackbox import Agent, Lineup
from harness_gym.cli import options
from harness_gym.cli.model_flags import TaskJudgeFlags
from harness_gym.cli.run_flags import RunFlags
from harness_gym.evaluation import Evaluation
from harness_gym.runs.gate import Gate
from harness_space import UsageError

Agents = Annotated[
    list[str],
    typer.Option(
        "--agent",
        help="mini-swe-agent, opencode, openclaw, claude-code or your adapter's YAML file. "
        "Repeat it to compare several.",
    ),
]
Programs = Annotated[
    list[str] | None,
    typer.Option("--program", help="The executable, once for each --agent. Default: from PATH."),
]
Seconds = Annotated[
    float, typer.Option(help="A program's own time in an episode, apart from waits for the model.")
]
ContextTokens = Annotated[int, typer.Option(min=1, help="The model's window, to tell programs.")]


def command(
    agents: Agents,
    flags: RunFlags,
    task_judge: TaskJudgeFlags,
    gate: Gate,
    out: options.RunFolder,
    programs: Programs = None,
    tasks: options.Tasks = None,
    only: options.Only = None,
    runs: options.Runs = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    max_turns: Annotated[int, typer.Option(min=1, help="The model's turns in an episode.")] = 50,
    seconds: Seconds = 900,
    context_tokens: ContextTokens = 128_000,
    python: options.Python = None,
    concurrency: options.Concurrency = 4,
    scripted: options.Scripted = False,
) -> None:
    if programs and len(programs) != len(agents):
        raise UsageError("give --program once for each --agent, in the same order, or not at all")
    chosen = [
        Agent(name, programs[number] if programs else None, context_tokens=context_tokens)
        for number, name in enumerate(agents)
    ]
    lineup = Lineup(chosen, max_turns=max_turns, seconds=seconds)
    policy = flags.policy(asides=all(each.adapter.native_tools for each in chosen))
    env_kwargs = {"tasks": tasks, "only": only, "python": python, **lineup.env_kwargs}
    if (judge := flags.second_model(task_judge)) is not None:
        env_kwargs["task_judge"] = judge
    result = flags.execute(
        Evaluation,
        env_kwargs,
        policy=policy,
        out=out,
        play=lineup.play,
        outside=lineup.names,
        runs=runs,
        limit=limit,
        seed=seed,
        scripted=scripted,
        concurrency=concurrency,
    )
    flags.show(result, out, gate)
