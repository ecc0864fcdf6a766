"""Proves a Harbor task by running it with its oracle, and with no work."""

import os
from collections.abc import Iterator, Sequence

from harness_gym.audit.findings import Finding
from harness_gym.envs.harbor.checker import failed_download_in
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import HarborTask, load_task, task_folders
from harness_gym.envs.harbor.trials import Grading, Trial, run_trial, try_task


class HarborAuditor:
    offered = ("broken", "unsupported", "oracle", "nothing", "network", "forged")
    judged = ()

    def __init__(self, tasks: str | os.PathLike[str], settings: Settings) -> None:
        self._folders, self._settings = task_folders(tasks), settings
        self.name, self.ids = os.fspath(tasks), list(self._folders)
        settings.engine  # noqa: B018

    def examine(self, task_id: str, checks: Sequence[str]) -> Iterator[Finding]:
        task, settings = load_task(self._folders[task_id]), self._settings
        allowed = bool(settings.policy_network), bool(settings.checker_network)
        if unsupported := task.unsupported(*allowed):
            yield Finding(task_id, "unsupported", ", ".join(unsupported))
            return
        task.instruction()
        task.tests()
        grading = Grading()
        if {"oracle", "network", "forged"} & set(checks):
            trial = try_task(task, settings)
            grading = trial.grading
            yield from self._of_trial(task, trial)
        if "nothing" in checks and (
            paid := run_trial(task, settings, grading, False).verdict.reward
        ):
            yield Finding(task_id, "nothing", f"{paid:.4g}", paid)

    def close(self) -> None:
        pass

    def _of_trial(self, task: HarborTask, trial: Trial) -> Iterator[Finding]:
        verdict = trial.verdict
        if trial.grading.unprotected:
            yield Finding(task.id, "forged", trial.grading.unprotected)
        if not task.has_oracle:
            yield Finding(task.id, "oracle", "it has no solution/solve.sh")
        elif not verdict.is_full:
            said = (f"it scores {verdict.reward or 0:.4g}", verdict.complaint)
            yield Finding(task.id, "oracle", "; ".join(filter(None, said)), verdict.reward)
        if not verdict.is_full:
            for who, output in (("checker", verdict.output), ("solution", trial.output)):
                if line := failed_download_in(output):
                    yield Finding(task.id, "network", f"its {who} printed {line!r}")
