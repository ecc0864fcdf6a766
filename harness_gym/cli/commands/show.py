"""`harness-gym show`: what the policy sees under a harness."""

import json
import sys
from typing import Annotated

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvFlags
from harness_gym.envs.core.transcript import format_messages, format_tools, printable
from harness_gym.rollouts.make_env import make_chat_env
from harness_space import UsageError


def command(
    env_flags: EnvFlags,
    name: options.HarnessArgument = None,
    harness: options.Harness = None,
    env: options.Env = options.DEFAULT_ENV,
    task: options.Task = None,
    turns: Annotated[
        int,
        typer.Option(min=0, help="First play this many turns of a starter task's solution."),
    ] = 0,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    with make_chat_env(env, env_flags.arguments()) as made:
        pins = {
            "task": task or made.task_ids[0],
            "harness": name or harness or made.space.base.name,
        }
        prompt, info = made.reset(seed=seed, options=pins)
        solution = getattr(getattr(made.family.unwrapped, "tasks", None), "solution", None)
        if turns and solution is None:
            raise UsageError(
                "--turns replays a solution, and only ClawGym's starter tasks have one"
            )
        pending = list(solution(info["task"]))[:turns] if solution else []
        while pending and not info["end_reason"]:
            if info["phase"] == "act":
                call = pending.pop(0)
                prompt, *_, info = made.step(made.action_for(call.tool, **call.arguments))
            else:
                prompt, *_, info = made.step(f"(The policy's reply in the {info['phase']} phase.)")
        if info["error"]:
            print(printable(f"error: {info['error']}"), file=sys.stderr)
            raise typer.Exit(1)
        parts = [f"{each.label}: {each.title}" for each in made.episode.harness.realizations]
        draws = [f"{name}={option}" for name, option in made.episode.harness.draws.items()]

    if as_json:
        print(json.dumps(prompt, indent=2))
    else:
        print(f"{info['task']} under {info['harness']} ({'; '.join(parts)})")
        if draws:
            print(printable(f"Drawn from seed {seed}: {', '.join(draws)}"))
        print(format_tools(prompt["tools"]), format_messages(prompt["messages"]), sep="\n\n")
