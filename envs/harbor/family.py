"""The Harbor family."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.core.arguments import require_flag, require_network
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.core.task_lists import Only, listed_tasks
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.tasks import HarborTask, load_task, task_folders
from harness_gym.envs.harbor.trials import Controls
from harness_gym.envs.harbor.world import HarborWorld
from harness_space import UsageError

_NAMES_SHOWN = 5


class Harbor:
    """`tasks` is a folder of Harbor tasks. `docs/harbor.md` describes the other arguments."""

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
        self._controls = Controls(self._settings)
        self._refuse_unsupported()
        if runtime.sandbox != "none":
            self._settings.engine  # noqa: B018

    def open(self, task_id: str, seed: int) -> HarborWorld:
        if self._runtime.sandbox == "none":
            raise UsageError("Harbor tasks run only in containers; leave sandbox at 'auto'")
        task = self._load(task_id)
        self._controls.require_runnable(task)
        return HarborWorld(task, self._settings, self._controls)

    def task_content(self, task_id: str) -> bytes:
        try:
            return self._load(task_id).instruction().encode()
        except BrokenTask:
            return b""

    def close(self) -> None:
        pass

    def _load(self, task_id: str) -> HarborTask:
        return load_task(self._folders[task_id])

    def _refuse_unsupported(self) -> None:
        needing = defaultdict(list)
        allowed = bool(self._settings.policy_network), bool(self._settings.checker_network)
        for task_id in self.task_ids:
            # A task that cannot be read goes unscored, and the others go on.
            with suppress(BrokenTask):
                for feature in self._load(task_id).unsupported(*allowed):
                    needing[feature].append(task_id)
        if needing:
            listed = "; ".join(f"{feature} ({_some(ids)})" for feature, ids in needing.items())
            raise UsageError(
                f"{self.source} has tasks that need what harness-gym does not support: {listed}. "
                "`harness-gym audit --write-sound FILE` lists the others, for only=FILE."
            )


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
