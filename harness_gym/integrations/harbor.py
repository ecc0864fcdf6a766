"""Any of our harnesses as an agent of Harbor, which starts the sandbox and grades the work."""

import asyncio
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any

from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

from harness_gym import __version__
from harness_gym.envs import HarnessEnv, Limits
from harness_gym.envs.harbor.hosted import HostedTask
from harness_gym.envs.harbor.remote import Exec
from harness_gym.envs.harbor.tasks import load_task
from harness_gym.integrations.rows import in_own_thread
from harness_gym.policies import OpenAIPolicy
from harness_gym.rollouts import EpisodeRecord, Policy, run_episode
from harness_gym.rollouts.record_file import encode
from harness_space import UsageError, load_space

_EXEC_SECONDS = 120
_NO_SCORE = "Harbor grades this episode; its reward is in the trial's result.json"
_TOKEN_FIELDS = {
    "prompt_ids": "prompt_token_ids",
    "completion_ids": "completion_token_ids",
    "logprobs": "logprobs",
}


class HarnessOptions(AgentOptions):  # type: ignore[misc]
    harness: str | None = None
    space: str = "paper"
    seed: int = 0
    max_turns: int = 50
    command_seconds: float | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    token_ids: bool = False


class HarnessAgent(BaseAgent):  # type: ignore[misc]
    """The loop runs in Harbor's process, so the sandbox needs only bash and no key."""

    capabilities = AgentCapabilities(base_url=True)
    options_model = HarnessOptions
    MODEL_CONNECTION = ModelConnectionSpec(base_url_destination_names={"default": None})

    @staticmethod
    def name() -> str:
        return "harness-gym"

    def version(self) -> str:
        return __version__

    @classmethod
    def preflight(cls, kwargs: Any = None, env: Any = None) -> None:
        """Refuses a misspelt harness before any sandbox is started."""
        options = cls.parse_options(kwargs, env)
        space = load_space(options.space)
        space.harness(options.harness or space.base.name)

    async def setup(self, environment: BaseEnvironment) -> None:
        if self.mcp_servers:
            raise UsageError("harness-gym's agent does not support tasks with MCP servers")

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        loop, is_over = asyncio.get_running_loop(), False

        def require_time() -> None:
            if is_over:
                raise RuntimeError("Harbor has ended the agent's time")

        def execute(script: str) -> tuple[int, str]:
            require_time()
            running = environment.exec(script, timeout_sec=_EXEC_SECONDS)
            result = asyncio.run_coroutine_threadsafe(running, loop).result()
            return result.return_code, result.stdout or ""

        def play() -> EpisodeRecord:
            def ask(observation: Any) -> Any:
                require_time()
                return policy(observation)

            with closing(self._policy()) as policy:
                record = self._play(ask, environment, instruction, execute)
            # Harbor grades after we return, so the episode has no score of ours.
            unscored = replace(record, score=None, reward=None, error=record.error or _NO_SCORE)
            self.logs_dir.mkdir(parents=True, exist_ok=True)
            (self.logs_dir / "episodes.jsonl").write_bytes(encode(unscored))
            return record

        try:
            record = await in_own_thread(play)
        finally:
            is_over = True
        _describe(record, context)
        if record.error:
            raise RuntimeError(f"the episode failed: {record.error}")

    def _policy(self) -> OpenAIPolicy:
        options = self.options
        return OpenAIPolicy(
            (self.model_name or "").removeprefix("openai/").removeprefix("hosted_vllm/"),
            options.base_url or self._get_env("OPENAI_BASE_URL"),
            self._get_env(self._model_api_key_name or "OPENAI_API_KEY"),
            temperature=options.temperature,
            max_tokens=options.max_tokens,
            token_ids=options.token_ids,
        )

    def _play(
        self, policy: Policy, environment: BaseEnvironment, instruction: str, execute: Exec
    ) -> EpisodeRecord:
        options = self.options
        harness = options.harness or load_space(options.space).base.name
        task = load_task(environment.environment_dir.parent)
        seconds = options.command_seconds or task.config.agent.timeout_sec
        env = HarnessEnv(
            HostedTask,
            space=options.space,
            harnesses=[harness],
            max_turns=options.max_turns,
            limits={"command_seconds": seconds or Limits().command_seconds},
            instruction=instruction,
            execute=execute,
            has_network=environment.network_policy.network_mode != "no-network",
            skills=self.skills_dir,
            name=environment.environment_name,
        )
        with closing(env):
            return run_episode(env, policy, harness=harness, seed=options.seed)


def _describe(record: EpisodeRecord, context: AgentContext) -> None:
    usage = [step.sampling.get("usage", {}) for step in record.steps]
    context.n_input_tokens = sum(each.get("prompt_tokens", 0) for each in usage)
    context.n_output_tokens = sum(each.get("completion_tokens", 0) for each in usage)
    context.metadata = {"harness": record.harness, "end_reason": record.end_reason}
    if record.steps and all(step.sampling.keys() >= {*_TOKEN_FIELDS} for step in record.steps):
        segments = (list(steps) for _, steps in groupby(record.steps, lambda step: step.segment))
        context.rollout_details = [
            {name: [step.sampling[ours] for step in steps] for ours, name in _TOKEN_FIELDS.items()}
            for steps in segments
        ]
