"""Runs the chosen checks on each task of a source."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from harness_gym.audit.checker_code import read_checker_code
from harness_gym.audit.findings import CHECKS, Audit, Finding
from harness_gym.audit.prompt_paths import named_files
from harness_gym.audit.trials import GRADED_CHECKS, graded_findings
from harness_gym.envs.clawgym.imports import checker_imports, missing_imports
from harness_gym.envs.clawgym.sources import open_source
from harness_gym.envs.clawgym.task import BrokenTask, TaskSource
from harness_gym.envs.core.family import Runtime
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.sandbox import SandboxError, Sandboxes
from harness_gym.pool import usable_cpus
from harness_gym.storage.downloads import data_home
from harness_space.errors import UsageError, suggestion, whole_number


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
) -> Audit:
    """`only` picks tasks by id. `progress` is called with the tasks done and their total."""
    chosen = _chosen({"broken", *_names(checks)}, list(CHECKS), "check")
    source = open_source(tasks)
    ids = _chosen(_names(only), source.ids, "task") or source.ids
    # More workers than usable cores could make a sound checker run out of time.
    cores = usable_cpus()
    workers = whole_number("workers", cores if workers is None else workers, 1)
    runtime = Runtime(sandbox, python, Limits.of(limits))
    findings: list[Finding] = []
    with ExitStack() as stack:
        sandboxes = stack.enter_context(closing(Sandboxes(runtime, [*source.private, data_home()])))
        # Parsing silences warnings, and threads that do so at once could leave them silenced.
        stack.enter_context(warnings.catch_warnings())
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        auditor = _Auditor(source, sandboxes, chosen)
        for done, found in enumerate(pool.map(auditor.findings, ids), 1):
            findings += found
            if progress:
                progress(done, len(ids))
    judged = set(getattr(source, "judged", ())).intersection(ids)
    return Audit(source.name, len(ids), len(judged), chosen, findings)


class _Auditor:
    def __init__(self, source: TaskSource, sandboxes: Sandboxes, checks: list[str]) -> None:
        self._source, self._sandboxes, self._checks = source, sandboxes, checks
        self._is_missing: dict[str, bool] = {}

    def findings(self, task_id: str) -> list[Finding]:
        try:
            return [each for each in self._examine(task_id) if each.check in self._checks]
        except (BrokenTask, OSError, ValueError, SandboxError) as error:
            return [Finding(task_id, "broken", str(error))]

    def _examine(self, task_id: str) -> Iterator[Finding]:
        task = self._source.load(task_id)
        named = named_files(task.prompt, {file.path for file in task.inputs})
        for path, words in named.missing.items():
            yield Finding(task_id, "inputs", f"{path}, in {words!r}")
        if "imports" in self._checks:
            for name in self._missing(checker_imports(task)):
                yield Finding(task_id, "imports", name)
        if "clock" in self._checks or "runs-work" in self._checks:
            code = read_checker_code(task)
            for check, calls in (("clock", code.clock), ("runs-work", code.loaders)):
                for name, place in list(calls.items())[:1]:
                    yield Finding(task_id, check, f"{name}(), in {place}")
        if task.reward and not GRADED_CHECKS.isdisjoint(self._checks):
            yield from graded_findings(self._sandboxes, task_id, task, named.outputs, self._checks)

    def _missing(self, modules: set[str]) -> list[str]:
        if unknown := [name for name in modules if name not in self._is_missing]:
            missing = missing_imports(unknown, self._sandboxes)
            self._is_missing.update({name: name in missing for name in unknown})
        return [name for name in sorted(modules) if self._is_missing[name]]


def _names(given: Iterable[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(given)


def _chosen(wanted: set[str], known: Sequence[str], kind: str) -> list[str]:
    """`wanted` in the order of `known`."""
    for name in sorted(wanted.difference(known)):
        raise UsageError(f"there is no {kind} {name!r}. {suggestion(name, known)}")
    return [name for name in known if name in wanted]
