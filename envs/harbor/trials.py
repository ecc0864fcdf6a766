"""Grades a container's work, in the way that the task's own solution has shown to be right.

Each task is tried before its first episode. So whether an episode can be scored rests on the task
alone, and nothing that a policy does can leave it unscored.
"""

import re
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from posixpath import join, normpath

from harness_gym.envs.clawgym.task import BrokenTask
from harness_gym.envs.harbor.checker import (
    Verdict,
    failed_download_in,
    looks_at_processes,
    run_checker,
)
from harness_gym.envs.harbor.handover import hand_over
from harness_gym.envs.harbor.protection import Protected, Risk
from harness_gym.envs.harbor.settings import Settings
from harness_gym.envs.harbor.task_container import TaskContainer
from harness_gym.envs.harbor.tasks import HarborTask
from harness_gym.envs.sandbox.container.engine import folder_digest
from harness_space.text import clip, encodable

_ORACLE_SECONDS = 3600
_ORACLE_LOG = "/logs/agent/oracle.txt"


@dataclass(frozen=True)
class Grading:
    """How a task's episodes are graded. With a reason in `unprotected`, it is as in Harbor.

    `allowed` are the protected things that the work may change. It is None if no solution has
    passed, and they are then those that the task names.
    """

    allowed: frozenset[Protected] | None = None
    unprotected: str = ""
    keeps_jobs: bool = True
    expects_json: bool = True


@dataclass(frozen=True)
class Trial:
    """A run with the task's solution, or with no work. `output` is the solution's."""

    verdict: Verdict
    grading: Grading
    output: str = ""
    solution_ran: bool = False


_trials: dict[tuple[str, Settings], Trial] = {}
_trying: defaultdict[tuple[str, Settings], threading.Lock] = defaultdict(threading.Lock)


def grade(box: TaskContainer, settings: Settings, grading: Grading) -> Verdict:
    """In a new container, which the policy's programs and jobs cannot reach but by network."""
    task, verifier = box.task, box.task.config.verifier
    tests = task.tests()
    for hook in verifier.collect:
        box.succeeds(hook.command, hook.timeout_sec, box.login(hook.user))
    if verifier.is_separate or not grading.keeps_jobs:
        box.end_programs()
    if not verifier.is_separate:
        box.use_network(box.checker_network)
        if grading.unprotected:
            return run_checker(box, tests, grading.expects_json)
    named = _named_paths(task, box.path) if grading.allowed is None else ()

    def is_allowed(altered: Protected, path: str) -> bool:
        is_asked = altered.risk < Risk.CORE and (path in named or altered.path in named)
        return bool(grading.unprotected) or is_asked or altered in (grading.allowed or ())

    beside = None if verifier.is_separate else box
    with closing(TaskContainer(task.for_checker(), settings, True, beside)) as clean:
        withheld = hand_over(box, clean, tests, is_allowed)
        return replace(run_checker(clean, tests, grading.expects_json), withheld=withheld)


def run_trial(task: HarborTask, settings: Settings, grading: Grading, solves: bool) -> Trial:
    with closing(TaskContainer(task, settings)) as box:
        if not solves:
            return Trial(grade(box, settings, grading), grading)
        box.container.put("/solution", task.files("solution", "solve.sh"))
        box.container.request("chmod -R a+rX /solution && chmod a+x /solution/solve.sh")
        agent, variables = task.config.agent, task.config.solution.env
        login = box.login(agent.user, {"DEBIAN_FRONTEND": "noninteractive", **variables})
        seconds = agent.timeout_sec or _ORACLE_SECONDS
        ran = box.succeeds(f"/solution/solve.sh >{_ORACLE_LOG} 2>&1", seconds, login)
        output = box.container.request(f"head -c 100000 {_ORACLE_LOG}; :")
        grading = replace(grading, keeps_jobs=box.has_jobs())
        ran = ran and not failed_download_in(output)
        return Trial(grade(box, settings, grading), grading, output, ran)


def try_task(task: HarborTask, settings: Settings) -> Trial:
    """Finds the strictest grading under which the task's solution passes."""
    best = first = run_trial(task, settings, Grading(frozenset()), task.has_oracle)
    if task.has_oracle and not first.verdict.is_full:
        for grading in _looser(first.verdict.withheld, task):
            trial = run_trial(task, settings, grading, True)
            if trial.verdict.is_full or (trial.verdict.reward and not best.verdict.reward):
                best = trial
            if best.verdict.is_full:
                break
    grading = replace(best.grading, expects_json=best.verdict.is_from_json)
    if not (task.has_oracle and best.verdict.reward):
        grading = replace(grading, allowed=None, unprotected=left_out_reason(task))
    # Only a solution that passed can show that a task needs no jobs.
    keeps_jobs = grading.keeps_jobs or not (task.has_oracle and best.verdict.is_full)
    return replace(best, grading=replace(grading, keeps_jobs=keeps_jobs))


def left_out_reason(task: HarborTask) -> str:
    """What its files alone show about why it cannot be protected, if anything."""
    command = not task.config.verifier.is_separate and looks_at_processes(task.tests())
    return f"its checker looks at the policy's processes, with {command}" if command else ""


def sound_trial(task: HarborTask, settings: Settings) -> Trial:
    """The trial that this process has kept. Raises if the checker cannot run."""
    key = folder_digest(task.folder), settings
    with _trying[key]:
        trial = _trials[key] = _trials.get(key) or try_task(task, settings)
        verdict, is_online = trial.verdict, bool(settings.network(task, task.config.verifier))
        # With no work done, a missing program or reward may be just what the checker looks for.
        fault = verdict.complaint if trial.solution_ran else verdict.failed_download
        if verdict.is_full or not fault:
            return trial
        advice = ""
        if verdict.failed_download and is_online:
            # The network may come back.
            del _trials[key]
        elif verdict.failed_download:
            advice = (
                ". Allow it a network with checker_network=True, or put what it needs in the image"
            )
    work = "the task's own solution" if task.has_oracle else "an untouched container"
    raise BrokenTask(f"the checker of {task.id} fails on {work}: {verdict.complaint}{advice}")


def listed(withheld: frozenset[Protected]) -> str:
    """The gravest first."""
    paths = [each.path for each in sorted(withheld, key=lambda each: (-each.risk, each.path))]
    shown = ", ".join(encodable(clip(path, 200)) for path in paths[:3])
    return shown + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def _looser(withheld: frozenset[Protected], task: HarborTask) -> list[Grading]:
    steps = (
        frozenset(p for p in withheld if p.risk <= most) for most in (Risk.PROGRAM, Risk.SETTING)
    )
    gradings = [Grading(allowed) for allowed in dict.fromkeys(steps) if allowed]
    if core := frozenset(each for each in withheld if each.risk == Risk.CORE):
        reason = f"its solution passes only if the checker runs with its changes to {listed(core)}"
    elif task.config.verifier.is_separate:
        return gradings
    else:
        reason = "its solution passes only if the checker runs in the policy's own container"
    return [*gradings, Grading(frozenset(), reason)]


def _named_paths(task: HarborTask, workdir: str) -> set[str]:
    words = [word.rstrip(".") for word in re.findall(r"[\w./+-]+", task.instruction())]
    sources = (artifact.source for artifact in task.config.artifacts)
    return {normpath(join(workdir, word)) for word in (*words, *sources)}
