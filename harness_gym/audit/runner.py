"""Runs the chosen checks on each task of a source."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from harness_gym.audit.findings import CHECKS, Audit, Finding
from harness_gym.audit.harbor_tasks import HarborAuditor
from harness_gym.audit.workspace_tasks import WorkspaceAuditor
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.core.arguments import require_network
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.harbor.family import checked_settings
from harness_gym.envs.harbor.tasks import is_harbor_set, task_folders
from harness_gym.envs.sandbox import SandboxError
from harness_gym.pool import usable_cpus
from harness_space.errors import UsageError, suggestion, whole_number

_Auditor = HarborAuditor | WorkspaceAuditor


def audit(
    tasks: str | os.PathLike[str] | None = None,
    *,
    checks: Iterable[str] = CHECKS,
    only: Iterable[str] = (),
    workers: int | None = None,
    sandbox: str = "auto",
    python: str | None = None,
    limits: Limits | Mapping[str, Any] | None = None,
    progress: Callable[[int, int], None] | None = None,
    policy_network: bool | str = False,
    checker_network: bool | str = False,
    force_build: bool = False,
    host_variables: Iterable[str] = (),
) -> Audit:
    """Finds the tasks of a set whose rewards cannot be trusted. It calls no model.

    Args:
        tasks: A source of ClawGym tasks, or a folder of Harbor tasks.
        checks: Names from `CHECKS`. Those that do not apply to the set are left out.
        only: The ids of the tasks to examine; all by default.
        workers: How many tasks are examined at once; one a core by default.
        sandbox: As for the env.
        python: As for the env.
        limits: As for the env.
        progress: Called with the number of tasks done and their total.
        policy_network: As for the env.
        checker_network: As for the Harbor env.
        force_build: As for the Harbor env.
        host_variables: As for the Harbor env.

    Returns:
        The findings, and the ids of the tasks that are sound.
    """
    wanted = _chosen({"broken", "unsupported", *_names(checks)}, list(CHECKS), "check")
    # More workers than usable cores could make a sound checker run out of time.
    workers = whole_number("workers", usable_cpus() if workers is None else workers, 1)
    runtime = Runtime(sandbox, python, Limits.of(limits))
    auditor: _Auditor
    if tasks is not None and is_harbor_set(tasks):
        given = policy_network, checker_network, force_build, host_variables
        auditor = HarborAuditor(tasks, checked_settings(runtime, *given))
    elif checker_network or force_build or host_variables:
        raise UsageError("checker_network, force_build and host_variables are for Harbor tasks")
    else:
        network = require_network("policy_network", policy_network)
        auditor = WorkspaceAuditor(tasks, runtime, network)
    findings: list[Finding] = []
    with ExitStack() as stack:
        stack.callback(auditor.close)
        ids = _chosen(_names(only), auditor.ids, "task") or auditor.ids
        chosen = [check for check in wanted if check in auditor.offered]
        # Parsing silences warnings, and threads that do so at once could leave them silenced.
        stack.enter_context(warnings.catch_warnings())
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        for done, found in enumerate(pool.map(partial(_findings, auditor, chosen), ids), 1):
            findings += found
            if progress:
                progress(done, len(ids))
    judged = set(auditor.judged).intersection(ids)
    return Audit(auditor.name, len(ids), len(judged), chosen, findings, list(ids))


def task_ids(tasks: str | None) -> Sequence[str]:
    return list(task_folders(tasks)) if is_harbor_set(tasks) else open_source(tasks).ids


def _findings(auditor: _Auditor, checks: list[str], task_id: str) -> list[Finding]:
    try:
        return [each for each in auditor.examine(task_id, checks) if each.check in checks]
    except (BrokenTask, OSError, ValueError, SandboxError) as error:
        return [Finding(task_id, "broken", str(error))]


def _names(given: Iterable[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(given)


def _chosen(wanted: set[str], known: Sequence[str], kind: str) -> list[str]:
    """`wanted` in the order of `known`."""
    for name in sorted(wanted.difference(known)):
        raise UsageError(f"there is no {kind} {name!r}. {suggestion(name, known)}")
    return [name for name in known if name in wanted]
