"""The three stages: collect a buffer, train controllers on it, and evaluate them."""

import json
import os
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import gymnasium as gym

from harness_gym.controllers.arguments import positive, within
from harness_gym.controllers.mdp import sections
from harness_gym.controllers.mdp.comparison import Comparison
from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.env import HarnessMDPEnv
from harness_gym.controllers.mdp.folder import StageFiles, controller_name
from harness_gym.controllers.mdp.rollout import (
    BASE,
    CONTROLLER,
    EXPLORING,
    FORCED_CHECK,
    ControllerSet,
    play_job,
)
from harness_gym.controllers.mdp.scripts import EPSILON, read_script
from harness_gym.controllers.mdp.training import (
    ADVANTAGE_WEIGHTED,
    EPOCHS,
    LEARNING_RATE,
    METHODS,
    TEMPERATURE,
    Buffer,
    fit,
)
from harness_gym.report import Report
from harness_gym.rollouts import EpisodeRecord, Job, Policy, collect
from harness_gym.rollouts.building import build_env
from harness_gym.rollouts.giving_up import GiveUpRule
from harness_gym.rollouts.run_store import RunStore, run_folder
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.runs.folder import name_of
from harness_gym.runs.plan import sample_tasks
from harness_gym.stats import smallest_effect
from harness_space.errors import UsageError, suggestion, whole_number
from harness_space.hashing import stable_hash

Folder = str | os.PathLike[str]

NOTHING_TO_LEARN = (
    "No task's episodes differ in reward, so every weight is 1 and advantage weighting is the same "
    "as behaviour cloning. Try more rollouts, partial credit, or another model."
)
# These decide what code runs, and how it is confined.
_NEVER_FROM_A_FILE = ("family", "sandbox", "python")


