"""Scores a workspace with the task's own `reward.sh`, and its rubric if it has one."""

import json
import marshal
import math
import sys
from contextlib import closing
from functools import cache
from importlib.resources import files
from importlib.util import MAGIC_NUMBER
from typing import Any

from harness_gym.envs.clawgym.task import REWARD_FOLDER, Task
from harness_gym.envs.clawgym.task_judge import Judge, JudgeError
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.sandbox import WORKSPACE, Sandbox, Sandboxes
from harness_gym.envs.sandbox.checker_slots import checker_slot
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.layout import ROOT, SHIMS
from harness_gym.envs.sandbox.program import Completed
from harness_space.text import clip

_PAYLOAD = ".openclaw_reward_payload.json"
_GUARD = f"{ROOT}/guard"
# Python trusts bytecode whose source has the same size and was saved within the same second. An
# emptied file is compiled afresh, and is still there for a checker that looks for clutter.
_EMPTY_BYTECODE = (
    f"shopt -s globstar dotglob; for file in {WORKSPACE}/**/__pycache__/*.pyc; do "
    "name=${file##*/}; [[ -f $file && -e ${file%/*}/../${name%%.*}.py ]] && "
    '{ : >"$file" || { chmod u+w "$file"; : >"$file"; }; }; done 2>&-; '
)
NO_WORK = Ending("answer", "", [])
# What each checker does to its own files, such as `chmod +x`, as seen on untouched workspaces.
_own_changes: dict[int, set[tuple[str, ...]]] = {}


class Grader:
    """Grades the workspaces of `sandboxes`.

    Many checkers run the policy's code. `checker_guard.py` keeps that code from the checker's
    process and output, and a run in which the checker's files have changed is void.
    """

    def __init__(self, sandboxes: Sandboxes, judge: Judge | None = None) -> None:
        self.sandboxes, self._judge = sandboxes, judge
        self._guard = _guard_files(sandboxes.interpreter == sys.executable)

    def grade(self, task: Task, sandbox: Sandbox, ending: Ending) -> Score:
        if task.rubric is None:
            return self.check(task, sandbox, ending)
        if self._judge is None:
            raise JudgeError("this task is scored by a model, and the env was given no judge")
        sandbox.seal()
        judged = task.rubric.score(self._judge, sandbox, ending)
        if not task.reward:
            return judged
        checked, share = self.check(task, sandbox, ending), task.rubric.share
        detail = f"checker {checked.value:.3g}; {checked.detail + '; ' if checked.detail else ''}"
        return Score(share * judged.value + (1 - share) * checked.value, detail + judged.detail)

    def check(self, task: Task, sandbox: Sandbox, ending: Ending) -> Score:
        """The checker's part of the score."""
        completed, changes = self._run_checker(task, sandbox, ending)
        if changes:
            scripts = tuple(f.content for f in task.reward if f.path.endswith((".py", ".sh")))
            own = _own_changes.setdefault(hash(scripts), set())
            if changes - own:
                own |= self.run_untouched(task)[1]
            if changes - own:
                return Score(0.0, f"{min(changes - own)[0]} was changed while the checker ran")
        return _read_score(completed)

    def run_untouched(self, task: Task) -> tuple[Completed, set[tuple[str, ...]]]:
        with closing(self.sandboxes.open()) as sandbox:
            sandbox.add_inputs(task.inputs)
            return self._run_checker(task, sandbox, NO_WORK)

    def _run_checker(
        self, task: Task, sandbox: Sandbox, ending: Ending
    ) -> tuple[Completed, set[tuple[str, ...]]]:
        """Also gives those of the checker's files that changed meanwhile, each with how."""
        sandbox.seal()
        sandbox.replace("reward", task.reward)
        payload = {
            "final_message": ending.final_message,
            "metadata": task.metadata,
            "transcript": transcript(task.prompt, ending),
        }
        sandbox.replace_file(TaskFile(_PAYLOAD, json.dumps(payload).encode()))
        sandbox.put(_GUARD, self._guard)
        watched = [
            *(f"{REWARD_FOLDER}/{file.path}" for file in task.reward if file.content is not None),
            *(f"{WORKSPACE}/{_PAYLOAD}", _GUARD, *(f"{_GUARD}/{f.path}" for f in self._guard)),
            *(SHIMS, *(f"{SHIMS}/{name}" for name in ("python", "python3", "pytest"))),
        ]
        before = sandbox.stamps(watched)
        with checker_slot():
            completed = sandbox.run(
                f"{_EMPTY_BYTECODE}export PYTHONPATH={_GUARD}${{PYTHONPATH:+:$PYTHONPATH}}; "
                f"exec bash {REWARD_FOLDER}/reward.sh",
                sandbox.limits.checker_seconds,
                {"OPENCLAW_REWARD_PAYLOAD": f"{WORKSPACE}/{_PAYLOAD}"},
            )
        changed = before ^ sandbox.stamps(watched)
        return completed, {tuple(stamp.rsplit("\t", 2)[:2]) for stamp in changed}


@cache
def _guard_files(is_our_python: bool) -> list[TaskFile]:
    source = files(__package__).joinpath("checker_guard.py").read_bytes()
    # A file in the cache folder's place keeps any other Python from writing there.
    cached = [TaskFile("__pycache__", b"")]
    if is_our_python:
        # Compiling it in each process would add a tenth to a short episode. 1 means "unchecked".
        code = MAGIC_NUMBER + b"\1" + bytes(11)
        code += marshal.dumps(compile(source, "sitecustomize.py", "exec"))
        name = f"__pycache__/sitecustomize.{sys.implementation.cache_tag}.pyc"
        cached = [
            TaskFile("__pycache__", None),
            TaskFile(name, code),
        ]
    return [*cached, TaskFile("sitecustomize.py", source)]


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
