"""A plugin for `verifiers`, and so for prime-rl: a task for each row of a schedule."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import verifiers.v1 as vf
from verifiers.v1.clients.train import ElasticRendererPool
from verifiers.v1.envs.single_agent import SingleAgentEnvConfig

from harness_gym.integrations.rows import DEFAULT_ENV, RecordedPolicy, play_with
from harness_gym.policies.completions import UNPARSED_CALL
from harness_gym.rollouts import EpisodeRecord, Sampled
from harness_gym.rollouts.make_env import make_chat_env
from harness_gym.schedule import read_schedule
from harness_space import UsageError
from harness_space.dialogue import Observation

_INFO = "harness_gym"
_SUMMARY = ("task", "harness", "score", "reward", "terms", "end_reason", "turns", "detail")
# verifiers has time limits of its own, and a trainer may hold a request while it updates weights.
_SECONDS_FOR_A_REPLY = 24 * 3600

_episodes: dict[str, asyncio.Task[EpisodeRecord]] = {}


class RowData(vf.TaskData):  # type: ignore[misc]
    row: dict[str, Any]
    env_id: str
    env_kwargs: dict[str, Any]


class RowTask(vf.Task[RowData]):  # type: ignore[misc]
    async def finalize(self, trace: vf.Trace, runtime: vf.Runtime) -> None:
        """Raises for an unscored episode, since verifiers would count a missing reward as 0."""
        if trace.id not in _episodes:
            raise UsageError("these tasks bring their own harness; leave out the harness's id")
        record = await _episodes[trace.id]
        if record.reward is None:
            raise RuntimeError(f"the episode is unscored: {record.error}")
        trace.info[_INFO] = {name: getattr(record, name) for name in _SUMMARY}

    @vf.reward  # type: ignore[untyped-decorator]
    async def reward(self, trace: vf.Trace) -> float:
        return float(trace.info[_INFO]["reward"])

    @vf.metric  # type: ignore[untyped-decorator]
    async def task_score(self, trace: vf.Trace) -> float:
        return float(trace.info[_INFO]["score"])


class ScheduleConfig(vf.TasksetConfig):  # type: ignore[misc]
    schedule: Path = Path("schedule.jsonl")
    """A file from `harness-gym schedule`."""
    env_id: str = DEFAULT_ENV
    """The env that the schedule was made for."""
    env_kwargs: dict[str, Any] = {}  # noqa: RUF012
    """Its arguments, such as {"tasks": "starter"}."""


class ScheduleTaskset(vf.Taskset[RowTask, ScheduleConfig]):  # type: ignore[misc]
    def load(self) -> Iterator[RowTask]:
        config = self.config
        if config.system_prompt is not None:
            raise UsageError("each harness has its own system prompt; change it in the space")
        rows = read_schedule(config.schedule)
        with closing(make_chat_env(config.env_id, config.env_kwargs)) as env:
            for row in rows:
                env.check_row(row)
        for row in rows:
            name = f"{row['task']} under {row['harness']}"
            # verifiers requires a prompt. The model never sees it: the env writes the real ones.
            data = RowData(
                name=name, prompt=name, row=row, env_id=config.env_id, env_kwargs=config.env_kwargs
            )
            yield RowTask(data, config.task)


class _InterceptedPolicy(RecordedPolicy):
    """verifiers' training client drops a call that does not parse or names no tool. What is left of
    the reply would pass for a final answer, so its tokens are read again."""

    def __init__(self, ctx: vf.ModelContext, trace: vf.Trace, endpoint: str, secret: str) -> None:
        super().__init__(ctx.model, endpoint, secret, timeout=_SECONDS_FOR_A_REPLY)
        self.should_stop = lambda: trace.stop_condition is not None
        self._context, self._trace, self._loop = ctx, trace, asyncio.get_running_loop()

    def __call__(self, observation: Observation) -> Sampled:
        sampled = super().__call__(observation)
        if self._context.client.type == "train" and not sampled.action.get("tool_calls"):
            reading = self._tried_a_call(observation["tools"])
            if asyncio.run_coroutine_threadsafe(reading, self._loop).result():
                sampled.sampling["call_error"] = UNPARSED_CALL
        return sampled

    async def _tried_a_call(self, tools: list[dict[str, Any]]) -> bool:
        client, node = self._context.client, self._trace.nodes[self._trace.calls[-1].node]
        opening = len(node.mask) - sum(node.mask)
        pool = ElasticRendererPool(
            client.renderer_model_name or self.model,
            client.renderer,
            chat_template_kwargs=self._context.sampling.model_dump().get("chat_template_kwargs"),
            multiplex=client.multiplex,
        )
        async with pool.acquire() as slot:
            parsed = slot.renderer.parse_response(
                node.token_ids[opening:], prompt_ids=node.token_ids[:opening], tools=tools or None
            )
        return bool(parsed.tool_calls)


class RowHarness(vf.Harness[vf.HarnessConfig]):  # type: ignore[misc]
    """Plays in this process and in harness-gym's own sandbox, so verifiers' runtime stays idle."""

    NEEDS_CONTAINER = EXECUTES_CODE = False
    APPENDS_SYSTEM_PROMPT = True

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: RowData,
    ) -> vf.ProgramResult:
        playing = play_with(
            _InterceptedPolicy(ctx, trace, endpoint, secret), data.row, data.env_id, data.env_kwargs
        )
        _episodes[trace.id] = episode = asyncio.create_task(playing)
        # An episode that outlasts verifiers' time limit is still scored, by the task.
        record = await asyncio.shield(episode)
        return vf.ProgramResult(
            exit_code=int(record.reward is None), stdout="", stderr=record.error
        )

    async def cleanup(self, trace: vf.Trace, runtime: vf.Runtime) -> None:
        if episode := _episodes.pop(trace.id, None):
            episode.cancel()


class LocalConfig(SingleAgentEnvConfig):  # type: ignore[misc]
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """verifiers' own default would rent a hosted sandbox for each episode, and leave it unused."""


class LocalEnv(vf.Env[LocalConfig]):  # type: ignore[misc]
    async def run(self, task: RowTask, agents: vf.Agents) -> None:
        await agents.agent.run(task)
