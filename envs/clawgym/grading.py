"""Scores a workspace with the task's own `reward.sh`, and its rubric if it has one."""

import json
import math
from typing import Any

from harness_gym.envs.clawgym.judging import Judge, JudgeError
from harness_gym.envs.clawgym.task import REWARD_FOLDER, Task
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import WORKSPACE, Sandbox
from harness_gym.envs.sandbox.grading_turns import grading_turn
from harness_gym.envs.sandbox.placing import TaskFile
from harness_gym.envs.sandbox.program import Completed
from harness_space.text import clip

_PAYLOAD = ".openclaw_reward_payload.json"


def grade(sandbox: Sandbox, task: Task, ending: Ending, judge: Judge | None = None) -> Score:
    if task.rubric is None:
        return run_checker(sandbox, task, ending)
    if judge is None:
        raise JudgeError("this task is scored by a model, and the env was given no judge")
    sandbox.seal()
    judged = task.rubric.score(judge, sandbox, ending)
    if not task.reward:
        return judged
    checked, share = run_checker(sandbox, task, ending), task.rubric.share
    detail = f"checker {checked.value:.3g}; {checked.detail + '; ' if checked.detail else ''}"
    return Score(share * judged.value + (1 - share) * checked.value, detail + judged.detail)


def run_checker(sandbox: Sandbox, task: Task, ending: Ending) -> Score:
    return _read_score(execute_checker(sandbox, task, ending))


def execute_checker(sandbox: Sandbox, task: Task, ending: Ending) -> Completed:
    """The checker gets a new jail, a new home, a clean `reward/` and a folder outside the work."""
    sandbox.seal()
    sandbox.replace("reward", task.reward)
    payload = {
        "final_message": ending.final_message,
        "metadata": task.metadata,
        "transcript": transcript(task.prompt, ending),
    }
    sandbox.replace_file(TaskFile(_PAYLOAD, json.dumps(payload).encode()))
    with grading_turn():
        return sandbox.run(
            f"exec bash {REWARD_FOLDER}/reward.sh",
            sandbox.limits.checker_seconds,
            {"OPENCLAW_REWARD_PAYLOAD": f"{WORKSPACE}/{_PAYLOAD}"},
        )


def transcript(prompt: str, ending: Ending) -> list[dict[str, Any]]:
    """The work, shaped like an OpenClaw log, and the same under every harness.

    So it has canonical names and bare output, and none of the text that a workflow asked for.
    """
    messages: list[dict[str, Any]] = [{"role": "user", "content": [_text(prompt)]}]
    calls = [c for step in ending.steps for c in step.calls if c.status in ("ok", "failed")]
    for number, call in enumerate(calls):
        call_id = f"call_{number}"
        asked = {"type": "toolCall", "id": call_id, "name": call.tool, "arguments": call.arguments}
        messages.append({"role": "assistant", "content": [asked]})
        messages.append(
            {
                "role": "toolResult",
                "toolCallId": call_id,
                "toolName": call.tool,
                "content": [_text(call.output)],
                "isError": call.status == "failed",
            }
        )
    if ending.final_message:
        messages.append({"role": "assistant", "content": [_text(ending.final_message)]})
    return [{"type": "message", "message": message} for message in messages]


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _read_score(checker: Completed) -> Score:
    if checker.stopped:
        return Score(0.0, f"the checker was stopped: {checker.stopped}")
    if checker.exit_code:
        complaint = clip(checker.stderr.strip(), 2000)
        return Score(0.0, f"the checker failed with exit code {checker.exit_code}: {complaint}")
    last_line = (checker.stdout.strip().splitlines() or [""])[-1]
    try:
        value = float(last_line)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        said = f"{clip(last_line, 200)!r} {clip(checker.stderr.strip(), 2000)}".strip()
        return Score(0.0, f"the checker's last line is not a number: {said}")
    if not 0 <= value <= 1:
        return Score(
            min(max(value, 0.0), 1.0), f"the checker gave {value}, which is outside [0, 1]"
        )
    return Score(value)
