"""The three stages: collect a buffer, train controllers on it, and evaluate them."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Generic, Self, cast

import gymnasium as gym
from pydantic import Field, model_validator

from harness_gym.controllers.mdp.comparison import Comparison
from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.env import HarnessMDPEnv
from harness_gym.controllers.mdp.folder import StageFiles, controller_name
from harness_gym.controllers.mdp.result import (
    NOTHING_TO_LEARN,
    Collected,
    Trained,
    evaluation_sections,
    verdicts,
)
from harness_gym.controllers.mdp.rollout import (
    BASE,
    CONTROLLER,
    EXPLORING,
    FORCED_CHECK,
    ControllerSet,
    play_job,
)
from harness_gym.controllers.mdp.scripts import EPSILON, read_script
from harness_gym.controllers.mdp.state import Positive, Share
from harness_gym.controllers.mdp.training import (
    ADVANTAGE_WEIGHTED,
    EPOCHS,
    LEARNING_RATE,
    METHODS,
    TEMPERATURE,
    Buffer,
    fit,
)
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.rollouts import Job, Policy
from harness_gym.rollouts.make_env import build_env
from harness_gym.rollouts.run_store import RunStore, run_folder
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Flag, Options, Plan, Run, Study
from harness_gym.runs.folder import Manifest
from harness_gym.runs.study import ResultT
from harness_gym.stats import smallest_effect
from harness_space.errors import UsageError, suggestion
from harness_space.hashing import stable_hash

Folder = str | os.PathLike[str]

# These decide what code runs, and how it is confined.
_NEVER_FROM_A_FILE = ("family", "sandbox", "python")


def collect_buffer(env: str, policy: Policy, **options: Any) -> dict[str, Any]:
    """Plays exploring episodes of the training tasks, for `train_controllers` to learn from.

    Args:
        env: A `HarnessMDP` env's id.
        policy: The frozen model.
        **options: The fields of `Collection`, of which `out` is required, and arguments for the
            env.

    Returns:
        The numbers of `episodes`, `unscored` episodes and `tasks`, the mean `reward`, and one
        `error` if there was any.
    """
    return Collection(env=env, policy=policy, **options).execute().to_dict()


def train_controllers(run: Folder, **options: Any) -> dict[str, MDPController]:
    """Trains controllers by advantage weighting and by behaviour cloning. It needs no model.

    Args:
        run: The folder that `collect_buffer` wrote. Its controllers are replaced.
        **options: The fields of `Training`.

    Returns:
        The finished controllers, by name.
    """
    return Training(**options).execute(run).controllers


def evaluate_controllers(run: Folder, policy: Policy, **options: Any) -> dict[str, Any]:
    """Plays the trained controllers and the baselines on held-out tasks.

    Args:
        run: The folder that `collect_buffer` and `train_controllers` wrote.
        policy: The frozen model.
        **options: The fields of `ControllerEvaluation`, of which `out` is `run` by default, and
            arguments for the env, in place of those that the buffer was collected with.

    Returns:
        The contents of `summary.json`, with the comparisons under `mdp`.
    """
    options |= {"folder": run, "out": options.get("out") or run}
    return ControllerEvaluation(policy=policy, **options).execute().to_dict()


class _MDPStudy(ClusterOptions, Study[ResultT], Generic[ResultT]):
    """The env holds the frozen model, and the collector's policy is a set of controllers."""

    env: str
    """A HarnessMDP env's id."""
    _controllers: ControllerSet

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {**super().env_kwargs, "policy": self.policy}

    def open_env(self) -> Any:
        known = [name for name in gym.registry if name.startswith("HarnessMDP-")]
        if self.env not in known:
            hint = suggestion(self.env, known)
            raise UsageError(f"{self.env!r} is not a Harness MDP's id. {hint}")
        return build_env(self.env, self.env_kwargs).unwrapped

    def _check_tools(self, env: HarnessMDPEnv) -> None:
        """A model that is never shown its tools would score 0 under every controller."""
        if env.native_tools and (check := getattr(self.policy, "check", None)):
            check(tools=True)

    def setup(self, plan: Plan) -> WorkerSetup:
        return replace(super().setup(plan), policy=cast(Policy, self._controllers))


