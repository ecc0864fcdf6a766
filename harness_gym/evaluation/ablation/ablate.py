"""`ablate`, from its options to its figures."""

import sys
from contextlib import suppress
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import StrictStr

from harness_gym.envs import HarnessEnv
from harness_gym.evaluation.ablation.agent import FULL, Agent, Part, PromptedAgent, variant_name
from harness_gym.evaluation.ablation.allocation import Allocation, split_tasks
from harness_gym.evaluation.ablation.own_loop import OwnLoopAgent
from harness_gym.evaluation.ablation.result import (
    TOLERATED_LOSS,
    AblationResult,
    LeanAgent,
    PartEffect,
)
from harness_gym.evaluation.ablation.scores import Scores
from harness_gym.evaluation.ablation.search import Capped, Search
from harness_gym.rollouts import Job, Policy
from harness_gym.rollouts.failure_limit import why_no_score
from harness_gym.rollouts.make_env import EnvSource
from harness_gym.runs import NO_FLAG, Count, Plan, Run, Study
from harness_gym.stats import Estimate, Scale, clustered_mean
from harness_gym.stats.estimate import ALPHA
from harness_gym.stats.paired import Change
from harness_space import UsageError

_MOST_TASKS_OPENED = 200


def ablate(env: EnvSource, policy: Policy, **options: Any) -> dict[str, Any]:
    """Measures what an agent loses without each paragraph of its prompt, and each of its tools.

    It then proposes a leaner agent, and tests that on held-out tasks.

    Args:
        env: An env id, such as `register_agent` returns, or a function that makes an env.
        policy: A callable from an observation to a reply, such as an `OpenAIPolicy`.
        **options: The fields of `Ablation`, of which `out` is required, and arguments for the env.

    Returns:
        The contents of `ablation.json`. Each of its `parts` has `kind`, `name`, `text`, `estimate`,
        `low`, `high` and `significant`. The estimate is the score without the part, minus the score
        with everything.
    """
    return Ablation(env=env, policy=policy, **options).execute().to_dict()


class Ablation(Study[AblationResult]):
    """Finds which paragraphs and tools an agent needs."""

    kind = "ablation"

    env: EnvSource
    """An env id, such as `register_agent` returns."""
    prompt: Annotated[StrictStr | None, NO_FLAG] = None
    """The text of a system prompt to use in place of the family's own."""
    budget: Count | None = None
    """The most episodes in all. Default: 45 for each part, and 45 more."""

    def plan(self, env: HarnessEnv) -> Plan:
        if not callable(self.policy):
            raise UsageError("policy must be a callable from an observation to an action")
        self._tasks = tasks = self.sample(env.task_ids)
        agent: Agent
        if not env.varies_in_flight:
            opened = split_tasks(tasks)[0][:_MOST_TASKS_OPENED]
            agent = PromptedAgent.in_env(env, self.prompt, opened)
        elif self.prompt is None:
            agent = OwnLoopAgent.in_env(env, tasks)
        else:
            raise UsageError("this agent sends its own prompt, so it takes no --prompt")
        # Its first request may be bare, and a sub-agent have the parts.
        parts = max(len(agent.parts), env.varies_in_flight)
        self._agent, self._allocation = agent, (allocation := self._allocated(parts))
        return Plan(
            allocation.jobs(range(len(allocation.tasks)), [agent.variant()], 0),
            agent.play,
            at_most=allocation.budget,
            smallest_effect=allocation.smallest_effect,
            harness_settings={FULL: agent.identity},
        )

    def run(self, run: Run) -> AblationResult:
        # An earlier result must not pass for this run's, should this one be cut short.
        (run.folder / "ablation.json").unlink(missing_ok=True)
        if run.store is not None:
            run.store.records.shares_tools = True

        agent, scores = self._agent, Scores()

        def play(jobs: list[Job]) -> None:
            for record in run.play(jobs):
                scores.add(record)
                agent.notice(record)
            if run.is_capped:
                raise Capped

        if isinstance(agent, OwnLoopAgent):
            with suppress(Capped):
                play(self._allocation.survey())
            agent.find_parts(self._allocation.tasks)
            self._allocation = self._allocated(len(agent.parts), scores.episodes)
            run.spending.planned = budget = self._allocation.budget
            if self.progress and budget != run.plan.at_most:
                said = f"The agent has {len(agent.parts)} parts. Episodes in all: up to {budget:,}."
                print(said, file=sys.stderr)
        search = Search(agent, self._allocation, play, scores)
        with suppress(Capped):
            search.run()
        result = _result(search)
        result.notes = [*self._agent.notes, *result.cautions()]
        return result

    def _allocated(self, parts: int, spent: int = 0) -> Allocation:
        if not parts:
            raise UsageError(
                "the prompt is empty and there are no tools, so there is nothing to take out"
            )
        return Allocation.of(self._tasks, parts, self.budget, self.seed, spent)


