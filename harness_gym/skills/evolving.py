"""Evaluation with a bank that learns between windows of tasks."""

import json
import os
from collections.abc import Iterable
from contextlib import closing
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

from harness_gym.envs import HarnessEnv
from harness_gym.envs.bpe import SkillBank
from harness_gym.envs.bpe.family import BankSource, bank_from, scratchpad_family
from harness_gym.report import Report
from harness_gym.rollouts import Job, Policy, collect, read_records, run_episode
from harness_gym.rollouts.building import EnvSource, build_env
from harness_gym.rollouts.giving_up import USUAL_EPISODES, GiveUpRule
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import Play, WorkerSetup
from harness_gym.runs.folder import name_of
from harness_gym.skills.analyses import analysis_sections
from harness_gym.skills.consolidation import episodes_of
from harness_gym.skills.folder import LATEST, BankFolder
from harness_gym.storage import formats
from harness_space.errors import UsageError, whole_number
from harness_space.hashing import stable_hash

MANIFEST = "evolve.json"


def evolve(
    env: EnvSource,
    policy: Policy | None = None,
    *,
    out: str | os.PathLike[str],
    bank: BankSource = None,
    consolidator: Policy | None = None,
    consolidate_every: int = 16,
    jobs: Iterable[Job] | None = None,
    seed: int = 0,
    play: Play = run_episode,
    scripted: bool = False,
    concurrency: int = 16,
    ray: str | bool | None = None,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> SkillBank:
    """Evaluates a policy while its skill bank learns from the episodes, and writes a report.

    Args:
        env: A `HarnessBPE` env's id, or a function that makes one.
        policy: A callable from an observation to a reply. It may be left out if `play` needs none.
        out: The run's folder. Calling again with the same folder resumes the run.
        bank: The first bank, or its file; an empty one by default.
        consolidator: The `model` of `consolidate`.
        consolidate_every: Episodes between two consolidations.
        jobs: The episodes to play. By default each task is played once.
        seed: Sets the order of the tasks.
        play: Plays one episode in place of `run_episode`, and has its signature.
        scripted: Marks the report as that of a script, and not of a model.
        concurrency: How many episodes are played at once.
        ray: A Ray cluster's address, or True for the one that is running.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The last bank.
    """
    every = whole_number("consolidate_every", consolidate_every, 1)
    current = bank_from(bank)
    with closing(build_env(env, env_kwargs)) as made:
        scratchpad_family(made)
        core = cast(HarnessEnv, made.unwrapped)
        chosen = list(_each_task_once(core, seed) if jobs is None else jobs)
    # The label also keeps equal jobs in different windows apart.
    chosen = [
        Job(job.task, job.harness, job.seed, {**job.labels, "window": number // every})
        for number, job in enumerate(chosen)
    ]
    spending = spending or Spending()
    setup = WorkerSetup(env, {**env_kwargs, "bank": current.for_play()}, cast(Policy, policy), play)
    spending.expect(Plan(setup, chosen, Path(out, EPISODES).expanduser()))
    rule = GiveUpRule(min(every, USUAL_EPISODES), [job.task for job in chosen])
    with closing(BankFolder(out)) as folder, RunStore(folder.path / EPISODES) as store:
        _claim(store, chosen, current, consolidator)
        if not folder.numbers():
            folder.save(0, current)
        for window, first in enumerate(range(0, len(chosen), every), 1):
            played = collect(
                env,
                setup.policy,
                chosen[first : first + every],
                env_kwargs={**env_kwargs, "bank": current.for_play()},
                out=store,
                concurrency=concurrency,
                progress=progress,
                ray=ray,
                play=play,
                give_up_after=rule,
                spending=spending,
            )
            records = list(played)
            # Before the bank moves on without this window's evidence.
            rule.check()
            if spending.is_capped:
                break
            episodes = episodes_of(records)
            if (settled := _settled_bank(folder, window, len(episodes))) is not None:
                current = settled
            else:
                folder.set_aside_after(window - 1)
                current = folder.advance(current, window, episodes, consolidator)
        folder.make_current(current)
        Report(
            read_records(folder.path / EPISODES) if chosen else (),
            model=name_of(policy or play),
            scripted=scripted,
            notes=[
                f"The skill bank was consolidated after every {every} episodes.",
                *spending.notes(),
            ],
            space=core.space,
            sections=analysis_sections(current),
        ).write(folder.path)
    return current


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


def _claim(store: RunStore, jobs: list[Job], bank: SkillBank, model: Policy | None) -> None:
    listed = json.dumps([vars(job) for job in jobs], sort_keys=True).encode()
    identity = {
        "jobs": blake2b(listed, digest_size=8).hexdigest(),
        "bank": bank.settings,
        "consolidator": name_of(model) if model else None,
    }
    has_results = any((store.folder / name).exists() for name in (LATEST, EPISODES))
    if has_results and not (store.folder / MANIFEST).exists():
        raise UsageError(f"{store.folder} holds a run of another kind; write somewhere else")
    store.claim(MANIFEST, formats.EVOLUTION, identity, has_results)
