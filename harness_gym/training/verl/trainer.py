"""verl's synchronous trainer, with our logs and hook, and updates that segments do not multiply."""

import math
import pickle
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, cast

from verl.trainer.ppo.v1.trainer_sync import PPOTrainerSync
from verl.utils.tensordict_utils import assign_non_tensor_data

from harness_gym.envs import HarnessEnv
from harness_gym.rollouts import EpisodeRecord
from harness_gym.training.episode_log import report
from harness_gym.training.recipe import Recipe
from harness_gym.training.verl import mailbox, targets


class HarnessTrainer(PPOTrainerSync):  # type: ignore[misc]
    def __init__(self, config: Any, recipe: Recipe) -> None:
        super().__init__(config)
        self._recipe = recipe
        self.hook = recipe.make_hook()
        self._episodes_per_step = recipe.tasks_per_step * recipe.rollouts
        with closing(recipe.env.make()) as env:
            self._space = cast(HarnessEnv, env.unwrapped).space
        self._episode_log = recipe.episode_log(self._space)
        self._env_setup = pickle.dumps((recipe.env.model_dump_json(), None))
        self._is_playing = False
        self._records: list[EpisodeRecord] = []
        self._report: dict[str, float] = {}

    def fit(self, agent_loop_manager: Any) -> None:
        self._manager = agent_loop_manager
        super().fit(self)

    def generate_sequences(self, batch: Any) -> None:
        """Stands between verl and its manager, to send the env and its set-up with each batch."""
        assign_non_tensor_data(batch, "env_setup", self._env_setup)
        self._manager.generate_sequences(batch)

    def _prepare_batch(self, update: int, validation: bool) -> None:
        env = (validation and self._recipe.validation_env) or self._recipe.env
        setup = self.hook.before_batch(update, validation)
        self._env_setup = pickle.dumps((env.model_dump_json(), setup))

    def step(self, metrics: dict[str, Any], timing_raw: dict[str, Any]) -> Any:
        # verl numbers the step under way from 1.
        self._prepare_batch(self.global_steps - 1, validation=False)
        self._is_playing = True
        try:
            batch = super().step(metrics, timing_raw)
        except RuntimeError:
            # verl refuses a batch with no output, but only the records can say why it has none.
            if self._is_playing:
                self._read_records()
            raise
        self._episode_log.add(self.global_steps, self._records)
        metrics.update(self._report)
        metrics.update(self.hook.after_update(self.global_steps, self._records) or {})
        return batch

    def on_sample_end(self) -> None:
        super().on_sample_end()
        self._read_records()

    def _read_records(self) -> None:
        self._is_playing = False
        self._records = _played()
        self._report = report(self._records, self._space, validation=False)

    def _validate(self) -> dict[str, float]:
        self._prepare_batch(self.global_steps, validation=True)
        metrics: dict[str, float] = super()._validate()
        records = _played()
        self._episode_log.add(self.global_steps, records, validation=True)
        ours = report(records, self._space, validation=True)
        return metrics | {f"val-{name}": value for name, value in ours.items()}

    def _compute_advantage(self, batch: Any, metrics: dict[str, Any]) -> Any:
        mended = super()._compute_advantage(batch, metrics)
        algorithm = self.config.algorithm
        if algorithm.adv_estimator == "grpo":
            targets.zero_lone_rollouts(batch)
        elif (algorithm.gamma, algorithm.lam) != (1, 1):
            targets.run_gae_across_segments(batch, algorithm.gamma, algorithm.lam)
        return mended

    def _get_required_batch_multiple(self, dp_size: int) -> int:
        return math.lcm(super()._get_required_batch_multiple(dp_size), self._episodes_per_step)

    def _update_actor(self, batch: Any, metrics: dict[str, Any]) -> Any:
        with self._wider_mini_batches(self.config.actor_rollout_ref.actor, len(batch)):
            return super()._update_actor(batch, metrics)

    def _update_critic(self, batch: Any, metrics: dict[str, Any]) -> Any:
        with self._wider_mini_batches(self.config.critic, len(batch)):
            return super()._update_critic(batch, metrics)

    @contextmanager
    def _wider_mini_batches(self, role: Any, rows: int) -> Iterator[None]:
        """verl cuts mini-batches by rows, so a harness that compacts would get more updates."""
        usual = role.ppo_mini_batch_size
        role.ppo_mini_batch_size = usual * (rows // self._episodes_per_step)
        try:
            yield
        finally:
            role.ppo_mini_batch_size = usual


def _played() -> list[EpisodeRecord]:
    records = []
    for outcome in mailbox.take_all():
        if isinstance(outcome, Exception):
            raise outcome
        records.append(outcome)
    if not records:
        raise RuntimeError("verl's workers played no episode; their log above says why")
    return records
