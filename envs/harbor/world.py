"""One episode of one Harbor task."""

import math
import time
from contextlib import suppress
from dataclasses import replace

from harness_gym.envs.clawgym.calls import run_call
from harness_gym.envs.core.failures import Outage
from harness_gym.envs.core.family import Ending, Score, World
from harness_gym.envs.harbor.checker import Verdict
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.harbor.trials import Trial, grade, listed, run_trial
from harness_gym.envs.harbor.workdir import NOTES, WorkdirFiles, briefing
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.sandbox.errors import SandboxError
from harness_space import ToolCall, ToolResult


class HarborWorld(World):
    def __init__(self, task: HarborTask, settings: Settings, trial: Trial) -> None:
        self._task, self._settings, self._trial = task, settings, trial
        # Only calls count, so that a slow server costs the policy nothing.
        self._seconds_left = task.config.agent.timeout_sec or math.inf
        self._damage = ""
        self._terms: dict[str, float] = {}
        self._box = box = TaskContainer(task, settings)
        self._files = WorkdirFiles(box.files, box.workdir)
        skills = task.config.environment.skills_dir
        self.briefing = briefing(task.instruction(), box.path, box.has_network, skills)

    def call(self, call: ToolCall) -> ToolResult:
        box, began = self._box, time.monotonic()
        seconds = min(box.limits.command_seconds, math.ceil(min(self._seconds_left, 2**31)))
        try:
            result = run_call(call, box.shell, self._files, seconds=max(seconds, 1))
        except SandboxError as failure:
            self._blame_policy(failure)
            return ToolResult("[the container no longer works]", 1, done=True)
        self._seconds_left -= time.monotonic() - began
        if self._seconds_left > 0:
            return result
        return replace(result, output=f"{result.output}\n[the task's time is up]", done=True)

    def save_note(self, name: str, text: str) -> str:
        # If the policy has wrecked the container, its next call or its score shows that.
        with suppress(SandboxError):
            note = TaskFile(name, text.encode(errors="replace"))
            self._box.container.put(NOTES, [note], first=f"[[ -d {NOTES} ]] || rm -f {NOTES}")
        return f"the file {NOTES}/{name}"

    def score(self, ending: Ending) -> Score:
        verdict = self._graded()
        is_news = verdict.failed_download and not self._trial.verdict.failed_download
        if is_news and not verdict.is_full and self._box.checker_network:
            # The policy's code can print the same, so only an untouched container can tell.
            if line := self._untouched().failed_download:
                raise Outage(f"the checker's network is down: it printed {line!r}")
            verdict = self._graded()
        if self._damage:
            return Score(0.0, f"the policy left the container unusable: {self._damage}")
        self._terms = verdict.terms
        return Score(verdict.reward or 0.0, "" if verdict.is_full else self._detail(verdict))

    def evidence(self) -> dict[str, object]:
        return {"rewards": self._terms} if self._terms else {}

    def close(self) -> None:
        self._box.close()

    def _detail(self, verdict: Verdict) -> str:
        # What also comes with full marks explains nothing.
        control = self._trial.verdict if self._trial.verdict.is_full else Verdict(None)
        notes = [verdict.complaint] if verdict.complaint != control.complaint else []
        if withheld := verdict.withheld - control.withheld:
            notes.append(f"graded without the policy's changes to {listed(withheld)}")
        return "; ".join(filter(None, notes))

    def _graded(self) -> Verdict:
        if not self._damage:
            # An engine under load can fail once, and right work must not pay for that.
            with suppress(SandboxError):
                return grade(self._box, self._settings, self._trial.grading)
            try:
                return grade(self._box, self._settings, self._trial.grading)
            except SandboxError as failure:
                self._blame_policy(failure)
        return Verdict(0.0)

    def _blame_policy(self, failure: SandboxError) -> None:
        """As root, it can remove what we need. Raises if the cause lies outside it."""
        with suppress(SandboxError):
            self._box.container.request(":")
        if self._box.container.was_killed:
            raise SandboxError("the container was stopped from outside") from failure
        # First, so that nothing of the policy's, such as a full disk, can spoil the next run.
        self._box.close()
        self._untouched()
        self._damage = str(failure)

    def _untouched(self) -> Verdict:
        return run_trial(self._task, self._settings, self._trial.grading, solves=False).verdict
