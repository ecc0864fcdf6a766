"""The trainer. TRL turns rewards into advantages with a row an episode, then trains on segments."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from typing import Any, cast

from accelerate.utils import broadcast_object_list, gather_object
from torch.distributed.fsdp import FSDPModule
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PrinterCallback, ProgressCallback, TrainerCallback
from trl import GRPOConfig

from harness_gym.envs import HarnessEnv
from harness_gym.policies.token_policy import Complete, Completion, GenerationRequest, TokenFormat
from harness_gym.rollouts import EpisodeRecord
from harness_gym.schedule.schedule import Row
from harness_gym.training.episode_log import KEPT_EPISODES, EpisodeLog, report, without_tokens
from harness_gym.training.hook import TrainingHook
from harness_gym.training.memory import GIB
from harness_gym.training.plan import most_positions, sends_tools
from harness_gym.training.rollout import MakeEnv, RowWorkers, play_in_rounds
from harness_gym.training.samples import MICRO_BATCH_TOKENS, Sample, episode_samples
from harness_gym.training.step_line import PhaseTimer, step_line
from harness_gym.training.trl.batch import Batch, Segment
from harness_gym.training.trl.cached_sampling import CachedSampler, check_cached_sampling
from harness_gym.training.trl.refusals import check_dataset, check_settings
from harness_gym.training.trl.segment_trainer import SegmentTrainer
from harness_space import UsageError
from harness_space.errors import whole_number

# cuDNN's attention makes a plan for each new length, and in sampling every token brings one.
_SAMPLING_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class HarnessGRPOTrainer(SegmentTrainer):
    """`GRPOTrainer` on the rows of a schedule.

    Args:
        model: A model, or its name or folder.
        make_env: Builds an env. One is kept for each episode that runs at once.
        args: TRL's settings. `max_completion_length` bounds one reply.
        train_dataset: The rows, from `Schedule.dataset()`.
        make_eval_env: Builds an env for `eval_dataset`, if its tasks are others.
        window: The most tokens in a segment, prompt included. The default is all that fit.
        hook: Lets state that outlives an episode take part.
        call_format: As in `TokenTrail`.
        micro_batch_tokens: The most tokens in a forward pass, padding included.
        keep_episodes: How many of each step's episodes go to `args.output_dir`.
        cache_gb: If given, replies are sampled as by `TransformersPolicy`, with this many GiB for
            the attention cache of the batch, and as many for the prefixes that are reused.
        **options: TRL's other arguments.
    """

    def __init__(
        self,
        model: Any,
        make_env: MakeEnv,
        args: GRPOConfig,
        train_dataset: Any,
        *,
        make_eval_env: MakeEnv | None = None,
        window: int | None = None,
        hook: TrainingHook | None = None,
        call_format: str | None = None,
        micro_batch_tokens: int = MICRO_BATCH_TOKENS,
        keep_episodes: int = KEPT_EPISODES,
        cache_gb: float | None = None,
        **options: Any,
    ) -> None:
        for name in ("reward_funcs", "rollout_func", "tools", "environment_factory"):
            if name in options:
                raise UsageError(f"{name} cannot be set: the env gives the tools and the reward")
        check_settings(args)
        check_dataset(args, train_dataset)
        self.micro_batch_tokens = whole_number("micro_batch_tokens", micro_batch_tokens, 1)
        args.shuffle_dataset = False
        super().__init__(model, episode_reward, args, train_dataset, **options)
        if cache_gb:
            check_cached_sampling(args, self.is_fsdp_enabled or self.is_deepspeed_enabled)
        self._cache_bytes = int((cache_gb or 0) * GIB)
        self.rollout_func = lambda *_: self._row_for_each_episode()
        self.hook = hook or TrainingHook()
        bounds = (most_positions(self.model.config), args.use_vllm and args.vllm_max_model_length)
        most = min(filter(None, bounds), default=window or self._tokenizer.model_max_length)
        if (window := window or most) > most:
            raise UsageError(f"window={window} is over the {most} tokens that the model can take")
        reply = self.max_completion_length or window
        self._tokens = TokenFormat(
            self._tokenizer,
            window,
            reply,
            self.chat_template_kwargs,
            self.eos_token_ids,
            call_format,
        )
        with closing(make_env()) as env:
            if sends_tools(env):
                self._tokens.trail().check_tools()
            self.space = cast(HarnessEnv, env.unwrapped).space
        self._envs = {False: RowWorkers(make_env), True: RowWorkers(make_eval_env or make_env)}
        self._played: list[tuple[EpisodeRecord, list[Sample]]] = []
        self._unreported: list[EpisodeRecord] = []
        self._validated: list[EpisodeRecord] = []
        self._timers = {False: PhaseTimer(), True: PhaseTimer()}
        keep = whole_number("keep_episodes", keep_episodes, 0)
        self.episode_log = EpisodeLog(
            args.output_dir, self.space, keep, model=self.model.name_or_path
        )
        self.add_callback(_Callbacks(self._after_step, self._after_validation))
        # Each would print every figure of every step.
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)

    def train(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().train(*arguments, **options)
        finally:
            self.close()

    def close(self) -> None:
        """Closes the envs, as `train` does when it ends. They open again if they are needed."""
        for pool in self._envs.values():
            pool.close()

    def training_step(self, *arguments: Any, **options: Any) -> Any:
        with self._timers[False].phase("update"):
            return super().training_step(*arguments, **options)

    def _generate_and_score_completions(self, inputs: list[Row]) -> Batch:
        validation = not self.model.training
        with self._timers[validation].phase("envs"):
            self._played = [(r, episode_samples(r)) for r in self._play(inputs, validation)]
        rewards = [record.reward for record in self._report(validation)]
        named = [{"prompt": f"{row['task']} under {row['harness']}"} for row in inputs]
        advantages = super()._generate_and_score_completions(named)["advantages"].tolist()
        size = self.num_generations_eval if validation else self.num_generations
        played, self._played = self._played, []
        segments = []
        for number, (_, samples) in enumerate(played):
            first = (self.accelerator.process_index * len(played) + number) // size * size
            # In float32 the mean of equal rewards can differ from them.
            is_flat = len(set(rewards[first : first + size]) - {None}) < 2
            segments += [Segment(each, 0.0 if is_flat else advantages[number]) for each in samples]
        return self._numbered(segments)

    def _play(self, rows: list[Row], validation: bool) -> list[EpisodeRecord]:
        main = self.accelerator.is_main_process
        setup = self.hook.before_batch(self.state.global_step, validation) if main else None
        setup = broadcast_object_list([setup])[0]
        timer = self._timers[validation]

        def play(row: Row, complete: Complete) -> EpisodeRecord:
            return self._envs[validation].play(row, self._tokens.policy(complete), setup)

        episodes = [partial(play, row) for row in rows]
        if self._cache_bytes:
            sampler = CachedSampler(self, self._cache_bytes, self.eos_token_ids)
            with self.without_lora_casts():
                return play_in_rounds(episodes, timer.phase("sampling")(sampler))
        complete = timer.phase("sampling")(self._complete)
        with self._vllm_ready(timer) if self.use_vllm else nullcontext():
            return play_in_rounds(
                episodes, complete, lambda asks: bool(self._from_all(int(asks)).any())
            )

    @contextmanager
    def _vllm_ready(self, timer: PhaseTimer) -> Iterator[None]:
        """TRL would put vLLM to sleep after every turn, and send all the weights for the next."""
        vllm = self.vllm_generation
        sleeps = vllm.enable_sleep_mode and self.vllm_mode == "colocate"
        if sleeps or self.state.global_step != self._last_loaded_step:
            # A pass with no backward leaves some weights gathered, and TRL can only send shards.
            for module in self.model.modules():
                if isinstance(module, FSDPModule):
                    module.reshard()
            with timer.phase("weights"):
                vllm.sync_weights()
            self._last_loaded_step: int = self.state.global_step
        if sleeps:
            vllm.llm.wake_up(tags=["kv_cache"])
            vllm.enable_sleep_mode = False
        try:
            yield
        finally:
            if sleeps:
                vllm.llm.sleep(level=2)
                vllm.enable_sleep_mode = vllm._llm_weights_sleeping = True

    def _complete(self, requests: list[GenerationRequest]) -> list[Completion]:
        if not (self.use_vllm and self.vllm_mode == "server"):
            return self._sample(requests)
        # A server refuses a limit that runs past its window, and TRL sends one limit for a batch.
        completions: dict[int, Completion] = {}
        for limit in sorted(set(gather_object([each.max_tokens for each in requests]))):
            self.vllm_generation.max_completion_length = limit
            alike = {n: each for n, each in enumerate(requests) if each.max_tokens == limit}
            completions.update(zip(alike, self._sample(list(alike.values())), strict=True))
        return [completions[number] for number in range(len(requests))]

    def _sample(self, requests: list[GenerationRequest]) -> list[Completion]:
        # A process whose episodes have all ended still has to join the others in generating.
        prompts = [request.prompt_ids for request in requests] or [[self._tokenizer.pad_token_id]]
        with sdpa_kernel(_SAMPLING_KERNELS):
            ids, logprobs, _ = self._generate_single_turn(prompts, None, {}, 1)
        return [
            Completion(list(ids[n]), None if logprobs is None else logprobs[n])
            for n in range(len(requests))
        ]

    def _report(self, validation: bool) -> list[EpisodeRecord]:
        """Returns every process's episodes."""
        records: list[EpisodeRecord] = gather_object(
            [without_tokens(record) for record, _ in self._played]
        )
        metrics = self._metrics["eval" if validation else "train"]
        for name, value in report(records, self.space, validation).items():
            metrics[name].append(value)
        (self._validated if validation else self._unreported).extend(records)
        return records

    def _row_for_each_episode(self) -> dict[str, Any]:
        """What TRL scores and logs: the first prompt, and all the policy's tokens in one run."""
        nothing = [self._tokenizer.pad_token_id]
        return {
            "prompt_ids": [s[0].prompt_ids if s else nothing for _, s in self._played],
            "completion_ids": [
                [token for step in record.steps for token in step.sampling["completion_ids"]]
                or nothing
                for record, _ in self._played
            ],
            "logprobs": None,
            "reward": [record.reward for record, _ in self._played],
        }

    def _after_step(self) -> None:
        if self._step % (self.args.steps_per_generation * self.num_iterations):
            return
        records, self._unreported = self._unreported, []
        seconds = self._timers[False].take()
        for name, value in seconds.items():
            self._metrics["train"][f"seconds/{name}"].append(value)
        if self.accelerator.is_main_process:
            title = f"step {self.state.global_step}/{self.state.max_steps}"
            print(step_line(title, records, seconds), flush=True)
            self.episode_log.add(self.state.global_step, records)
            for name, value in (
                self.hook.after_update(self.state.global_step, records) or {}
            ).items():
                self._metrics["train"][name].append(value)

    def _after_validation(self) -> None:
        records, self._validated = self._validated, []
        seconds = self._timers[True].take()
        if self.is_in_train and self.accelerator.is_main_process:
            print(step_line("validation", records, seconds), flush=True)
            self.episode_log.add(self.state.global_step, records, validation=True)


class _Callbacks(TrainerCallback):  # type: ignore[misc]
    def __init__(
        self, after_step: Callable[[], None], after_validation: Callable[[], None]
    ) -> None:
        self._after_step, self._after_validation = after_step, after_validation

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._after_step()

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self._after_validation()


def episode_reward(reward: list[float | None], **_: Any) -> list[float | None]:
    """None keeps an episode out of TRL's baseline."""
    return reward
