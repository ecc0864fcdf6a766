"""Evaluation with a bank that learns between windows of tasks."""

import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import SkipValidation

from harness_gym.envs import HarnessEnv
from harness_gym.envs.bpe import SkillBank
from harness_gym.envs.bpe.family import BankSource, bank_from, scratchpad_family
from harness_gym.evaluation.result import EvaluationResult
from harness_gym.rollouts import Job, Policy, read_records, run_episode
from harness_gym.rollouts.failure_limit import USUAL_EPISODES
from harness_gym.rollouts.make_env import EnvSource
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.worker import Play, WorkerSetup
from harness_gym.runs import NO_FLAG, ClusterOptions, Count, Plan, Run, Study
from harness_gym.runs.folder import Manifest, kind_of, name_of
from harness_gym.skills.consolidation import episodes_of
from harness_gym.skills.folder import LATEST, BankFolder
from harness_gym.skills.result import analysis_sections
from harness_gym.storage import formats
from harness_space import UsageError
from harness_space.hashing import stable_hash

MANIFEST = "evolve.json"


def evolve(env: EnvSource, policy: Policy | None = None, **options: Any) -> SkillBank:
    """Evaluates a policy while its skill bank learns from the episodes, and writes a report.

    Args:
        env: A `HarnessBPE` env's id, or a function that makes one.
        policy: A callable from an observation to a reply. It may be left out if `play` needs none.
        **options: The fields of `Evolution`, of which `out` is required, and arguments for the env.

    Returns:
        The last bank.
    """
    return Evolution(env=env, policy=policy, **options).execute().bank


class Evolved(EvaluationResult):
    bank: SkillBank = SkillBank()


class Evolution(ClusterOptions, Study[Evolved]):
    """Plays each task once, and consolidates the bank between windows of them."""

    kind = "evolution"

    env: SkipValidation[EnvSource] = "HarnessBPE-ALFWorld-v0"
    """A HarnessBPE env's id. In Python, it may be a function that makes one."""
    bank: Annotated[SkipValidation[BankSource], NO_FLAG] = None
    """The first bank, or its file; an empty one by default."""
    consolidator: Annotated[Policy | None, NO_FLAG] = None
    """The `model` of `consolidate`."""
    consolidate_every: Count = 16
    """Episodes in a window."""
    jobs: Annotated[SkipValidation[Iterable[Job] | None], NO_FLAG] = None
    """The episodes to play, in place of each task once."""
    play: Annotated[Play, NO_FLAG] = run_episode
    """Plays one episode in place of `run_episode`, and has its signature."""

    @property
    def model_name(self) -> str:
        return self.model or name_of(self.policy or self.play)

    def plan(self, env: HarnessEnv) -> Plan:
        scratchpad_family(env)
        self._first, every = bank_from(self.bank), self.consolidate_every
        chosen = _each_task_once(env, self.seed) if self.jobs is None else self.jobs
        # The label also keeps equal jobs in different windows apart.
        jobs = [
            replace(job, labels={**job.labels, "window": number // every})
            for number, job in enumerate(islice(chosen, self.limit))
        ]
        self._claim(jobs, write=False)
        return Plan(jobs, self.play, give_up_after=min(every, USUAL_EPISODES))

    def setup(self, plan: Plan) -> WorkerSetup:
        env_kwargs = {**self.env_kwargs, "bank": self._first.for_play()}
        return replace(super().setup(plan), env_kwargs=env_kwargs)

    def manifest(self, plan: Plan) -> Manifest:
        # Resuming checks these jobs' settings, and only the first window has the first bank.
        first = replace(plan, jobs=plan.jobs[: self.consolidate_every])
        note = f"The skill bank was consolidated after every {self.consolidate_every} episodes."
        return replace(super().manifest(first), notes=[note])

    def own_files(self) -> list[Path]:
        banks = [*self.out.glob("update-[0-9]*.json"), *self.out.glob("batch-[0-9]*.json")]
        return [*super().own_files(), *banks, self.out / LATEST, self.out / MANIFEST]

    def run(self, run: Run) -> Evolved:
        jobs, every, bank = run.plan.jobs, self.consolidate_every, self._first
        run.amend(jobs=super().manifest(run.plan).jobs)
        with closing(BankFolder(self.out)) as folder:
            self._claim(jobs, write=True)
            if not folder.numbers():
                folder.save(0, bank)
            for window, first in enumerate(range(0, len(jobs), every), 1):
                records = list(run.play(jobs[first : first + every], bank=bank.for_play()))
                # Before the bank moves on without this window's evidence.
                run.rule.check()
                if run.is_capped:
                    break
                episodes = episodes_of(records)
                if (settled := _settled_bank(folder, window, len(episodes))) is not None:
                    bank = settled
                else:
                    folder.set_aside_after(window - 1)
                    bank = folder.advance(bank, window, episodes, self.consolidator)
            folder.make_current(bank)
        result = Evolved.of(run.stored.report(run.plan.space, analysis_sections(bank)))
        result.bank = bank
        result.notes.append(f"Consolidations: {bank.meta.updates}. See {self.out / LATEST}.")
        return result

    def _claim(self, jobs: Sequence[Job], write: bool) -> None:
        listed = json.dumps([vars(job) for job in jobs], sort_keys=True).encode()
        identity = {
            "jobs": blake2b(listed, digest_size=8).hexdigest(),
            "bank": self._first.settings,
            "consolidator": name_of(self.consolidator) if self.consolidator else None,
        }
        has_results = any((self.out / name).exists() for name in (LATEST, EPISODES))
        if has_results and kind_of(self.out) != self.kind:
            raise UsageError(f"{self.out} holds a run of another kind; write somewhere else")
        store = RunStore(self.out / EPISODES, lock=False)
        store.claim(MANIFEST, formats.EVOLUTION, identity, has_results and not self.fresh, write)


def _settled_bank(folder: BankFolder, window: int, scored: int) -> SkillBank | None:
    """The bank that an earlier run made of this window, unless it should be made again.

    An outage leaves one that learnt from only some of the episodes. It stays if later ones were
    scored with it.
    """
    if window not in folder.numbers():
        return None
    bank = folder.read(window)
    if bank.ledger.history[-1].episodes == scored:
        return bank
    records = read_records(folder.path / EPISODES)
    is_used = any(r.score is not None and r.labels["window"] >= window for r in records)
    return bank if is_used else None


def _each_task_once(env: HarnessEnv, seed: int) -> list[Job]:
    draws = {task: stable_hash("evolve", seed, task) for task in env.task_ids}
    return [
        Job(task, env.assigner(task)[0].name, draws[task] % 2**31)
        for task in sorted(draws, key=draws.__getitem__)
    ]
