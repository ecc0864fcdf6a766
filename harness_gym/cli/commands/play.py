"""`harness-gym play`: a person takes the policy's seat."""

import json
from contextlib import suppress
from typing import Any

import typer

from harness_gym.cli import options
from harness_gym.cli.env_flags import EnvFlags
from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.transcript import format_messages, format_tools
from harness_gym.rollouts.make_env import make_chat_env

_HELP = """\
Type one of:
  TOOL VALUE             call a tool that needs one argument
  TOOL {"name": ...}     call any tool, with its arguments in JSON
  anything else          a plain message: a plan, a summary, or your final answer"""
_HELP_FOR_TEXT = "Type each reply whole, with calls written as the system prompt says."
_KEYS = "End a line with \\ to go on in the next. Ctrl-D ends the episode and scores it."


def command(
    env_flags: EnvFlags,
    name: options.HarnessArgument = None,
    env: options.Env = options.DEFAULT_ENV,
    task: options.Task = None,
    harness: options.Harness = None,
    seed: options.Seed = 0,
) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)

    with make_chat_env(env, env_flags.arguments()) as made:
        _converse(made, seed, {"task": task, "harness": name or harness})
        episode = made.episode
    if episode.score is None:
        print(f"Unscored: {episode.error}")
        raise typer.Exit(1)
    print(f"Score {episode.score.value:.3f} ({episode.end_reason}). {episode.score.detail}".strip())


def _converse(env: HarnessEnv, seed: int, pins: dict[str, Any]) -> None:
    prompt, info = env.reset(seed=seed, options=pins)
    how = _HELP if prompt["tools"] else _HELP_FOR_TEXT
    print(f"{info['task']} under {info['harness']}\n\n{how}\n{_KEYS}\n")
    print(format_tools(prompt["tools"]))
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
            print("\n--- The context was rewritten. This is all that it now holds. ---")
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
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}
    if name not in schemas:
        return typed
    required = (schemas[name] or {}).get("required", ())
    if len(required) == 1 and not rest.lstrip().startswith('{"'):
        is_text = schemas[name]["properties"][required[0]].get("type", "string") == "string"
        rest = f"{{{json.dumps(required[0])}: {json.dumps(rest) if is_text else rest}}}"
    function = {"name": name, "arguments": rest}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call]}