class Collection(_MDPStudy[Collected]):
    """Plays the training tasks under Base, with some random steps."""

    rollouts: Annotated[Count, Flag("--runs")] = 20
    """Episodes of each task."""
    epsilon: Share = EPSILON
    """The chance of a random legal action in place of the script's."""
    base: str | Sequence[str] | None = None
    """Your own Base script, such as observe,draft,submit."""

    def episodes_file(self) -> Path:
        return StageFiles(self.out).buffer

    def manifest(self, plan: Plan) -> Manifest:
        # Training reads the whole buffer, so other jobs' settings must agree too.
        return replace(super().manifest(plan), jobs=None)

    def plan(self, env: HarnessMDPEnv) -> Plan:
        self._check_tools(env)
        script = None if self.base is None else read_script(self.base)
        self._controllers = ControllerSet(self.model_name, script, self.epsilon)
        tasks = self.sample(_tasks_in("train", env))
        jobs = [
            Job(task, EXPLORING, _episode_seed(self.seed, task, rollout))
            for rollout in range(self.rollouts)
            for task in tasks
        ]
        return Plan(jobs, play_job)

    def run(self, run: Run) -> Collected:
        results = [(record.reward, record.error) for record in run.play(run.plan.jobs)]
        rewards = [reward for reward, _ in results if reward is not None]
        return Collected(
            episodes=len(results),
            unscored=len(results) - len(rewards),
            tasks=len(run.plan.jobs) // self.rollouts,
            reward=fmean(rewards) if rewards else None,
            error=next((error for _, error in results if error), ""),
        )


class Training(Options, extra="forbid"):
    seeds: Count = 3
    """Controllers for each method."""
    epochs: Count = EPOCHS
    """Passes over the buffer."""
    temperature: Annotated[Positive, Flag("--advantage-temperature")] = TEMPERATURE
    """Divides the advantage before it becomes a weight. Lower favours good episodes more."""
    learning_rate: Positive = Field(default=LEARNING_RATE, le=1)
    """Adam's step size."""
    checkpoint_every: Count | None = None
    """Also keep a controller after every so many epochs, for a held-out curve."""
    progress: Annotated[bool, NO_FLAG] = False
    """Whether to show progress on standard error."""

    def execute(self, run: Folder) -> Trained:
        folder, every = StageFiles(run), self.checkpoint_every or self.epochs
        buffer = Buffer.of(folder.records(), str(folder.buffer))
        finished, checkpoints = {}, {}
        for method, seed in product(METHODS, range(self.seeds)):
            steps = fit(buffer, method, seed, self.epochs, self.temperature, self.learning_rate)
            for epoch, controller in enumerate(steps, 1):
                if epoch == self.epochs:
                    finished[controller_name(method, seed)] = controller
                elif method == ADVANTAGE_WEIGHTED and epoch % every == 0:
                    checkpoints[controller_name(method, seed, epoch)] = controller
            if self.progress:
                first, last = (controller.training["losses"][at] for at in (0, -1))
                print(f"{method}, seed {seed}: loss {first:.3f} to {last:.3f}", file=sys.stderr)
        with RunStore(folder.path / "controller.json"):
            folder.replace_controllers(finished | checkpoints)
        notes = [NOTHING_TO_LEARN] * (not buffer.description["rewards_vary"])
        result = Trained(controllers=finished, notes=notes)
        result.page("Training of Harness MDP controllers").write_html(folder.path / "training.html")
        return result


