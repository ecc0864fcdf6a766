"""Plays one episode inside one of verl's workers, and returns an output for each segment."""

import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from uuid import uuid4

from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopMetrics, AgentLoopOutput

from harness_gym.policies.token_policy import Completion, GenerationRequest, TokenFormat
from harness_gym.rollouts import EpisodeRecord
from harness_gym.training.episode_log import without_tokens
from harness_gym.training.recipe import EnvChoice, Tokens
from harness_gym.training.rollout import RowWorkers
from harness_gym.training.samples import episode_samples
from harness_gym.training.verl import mailbox
from harness_space import UsageError

# A thread lasts an episode, so the event loop's own few would leave most episodes waiting.
_THREADS = ThreadPoolExecutor(4096, "episode")


@cache
def _envs(choice: str) -> RowWorkers:
    """verl builds a loop for each episode, but the envs last as long as the worker."""
    return RowWorkers(EnvChoice.model_validate_json(choice).make)


class HarnessAgentLoop(AgentLoopBase):  # type: ignore[misc]
    """An unscored episode gives no output, which keeps it out of verl's baselines."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._request_id = uuid4().hex
        self._weight_versions: list[int] = []

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> list[AgentLoopOutput]:
        key, place = f"{row['uid']}_{row['session_id']}", (int(row["index"]), row["session_id"])
        try:
            record = await self.loop.run_in_executor(_THREADS, self._play, sampling_params, row)
            outputs = self._outputs(record, row["global_steps"])
        except Exception as error:
            # verl would only log this, and train on what is left.
            kind = UsageError if isinstance(error, UsageError) else RuntimeError
            await mailbox.post(key, place, kind(f"an episode could not be played: {error}"))
            raise
        await mailbox.post(key, place, without_tokens(record))
        return outputs

    def _play(self, sampling_params: dict[str, Any], row: dict[str, Any]) -> EpisodeRecord:
        def complete(request: GenerationRequest) -> Completion:
            generating = self._generate(request, sampling_params)
            return asyncio.run_coroutine_threadsafe(generating, self.loop).result()

        budget = Tokens(**self.config.harness_gym.tokens)
        options = dict(self.apply_chat_template_kwargs)
        named = self.config.harness_gym.get("call_format")
        tokens = TokenFormat(self.tokenizer, budget.window, budget.reply, options, (), named)
        env, setup = pickle.loads(row["env_setup"])
        return _envs(env).play(json.loads(row["row"]), tokens.policy(complete), setup)

    async def _generate(
        self, request: GenerationRequest, sampling_params: dict[str, Any]
    ) -> Completion:
        output = await self.server_manager.generate(
            self._request_id,
            prompt_ids=request.prompt_ids,
            sampling_params={**sampling_params, "max_tokens": request.max_tokens},
        )
        if output.stop_reason == "aborted":
            raise RuntimeError("the server aborted the request")
        versions = (output.extra_fields.get(f"{end}_global_steps") for end in ("min", "max"))
        self._weight_versions += [version for version in versions if version is not None]
        return Completion(output.token_ids, output.log_probs)

    def _outputs(self, record: EpisodeRecord, step: int) -> list[AgentLoopOutput]:
        versions = self._weight_versions or [step - 1]
        return [
            AgentLoopOutput(
                prompt_ids=sample.prompt_ids,
                response_ids=sample.response_ids,
                response_mask=sample.loss_mask,
                response_logprobs=sample.logprobs,
                reward_score=record.reward,
                num_turns=len(record.steps),
                metrics=AgentLoopMetrics(),
                extra_fields={
                    "reward_extra_info": {"score": record.score},
                    "min_global_steps": min(versions),
                    "max_global_steps": max(versions),
                },
            )
            for sample in episode_samples(record)
        ]
