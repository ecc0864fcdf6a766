"""Runs a task with its oracle, or with no work, to tell a bad checker from bad work.

Each finding rests on the task alone, so that nothing a policy does can leave it unscored.
"""

from contextlib import closing
from dataclasses import dataclass, replace

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.harbor.checker import Verdict, download_in, run_checker
from harness_gym.envs.harbor.config import resolved
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.sandbox.shell import Shell

_ORACLE_SECONDS = 3600


@dataclass(frozen=True)
class Trial:
    """`output` is the oracle's. `left_jobs` says that processes of the oracle's ran on."""

    verdict: Verdict
    output: str = ""
    left_jobs: bool = False


def run_trial(task: HarborTask, settings: Settings, with_oracle: bool) -> Trial:
    tests = task.files("tests", "test.sh")
    with closing(TaskContainer(task, settings)) as box:
        if not with_oracle:
            return Trial(run_checker(box, tests))
        box.container.put("/solution", task.files("solution", "solve.sh"))
        box.container.request("chmod -R a+rX /solution && chmod a+x /solution/solve.sh")
        variables = {"DEBIAN_FRONTEND": "noninteractive", **task.config.solution.env}
        box.host.login = box.login(task.config.agent, variables)
        shell = Shell(box.host, replace(box.limits, output_chars=200_000))
        try:
            log = "/logs/agent/oracle.txt"
            command = f"/solution/solve.sh >{log} 2>&1; head -c 100000 {log}"
            output = shell.run(command, task.config.agent.timeout_sec or _ORACLE_SECONDS).output
            left_jobs = box.has_background_jobs()
            return Trial(run_checker(box, tests), output, left_jobs)
        finally:
            shell.stop()


class Controls:
    """Keeps each task's trial, which has the oracle if there is one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._trials: dict[str, Trial] = {}

    def trial(self, task: HarborTask) -> Trial:
        if task.id not in self._trials:
            self._trials[task.id] = run_trial(task, self._settings, task.has_oracle)
        return self._trials[task.id]

    def require_runnable(self, task: HarborTask) -> None:
        """Before an episode, so that no model is paid for one that cannot be scored."""
        for variables in (task.config.verifier.env, task.config.solution.env):
            resolved(variables, self._settings.host_variables)
        downloads = download_in(task.files("tests", "test.sh"))
        if task.id in self._trials or (downloads and not self._is_online(task)):
            self._require_sound(task)

    def review(self, task: HarborTask, verdict: Verdict) -> bool:
        """Raises if the trial fails in the same way. True if a download failed only this time."""
        if verdict.is_full or not verdict.complaint:
            return False
        is_in_doubt = bool(verdict.failed_download) and self._is_online(task)
        known = self._trials.get(task.id)
        if is_in_doubt and known and not known.verdict.failed_download:
            # The network may have gone down since.
            del self._trials[task.id]
        self._require_sound(task)
        return is_in_doubt and not self.trial(task).verdict.failed_download

    def _is_online(self, task: HarborTask) -> bool:
        return bool(self._settings.network(task, task.config.verifier))

    def _require_sound(self, task: HarborTask) -> None:
        verdict = self.trial(task).verdict
        # With no work done, a missing program or reward may be just what the checker looks for.
        if verdict.is_full or not (
            verdict.complaint if task.has_oracle else verdict.failed_download
        ):
            return
        advice = ""
        if verdict.failed_download and self._is_online(task):
            del self._trials[task.id]
        elif verdict.failed_download:
            advice = (
                ". Allow it a network with checker_network=True, or put what it needs in the image"
            )
        work = "the task's own solution" if task.has_oracle else "an untouched container"
        raise BrokenTask(f"the checker of {task.id} fails on {work}: {verdict.complaint}{advice}")
