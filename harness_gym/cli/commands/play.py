"""`harness-gym play`: a person takes the policy's seat."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import typer

from harness_gym.cli import options, recorded

if TYPE_CHECKING:
    from harness_gym.envs import HarnessEnv

_HELP = """\
Type one of:
  TOOL VALUE             call a tool that needs one argument
  TOOL {"name": ...}     call any tool, with its arguments in JSON
  anything else          a plain message: a plan, a summary, or your final answer
End a line with \\ to go on in the next. Ctrl-D ends the episode and scores it."""


def register(app: typer.Typer) -> None:
    app.command()(play)


def play(
    name: options.HarnessArgument = None,
    env: options.Env = options.DEFAULT_ENV,
    tasks: options.Tasks = None,
    task: options.Task = None,
    harness: options.Harness = None,
    space: options.Space = "paper",
    seed: options.Seed = 0,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
    env_args: recorded.EnvArgs = None,
) -> None:
    """Play one episode yourself, seeing what a model would see."""
    from harness_gym.cli.envs import make_chat_env

    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)

    flags = {"tasks": tasks, "space": space, "sandbox": sandbox, "python": python}
    with make_chat_env(env, **recorded.env_arguments(env_args, **flags)) as made:
        _converse(made, seed, {"task": task, "harness": name or harness})
        episode = made.episode
    if episode.score is None:
        print(f"Unscored: {episode.error}")
        raise typer.Exit(1)
    print(f"Score {episode.score.value:.3f} ({episode.end_reason}). {episode.score.detail}".strip())


def _converse(env: "HarnessEnv", seed: int, pins: dict[str, Any]) -> None:
    from harness_gym.envs.transcript import format_messages, format_tools

    prompt, info = env.reset(seed=seed, options=pins)
    print(
        f"{info['task']} under {info['harness']}", _HELP, format_tools(prompt["tools"]), sep="\n\n"
    )
    shown = 0
    while True:
        print(f"\n{format_messages(prompt['messages'][shown:])}\n")
        if info["end_reason"]:
            return
        shown, segment = len(prompt["messages"]) + 1, info["segment"]
        try:
            typed = _read(f"{info['phase']}> ")
        except EOFError:
            env.finish("stopped")
            return
        prompt, *_, info = env.step(_as_action(typed, prompt["tools"], shown))
        if info["segment"] != segment:
            print("\n--- The context was compacted. This is all that is left of it. ---")
            shown = 0


def _read(cue: str) -> str:
    text = ""
    while not text.strip():
        text = input(cue)
    while text.endswith("\\"):
        text = text[:-1] + "\n" + input("... ")
    return text


def _as_action(typed: str, tools: list[dict[str, Any]], number: int) -> object:
    name, _, rest = typed.strip().partition(" ")
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
    if name not in schemas:
        return typed
    required = schemas[name]["required"]
    if len(required) == 1 and not rest.lstrip().startswith('{"'):
        rest = json.dumps({required[0]: rest})
    function = {"name": name, "arguments": rest}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call]}
