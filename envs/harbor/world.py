"""One episode of one Harbor task."""

import math
import time
from contextlib import closing, suppress
from dataclasses import replace

from harness_gym.envs.clawgym.calls import run_call
from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.harbor.briefing import NOTES, briefing
from harness_gym.envs.harbor.checker import Verdict, run_checker
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.harbor.trials import Controls
from harness_gym.envs.sandbox.container.container import ContainerFailure
from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.placing import TaskFile
from harness_space import ToolCall, ToolResult


class HarborWorld:
    def __init__(self, task: HarborTask, settings: Settings, controls: Controls) -> None:
        self._task, self._settings, self._controls = task, settings, controls
        self._tests, instruction = task.files("tests", "test.sh"), task.instruction()
        # Only calls count, so that a slow server costs the policy nothing.
        self._seconds_left = task.config.agent.timeout_sec or math.inf
        self._damage = ""
        self._terms: dict[str, float] = {}
        self._box = box = TaskContainer(task, settings)
        skills = task.config.environment.skills_dir
        self.briefing = briefing(instruction, box.workdir.path, bool(box.policy_network), skills)

    def call(self, call: ToolCall) -> ToolResult:
        box, began = self._box, time.monotonic()
        seconds = min(box.limits.command_seconds, math.ceil(min(self._seconds_left, 2**31)))
        try:
            result = run_call(call, box.shell, box.files, seconds=max(seconds, 1))
        except ContainerFailure as failure:
            self._blame_policy(failure)
            return ToolResult("[the container no longer works]", 1, done=True)
        self._seconds_left -= time.monotonic() - began
        if self._seconds_left > 0:
            return result
        return replace(result, output=f"{result.output}\n[the task's time is up]", done=True)

    def save_note(self, name: str, text: str) -> str:
        # If the policy has wrecked the container, its next call or its score shows that.
        with suppress(ContainerFailure):
            note = TaskFile(name, text.encode(errors="replace"))
            self._box.container.put(NOTES, [note], first=f"[[ -d {NOTES} ]] || rm -f {NOTES}")
        return f"the file {NOTES}/{name}"

    def score(self, ending: Ending) -> Score:
        if not self._damage:
            keeps_jobs = self._keeps_jobs()
            verdict = self._graded(keeps_jobs)
            if self._controls.review(self._task, verdict) and not keeps_jobs:
                verdict = self._graded(False)
        if self._damage:
            return Score(0.0, f"the policy left the container unusable: {self._damage}")
        self._terms = verdict.terms
        return Score(verdict.reward or 0.0, self._detail(verdict))

    def evidence(self) -> dict[str, object]:
        return {"rewards": self._terms} if self._terms else {}

    def close(self) -> None:
        self._box.close()

    def _detail(self, verdict: Verdict) -> str:
        if verdict.is_full or not verdict.complaint:
            return ""
        # What the checker also prints for full marks explains nothing.
        control = self._controls.trial(self._task).verdict
        return (
            "" if control.is_full and control.complaint == verdict.complaint else verdict.complaint
        )

    def _keeps_jobs(self) -> bool:
        """A job could read the tests or write a reward, so it ends unless the task needs it."""
        try:
            has_jobs = self._box.has_background_jobs()
        except ContainerFailure:
            return False
        return has_jobs and (
            not self._task.has_oracle or self._controls.trial(self._task).left_jobs
        )

    def _graded(self, keeps_jobs: bool) -> Verdict:
        box = self._box
        try:
            if not keeps_jobs:
                box.shell.stop()
                box.container.request("end_programs")
            elif not self._task.has_oracle:
                keeps_jobs = bool(box.container.request("pause_all_but_servers").strip())
            return run_checker(box, self._tests, keeps_jobs)
        except ContainerFailure as failure:
            self._blame_policy(failure)
            return Verdict(0.0)

    def _blame_policy(self, failure: ContainerFailure) -> None:
        """As root, it can remove what we need. Raises if the cause may lie outside it."""
        with suppress(ContainerFailure):
            self._box.container.request(":")
        if self._box.container.was_killed:
            raise SandboxError("the container was stopped from outside") from failure
        with closing(TaskContainer(self._task, self._settings)) as fresh:
            fresh.shell.run(":")
            fresh.container.put("/tests", self._tests)
        self._damage = str(failure)
