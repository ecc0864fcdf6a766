"""`ablate`, from its arguments to the files that it leaves."""

import os
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from harness_gym.evaluation.ablation.agent import FULL, Agent
from harness_gym.evaluation.ablation.design import Design, split_tasks
from harness_gym.evaluation.ablation.result import LEAN_PROMPT, RESULT, Result, result_of
from harness_gym.evaluation.ablation.scores import Scores
from harness_gym.evaluation.ablation.search import Capped, Search
from harness_gym.evaluation.ablation.wording import cautions, sections_of
from harness_gym.evaluation.design import sample_tasks
from harness_gym.evaluation.folder import Manifest, StoredRun, name_of
from harness_gym.rollouts import Job, Policy, collect
from harness_gym.rollouts.building import EnvSource, make_chat_env
from harness_gym.rollouts.giving_up import GiveUpRule
from harness_gym.rollouts.jobs import with_ids
from harness_gym.rollouts.record_lines import EPISODES
from harness_gym.rollouts.run_store import RunStore, run_folder
from harness_gym.rollouts.settings import RunSettings
from harness_gym.rollouts.spending import Plan, Spending
from harness_gym.rollouts.worker import WorkerSetup
from harness_gym.storage import formats
from harness_gym.storage.atomic_write import write_atomically
from harness_gym.storage.json_files import write_json
from harness_space.errors import UsageError, whole_number
from harness_space.text import encodable

_MOST_TASKS_OPENED = 200


def ablate(
    env: EnvSource,
    policy: Policy,
    *,
    prompt: str,
    out: str | os.PathLike[str],
    budget: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    model: str | None = None,
    scripted: bool = False,
    concurrency: int = 16,
    progress: bool = False,
    spending: Spending | None = None,
    **env_kwargs: Any,
) -> Result:
    """Measures what an agent loses without each paragraph of its prompt, and each of its tools.

    It then proposes a leaner agent, and tests that on held-out tasks. `docs/ablation.md` has the
    method.

    Args:
        env: An env id, such as `register_tasks` returns, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`.
        prompt: The text of the agent's system prompt, which is shown exactly as it is.
        out: The run's folder. Calling again with the same folder resumes the run.
        budget: The most episodes in all; by default 45 for each part, and 45 more.
        limit: Plays a sample of so many tasks.
        seed: Sets that sample, the held-out tasks and the episodes' seeds.
        model: The policy's name in the report.
        scripted: Marks the report as that of a script, and not of a model.
        concurrency: How many episodes are played at once.
        progress: Whether to show progress on standard error.
        spending: Counts the run's tokens, and can cap them.
        **env_kwargs: Arguments for the env, such as `tasks`.

    Returns:
        The contents of `ablation.json`. Each of its `parts` has `kind`, `name`, `text`, `estimate`,
        `low`, `high` and `significant`. The estimate is the score without the part, minus the score
        with everything.
    """
    if not callable(policy):
        raise UsageError("policy must be a callable from an observation to an action")
    if not isinstance(prompt, str):
        raise UsageError(f"prompt must be the system prompt's text, not a {type(prompt).__name__}")
    seed, concurrency = whole_number("seed", seed, 0), whole_number("concurrency", concurrency, 1)
    limit = None if limit is None else whole_number("limit", limit, 1)
    budget = None if budget is None else whole_number("budget", budget, 1)
    folder, spending = run_folder(out), spending or Spending()

    with closing(make_chat_env(env, env_kwargs)) as core:
        tasks = sample_tasks(core.task_ids, seed, limit)
        agent = Agent.in_env(core, encodable(prompt), split_tasks(tasks)[0][:_MOST_TASKS_OPENED])
    if not agent.parts:
        raise UsageError(
            "the prompt is empty and there are no tools, so there is nothing to take out"
        )
    design = Design.of(tasks, len(agent.parts), budget, seed)
    setup = WorkerSetup(env, env_kwargs, policy, agent.play)
    sample = design.jobs(range(len(design.tasks)), [agent.variant()], 0)
    spending.expect(Plan(setup, sample, folder / EPISODES, design.budget, design.smallest_effect))

    name = name_of(policy) if model is None else model
    asked = Manifest(
        model=name,
        scripted=scripted,
        title=f"Ablation of {name}",
        harness_settings={FULL: agent.identity},
        is_ablation=True,
    )
    scores, job_ids = Scores(), list[str]()
    with RunStore(folder / EPISODES) as store:
        run = StoredRun.resumed(store, asked)
        store.check_records(RunSettings(env, env_kwargs, policy, agent.play))
        # An earlier result must not pass for this run's, should this one be cut short.
        (folder / RESULT).unlink(missing_ok=True)
        rule = GiveUpRule.usual(concurrency, tasks)

        def play(jobs: list[Job]) -> None:
            job_ids.extend(job_id for job_id, _ in with_ids(jobs))
            replace(run.manifest, jobs=job_ids).write(folder)
            records = collect(
                env,
                policy,
                jobs,
                env_kwargs=env_kwargs,
                out=store,
                concurrency=concurrency,
                progress=progress,
                play=agent.play,
                give_up_after=rule,
                spending=spending,
            )
            with closing(records):
                for record in records:
                    scores.add(record)
            if spending.is_capped:
                raise Capped

        search = Search(agent, design, play, scores)
        with suppress(Capped):
            search.run()
        result = formats.ABLATION.stamped(
            {"model": name, "scripted": scripted, **result_of(search)}
        )
        result["stopped_at_cap"] = spending.is_capped
        result["notes"] = [*spending.notes(), *agent.notes, *cautions(result)]
        _write(replace(run, manifest=replace(run.manifest, jobs=job_ids)), result)
    return result


def _write(run: StoredRun, result: Result) -> None:
    folder = run.episodes.parent
    run = replace(run, manifest=replace(run.manifest, notes=result["notes"]))
    report = run.report(sections=sections_of(result))
    result["causes"] = report.summary["causes"]
    write_json(folder / RESULT, result)
    if result["lean"]:
        write_atomically(folder / LEAN_PROMPT, result["lean"]["prompt"])
    else:
        (folder / LEAN_PROMPT).unlink(missing_ok=True)
    run.manifest.write(folder)
    report.write(folder)
