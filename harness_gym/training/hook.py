"""How state that outlives an episode, such as a skill bank, takes part in training."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym

from harness_gym.rollouts import EpisodeRecord

EnvSetup = Callable[[gym.Env[Any, Any]], object]


class TrainingHook:
    """Override either method. Both run in the trainer's main process alone."""

    def before_batch(self, update: int, validation: bool) -> EnvSetup | None:
        """Called before a batch is played. `update` counts the training steps finished so far.

        Episodes may run in other processes. To reach them, return a function that can be pickled:
        it is called with each episode's env, before the reset.
        """
        return None

    def after_update(
        self, update: int, records: Sequence[EpisodeRecord]
    ) -> Mapping[str, float] | None:
        """Called once a training batch has been learnt from; `update` now counts that step.

        `records` are all of its episodes, in the schedule's order, with unscored ones and without
        token ids. Validation episodes never come here. What is returned is logged.
        """
        return None