class ControllerEvaluation(_MDPStudy[EvaluationResult]):
    """Compares trained controllers with Base and Forced CHECK, on held-out tasks."""

    kind = "evaluation of controllers"

    folder: Annotated[Path, NO_FLAG]
    """Holds the buffer and the controllers."""
    env: Annotated[str, NO_FLAG] = ""
    out: Annotated[Path, NO_FLAG]
    rollouts: Annotated[Count, Flag("--runs")] = 3
    """Episodes of a task, for each controller and training seed."""

    @model_validator(mode="after")
    def _read_folder(self) -> Self:
        files = StageFiles(self.folder)
        self._trained, self._collected = files.trained(), files.first_scored()
        self.env = self._collected.env
        return self

    @property
    def env_kwargs(self) -> dict[str, Any]:
        recorded = self._collected.settings.get("env_kwargs", {})
        stored = {name: each for name, each in recorded.items() if name not in _NEVER_FROM_A_FILE}
        return stored | super().env_kwargs

    def episodes_file(self) -> Path:
        return run_folder(self.out) / "evaluation.jsonl"

    def manifest(self, plan: Plan) -> Manifest:
        title = f"Harness MDP controllers for {self.model_name}"
        return replace(super().manifest(plan), title=title)

    def plan(self, env: HarnessMDPEnv) -> Plan:
        self._check_tools(env)
        source, collected = env.family.source, self._collected
        held_out, seen = _tasks_in("test", env), self._trained[0].training["buffer"]["tasks"]
        is_other = source.rstrip("/") != collected.source.rstrip("/")
        if is_other and "tasks" not in (self.model_extra or {}):
            raise UsageError(
                f"the buffer is of {collected.source}, not {source}; pass its family again"
            )
        if not (tasks := self.sample(task for task in held_out if task not in seen)):
            raise UsageError(f"the controllers were trained on every test task of {source}")
        base = collected.settings.get("policy", {}).get("base")
        trained = {_digest(controller): controller for controller in self._trained}
        script = None if base is None else read_script(base)
        self._controllers = ControllerSet(self.model_name, script, trained=trained)
        self._epochs = max(controller.training["epochs"] for controller in self._trained)
        entrants = self._entrants()
        jobs = [
            Job(task, name, _episode_seed(self.seed, task, rollout, training_seed), labels)
            for rollout in range(self.rollouts)
            for task in tasks
            for name, training_seed, labels in entrants
        ]
        each = sum(job.harness == BASE for job in jobs)
        effect = partial(smallest_effect, each, each, len(tasks))
        return Plan(jobs, play_job, smallest_effect=effect)

    def run(self, run: Run) -> EvaluationResult:
        comparison = Comparison()
        report = run.stored.report(records=map(comparison.add, run.play(run.plan.jobs)))
        found = comparison.summary()
        notes = verdicts(found)
        if not self._trained[0].training["buffer"]["rewards_vary"]:
            notes.append(NOTHING_TO_LEARN)
        if (model := self._collected.settings.get("policy", {}).get("model")) != self.model_name:
            notes.append(f"The controllers were trained for another model: {model}.")
        finished = [each for each in self._trained if each.training["epochs"] == self._epochs]
        report.summary["mdp"] = {**found, "notes": notes}
        report.notes += notes
        report.notes += [f"One reason for no score: {e}" for e in [*report.summary["errors"]][:1]]
        report.sections += evaluation_sections(found, finished)
        return EvaluationResult.of(report)

    def _entrants(self) -> list[tuple[str, int, dict[str, Any]]]:
        """A job names its controller by its weights, so that a new training is played afresh."""
        seeds = sorted({controller.training["seed"] for controller in self._trained})
        entrants: list[tuple[str, int, dict[str, Any]]] = [
            (name, seed, {}) for name in (BASE, FORCED_CHECK) for seed in seeds
        ]
        for digest, controller in self._controllers.trained.items():
            method, seed, epochs = (controller.training[k] for k in ("method", "seed", "epochs"))
            name = method if epochs == self._epochs else f"{method}@{epochs}"
            entrants.append((name, seed, {CONTROLLER: digest}))
        return entrants


def _tasks_in(split: str, env: HarnessMDPEnv) -> list[str]:
    if not (tasks := [task for task in env.task_ids if env.family.profile(task).split == split]):
        raise UsageError(f"{env.family.source} has no {split} tasks; give `tasks` that hold some")
    return tasks


def _episode_seed(*keys: object) -> int:
    return stable_hash("mdp", *keys) % 2**31


def _digest(controller: MDPController) -> str:
    return f"{stable_hash(json.dumps(controller.to_dict(), sort_keys=True)):032x}"
