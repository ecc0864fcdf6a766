"""The Harbor family."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.core.arguments import require_flag, require_network
from harness_gym.envs.core.family import Family, Runtime
from harness_gym.envs.core.task_lists import Only, listed_tasks
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import HarborTask, load_task, task_folders
from harness_gym.envs.harbor.trials import left_out_reason, sound_trial
from harness_gym.envs.harbor.world import HarborWorld
from harness_gym.storage.downloads import tree_digest
from harness_space import UsageError

_NAMES_SHOWN = 5


class Harbor(Family):
    """`tasks` is a folder of Harbor tasks. `docs/tasks.md` describes the other arguments."""

    def __init__(
        self,
        tasks: str | os.PathLike[str] | None,
        runtime: Runtime,
        *,
        only: Only = None,
        policy_network: bool | str = False,
        checker_network: bool | str = False,
        force_build: bool = False,
        host_variables: str | Iterable[str] = (),
    ) -> None:
        self._folders = task_folders(tasks)
        self.source = os.fspath(tasks or "").rstrip("/")
        self.task_ids = listed_tasks(only, list(self._folders), self.source)
        self._runtime = runtime
        self._settings = checked_settings(
            runtime, policy_network, checker_network, force_build, host_variables
        )
        self._is_chosen = only is not None
        self.left_out = self._survey()
        if runtime.sandbox != "none":
            self._settings.engine  # noqa: B018

    def open(self, task_id: str, seed: int) -> HarborWorld:
        if self._runtime.sandbox == "none":
            raise UsageError("Harbor tasks run only in containers; leave sandbox at 'auto'")
        task = self._load(task_id)
        trial = sound_trial(task, self._settings)
        if trial.grading.unprotected and not (self._is_chosen or task_id in self.left_out):
            raise BrokenTask(
                f"{task_id} is left out, since a policy could forge its reward: "
                f"{trial.grading.unprotected}. To play it all the same, pass only='all'."
            )
        return HarborWorld(task, self._settings, trial)

    def task_content(self, task_id: str) -> bytes:
        try:
            return self._load(task_id).instruction().encode()
        except BrokenTask:
            return b""

    def task_definition(self, task_id: str) -> object:
        """What a rerun compares."""
        task = self._load(task_id)
        folders = [tree_digest(task.folder / name) for name in ("environment", "tests")]
        return task.instruction(), (task.folder / "task.toml").read_bytes(), folders

    def _load(self, task_id: str) -> HarborTask:
        return load_task(self._folders[task_id])

    def _survey(self) -> dict[str, str]:
        """Refuses what is not supported, and gives the tasks to leave out."""
        needing, left_out = defaultdict(list), {}
        allowed = bool(self._settings.policy_network), bool(self._settings.checker_network)
        for task_id in self.task_ids:
            # A task that cannot be read goes unscored, and the others go on.
            with suppress(BrokenTask):
                task = self._load(task_id)
                for feature in task.unsupported(*allowed):
                    needing[feature].append(task_id)
                if reason := left_out_reason(task):
                    left_out[task_id] = reason
        if needing:
            listed = "; ".join(f"{feature} ({_some(ids)})" for feature, ids in needing.items())
            raise UsageError(
                f"{self.source} has tasks that need what harness-gym does not support: {listed}. "
                "`harness-gym audit --write-sound FILE` lists the others, for only=FILE."
            )
        return left_out


def checked_settings(
    runtime: Runtime,
    policy_network: bool | str = False,
    checker_network: bool | str = False,
    force_build: bool = False,
    host_variables: str | Iterable[str] = (),
) -> Settings:
    # With "none" the tasks can be listed, as for a schedule, on a machine that has no engine.
    if runtime.sandbox not in ("auto", "container", "none") or runtime.python:
        raise UsageError("Harbor tasks run in their own images; leave sandbox and python unset")
    return Settings(
        runtime.limits,
        require_network("policy_network", policy_network),
        require_network("checker_network", checker_network),
        require_flag("force_build", force_build),
        (host_variables,) if isinstance(host_variables, str) else tuple(host_variables),
    )


def _some(ids: list[str]) -> str:
    more = len(ids) - _NAMES_SHOWN
    return ", ".join(ids[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