def _result(search: Search) -> AblationResult:
    scores, adjusted = search.scores, search.adjusted_p()
    full, unscored = scores.scored[FULL], scores.unscored.total()
    withheld = why_no_score(scores.episodes, unscored)
    score = None
    if full and not withheld:
        values = [each.score for each in full]
        score = clustered_mean(values, [each.task for each in full], Scale.of(values))
    return AblationResult(
        score=score.estimate if score else None,
        score_low=score.low if score else None,
        score_high=score.high if score else None,
        episodes=scores.episodes,
        unscored=unscored,
        error=scores.last_error,
        tasks=len({each.task for each in full} & set(search.allocation.tasks)),
        tokens={"prompt": scores.usage.read, "completion": scores.usage.written},
        parts=[_effect(search, part, adjusted.get(part)) for part in search.agent.parts],
        lean=_lean(search) if search.removed and not withheld else None,
    )


def _effect(search: Search, part: Part, p_holm: float | None) -> PartEffect:
    change, variant, scores = search.change_without(part), variant_name([part]), search.scores
    return PartEffect(
        **vars(part),
        **_figures(change),
        p_holm=p_holm,
        significant=p_holm is not None and p_holm <= ALPHA,
        harness=variant,
        episodes=len(scores.pairs(variant, search.allocation.tasks)),
        unscored=scores.unscored[variant],
    )


def _lean(search: Search) -> LeanAgent:
    agent, removed = search.agent, search.removed
    variant, held_out = variant_name(removed), search.allocation.held_out
    pairs, change = search.scores.pairs(variant, held_out), search.scores.change(variant, held_out)
    is_counted = bool(pairs) and not any(
        each.usage.is_estimated for before, after in pairs for each in (*before, after)
    )
    lean = LeanAgent(
        prompt=agent.prompt_without(removed),
        tools=[part.name for part in agent.parts if part.kind == "tool" and part not in removed],
        removed=[part.name for part in agent.parts if part in removed],
        restored=[part.name for part in agent.parts if part in search.restored],
        harness=variant,
        held_out_tasks=len({after.task for _, after in pairs}),
        **_figures(change),
        tokens_saved_per_request=sum(part.tokens for part in removed),
        tokens_are_estimated=not is_counted,
        outcome=_outcome(change.value) if change else "untested",
    )
    if is_counted:
        saved = fmean(before[0].first_prompt - after.first_prompt for before, after in pairs)
        lean.tokens_saved_per_request = round(saved)
    if whole := pairs and fmean(before[0].usage.total for before, _ in pairs):
        saved = whole - fmean(after.usage.total for _, after in pairs)
        lean.tokens_saved_per_episode, lean.share_of_tokens_saved = round(saved), saved / whole
    return lean


def _figures(change: Change | None) -> dict[str, Any]:
    return change.value.to_dict() if change else {}


def _outcome(change: Estimate) -> Literal["confirmed", "unclear", "worse", "untested"]:
    if change.low is None or change.high is None:
        return "untested"
    if change.high < 0:
        return "worse"
    return "confirmed" if change.low >= -TOLERATED_LOSS else "unclear"