def collect_buffer(
    env: str,
    policy: Policy,
    *,
    out: Folder,
    rollouts: int = 20,
    epsilon: float = EPSILON,
    base: str | Sequence[str] | None = None,
    limit: int | None = None,
    seed: int = 0,
    concurrency: int = 16,
    ray: str | bool | None = None,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Plays exploring episodes of the training tasks, for `train_controllers` to learn from.

    Args:
        env: A `HarnessMDP` env's id.
        policy: The frozen model.
        out: The run's folder. Calling again with the same folder resumes the run.
        rollouts: Episodes for each task.
        epsilon: The chance of a random legal action in place of the script's.
        base: The script's actions, in place of the family's own.
        limit: Plays a sample of so many tasks.
        seed: Sets that sample and the episodes' seeds.
        concurrency: How many episodes are played at once.
        ray: A Ray cluster's address, or True for the one that is running.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The numbers of `episodes`, `unscored` episodes and `tasks`, the mean `reward`, and one
        `error` if there was any.
    """
    folder, env_kwargs = StageFiles(out), {**env_kwargs, "policy": policy}
    script = None if base is None else read_script(base)
    controller_set = ControllerSet(name_of(policy), script, within("epsilon", epsilon, 0, 1))
    tasks = _sample(_tasks_in("train", env, env_kwargs)[1], seed, limit)
    jobs = [
        Job(task, EXPLORING, _episode_seed(seed, task, rollout))
        for rollout in range(whole_number("rollouts", rollouts, 1))
        for task in tasks
    ]
    setup, spending = _setup(env, env_kwargs, controller_set), spending or Spending()
    spending.expect(Plan(setup, jobs, folder.buffer))
    with RunStore(folder.buffer) as store:
        # Training reads the whole buffer, so other jobs' settings count too.
        store.check_records(RunSettings(env, env_kwargs, controller_set, play_job))
        records = _play(setup, jobs, store, concurrency, ray, progress, spending)
        with closing(records):
            results = [(record.reward, record.error) for record in records]
    rewards = [reward for reward, _ in results if reward is not None]
    return {
        "episodes": len(results),
        "unscored": len(results) - len(rewards),
        "tasks": len(tasks),
        "reward": fmean(rewards) if rewards else None,
        "error": next((error for _, error in results if error), ""),
    }


def train_controllers(
    run: Folder,
    *,
    seeds: int = 3,
    epochs: int = EPOCHS,
    temperature: float = TEMPERATURE,
    learning_rate: float = LEARNING_RATE,
    checkpoint_every: int | None = None,
    progress: bool = False,
) -> dict[str, MDPController]:
    """Trains controllers by advantage weighting and by behaviour cloning. It needs no model.

    Args:
        run: The folder that `collect_buffer` wrote. Its controllers are replaced.
        seeds: How many controllers to train by each method.
        epochs: Passes over the buffer.
        temperature: Divides the advantage before it becomes a weight. A lower one favours the best
            episodes more.
        learning_rate: Adam's.
        checkpoint_every: Also keeps the advantage-weighted controller after every so many epochs.
        progress: Whether to show progress on standard error.

    Returns:
        The finished controllers, by name.
    """
    folder = StageFiles(run)
    seeds, epochs = whole_number("seeds", seeds, 1), whole_number("epochs", epochs, 1)
    every = epochs if checkpoint_every is None else checkpoint_every
    every = whole_number("checkpoint_every", every, 1)
    temperature = positive("temperature", temperature)
    learning_rate = within("learning_rate", positive("learning_rate", learning_rate), 0, 1)
    buffer = Buffer.of(folder.records(), str(folder.buffer))
    finished, checkpoints = {}, {}
    for method in METHODS:
        for seed in range(seeds):
            steps = fit(buffer, method, seed, epochs, temperature, learning_rate)
            for epoch, controller in enumerate(steps, 1):
                if epoch == epochs:
                    finished[controller_name(method, seed)] = controller
                elif method == ADVANTAGE_WEIGHTED and epoch % every == 0:
                    checkpoints[controller_name(method, seed, epoch)] = controller
            if progress:
                first, last = (controller.training["losses"][at] for at in (0, -1))
                print(f"{method}, seed {seed}: loss {first:.3f} to {last:.3f}", file=sys.stderr)
    with RunStore(folder.path / "controller.json"):
        folder.replace_controllers(finished | checkpoints)
    report = Report(
        title="Training of Harness MDP controllers",
        notes=[] if buffer.description["rewards_vary"] else [NOTHING_TO_LEARN],
        sections=[sections.learning_section(list(finished.values()), None)],
    )
    report.write_html(folder.path / "training.html")
    return finished


def evaluate_controllers(
    run: Folder,
    policy: Policy,
    *,
    out: Folder | None = None,
    rollouts: int = 3,
    limit: int | None = None,
    seed: int = 0,
    scripted: bool = False,
    concurrency: int = 16,
    ray: str | bool | None = None,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> dict[str, Any]:
    """Plays the trained controllers and the baselines on held-out tasks.

    Args:
        run: The folder that `collect_buffer` and `train_controllers` wrote.
        policy: The frozen model.
        out: Where the episodes and the report go; `run` by default.
        rollouts: Episodes for each task and training seed.
        limit: Plays a sample of so many tasks.
        seed: Sets that sample and the episodes' seeds.
        scripted: Marks the report as that of a script, and not of a model.
        concurrency: How many episodes are played at once.
        ray: A Ray cluster's address, or True for the one that is running.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, in place of those that the buffer was collected with.

    Returns:
        The contents of `summary.json`, with the comparisons under `mdp`.
    """
    folder = StageFiles(run)
    out = folder.path if out is None else run_folder(out)
    controllers, collected = folder.trained(), folder.first_scored()
    if collected is None:
        raise UsageError(f"{folder.buffer} holds no scored episode")
    recorded = collected.settings.get("env_kwargs", {})
    stored = {name: value for name, value in recorded.items() if name not in _NEVER_FROM_A_FILE}
    env, arguments = collected.env, {**stored, **env_kwargs, "policy": policy}
    source, held_out = _tasks_in("test", env, arguments)
    if source.rstrip("/") != collected.source.rstrip("/") and "tasks" not in env_kwargs:
        raise UsageError(
            f"the buffer is of {collected.source}, not {source}; pass its family again"
        )
    buffer = controllers[0].training["buffer"]
    if not (unseen := [task for task in held_out if task not in buffer["tasks"]]):
        raise UsageError(f"the controllers were trained on every test task of {source}")

    collector = collected.settings.get("policy", {})
    script = None if collector.get("base") is None else read_script(collector["base"])
    trained = {_digest(controller): controller for controller in controllers}
    controller_set = ControllerSet(name_of(policy), script, trained=trained)
    epochs = max(controller.training["epochs"] for controller in controllers)
    tasks = _sample(unseen, seed, limit)
    jobs = _evaluation_jobs(trained, epochs, tasks, rollouts, seed)
    comparison, path = Comparison(), out / "evaluation.jsonl"
    setup, spending = _setup(env, arguments, controller_set), spending or Spending()
    each = sum(job.harness == BASE for job in jobs)
    effect = partial(smallest_effect, each, each, len(tasks))
    spending.expect(Plan(setup, jobs, path, smallest_effect=effect))
    with closing(_play(setup, jobs, path, concurrency, ray, progress, spending)) as records:
        title = f"Harness MDP controllers for {controller_set.model}"
        played = map(comparison.add, records)
        report = Report(played, title=title, model=controller_set.model, scripted=scripted)

    found = comparison.summary()
    notes = sections.verdicts(found) + [NOTHING_TO_LEARN] * (not buffer["rewards_vary"])
    if collector.get("model") != controller_set.model:
        notes.append(f"The controllers were trained for another model: {collector.get('model')}.")
    report.summary["mdp"] = {**found, "notes": notes}
    report.notes += [*spending.notes(), *notes, "The overall score pools all the controllers."]
    finished = [each for each in controllers if each.training["epochs"] == epochs]
    report.sections += [
        sections.reward_section(found),
        sections.learning_section(finished, found),
        sections.maturity_section(found),
    ]
    report.write(out)
    return report.summary


def _evaluation_jobs(
    trained: Mapping[str, MDPController], epochs: int, tasks: list[str], rollouts: int, seed: int
) -> list[Job]:
    """A job names its controller by its weights, so that a new training is played afresh."""
    seeds = sorted({controller.training["seed"] for controller in trained.values()})
    entrants: list[tuple[str, int, dict[str, Any]]] = [
        (name, each, {}) for name in (BASE, FORCED_CHECK) for each in seeds
    ]
    for digest, controller in trained.items():
        training = controller.training
        name = training["method"] + f"@{training['epochs']}" * (training["epochs"] < epochs)
        entrants.append((name, training["seed"], {CONTROLLER: digest}))
    return [
        Job(task, name, _episode_seed(seed, task, rollout, training_seed), labels)
        for rollout in range(whole_number("rollouts", rollouts, 1))
        for task in tasks
        for name, training_seed, labels in entrants
    ]


def _setup(env: str, env_kwargs: Mapping[str, Any], controller_set: ControllerSet) -> WorkerSetup:
    return WorkerSetup(env, env_kwargs, cast(Policy, controller_set), play_job)


def _play(
    setup: WorkerSetup,
    jobs: list[Job],
    out: Path | RunStore,
    concurrency: int,
    ray: str | bool | None,
    progress: bool,
    spending: Spending,
) -> Generator[EpisodeRecord, None, None]:
    return collect(
        setup.env,
        setup.policy,
        jobs,
        env_kwargs=setup.env_kwargs,
        out=out,
        concurrency=concurrency,
        progress=progress,
        ray=ray,
        play=setup.play,
        spending=spending,
        give_up_after=GiveUpRule.usual(
            whole_number("concurrency", concurrency, 1), {job.task for job in jobs}
        ),
    )


def _tasks_in(split: str, env: str, env_kwargs: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The tasks' source, and the ids in one of its splits."""
    known = [name for name in gym.registry if name.startswith("HarnessMDP-")]
    if env not in known:
        raise UsageError(f"{env!r} is not a Harness MDP's id. {suggestion(env, known)}")
    with closing(cast(HarnessMDPEnv, build_env(env, env_kwargs).unwrapped)) as core:
        family = core.family
        tasks = [task for task in core.task_ids if family.profile(task).split == split]
    if not tasks:
        raise UsageError(f"{family.source} has no {split} tasks; give `tasks` that hold some")
    return family.source, tasks


def _sample(tasks: list[str], seed: int, limit: int | None) -> list[str]:
    limit = None if limit is None else whole_number("limit", limit, 1)
    return sample_tasks(tasks, whole_number("seed", seed, 0), limit)


def _episode_seed(*keys: object) -> int:
    return stable_hash("mdp", *keys) % 2**31


def _digest(controller: MDPController) -> str:
    return f"{stable_hash(json.dumps(controller.to_dict(), sort_keys=True)):032x}"
