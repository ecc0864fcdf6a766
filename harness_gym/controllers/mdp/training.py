"""Offline training: advantage weighting, and behaviour cloning, whose weights are all 1."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.network import Adam, Array, Network
from harness_gym.controllers.mdp.state import ACTIONS
from harness_gym.controllers.mdp.trace import Trace
from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.settings import run_differences
from harness_gym.stats.means import means_by
from harness_space import UsageError

ADVANTAGE_WEIGHTED, BEHAVIOUR_CLONING = METHODS = ("advantage-weighted", "behaviour-cloning")
EPOCHS = 20
TEMPERATURE = 0.2
LEARNING_RATE = 1e-3
BATCH = 256
_LOWEST_WEIGHT, _HIGHEST_WEIGHT = 0.1, 10.0


def advantage_weights(
    rewards: Sequence[float], tasks: Sequence[Hashable], temperature: float = TEMPERATURE
) -> Array:
    """For each episode, clip(exp((reward - its task's mean) / temperature), 0.1, 10)."""
    means = means_by(zip(tasks, rewards, strict=True))
    advantages = np.array(rewards) - [means[task] for task in tasks]
    with np.errstate(over="ignore"):
        weights: Array = np.exp(advantages / temperature)
    return np.clip(weights, _LOWEST_WEIGHT, _HIGHEST_WEIGHT)


@dataclass(frozen=True, eq=False)
class Buffer:
    """The scored episodes of one collection. `episodes` gives each step's place in `rewards`."""

    features: Array
    actions: NDArray[np.intp]
    episodes: NDArray[np.intp]
    rewards: list[float]
    tasks: list[str]
    limits: dict[str, Any]
    description: dict[str, Any]

    @classmethod
    def of(cls, records: Iterable[EpisodeRecord], name: str = "the buffer") -> "Buffer":
        """An unscored episode is left out, of its task's mean too."""
        first, kept, unscored = None, [], 0
        for record in records:
            if record.reward is None:
                unscored += 1
                continue
            first = first or record
            if changed := run_differences(first.settings, record.settings):
                raise UsageError(f"{name} mixes runs with other settings ({'; '.join(changed)})")
            try:
                kept.append((record.task, record.seed, record.reward, Trace.of(record)))
            except UsageError as error:
                raise UsageError(f"{name}: {error}") from None
        if first is None:
            raise UsageError(f"{name} holds no scored episode")
        # The order in which episodes happened to finish must not change what is learnt.
        kept.sort(key=lambda episode: episode[:3])
        tasks, _, rewards, traces = map(list, zip(*kept, strict=True))
        moves = [(at, move) for at, trace in enumerate(traces) for move in trace.moves]
        outcomes = set(zip(tasks, rewards, strict=True))
        return cls(
            np.array([move.features for _, move in moves]),
            np.array([ACTIONS.index(move.action) for _, move in moves]),
            np.array([at for at, _ in moves]),
            rewards,
            tasks,
            {key: getattr(traces[0], key) for key in ("max_steps", "cost_budget", "is_code")},
            {
                "env": first.env,
                "source": first.source,
                "episodes": len(kept),
                "unscored": unscored,
                "steps": len(moves),
                "tasks": sorted(set(tasks)),
                "rewards_vary": len(outcomes) > len(set(tasks)),
            },
        )


def fit(
    buffer: Buffer,
    method: str,
    seed: int,
    epochs: int = EPOCHS,
    temperature: float = TEMPERATURE,
    learning_rate: float = LEARNING_RATE,
) -> Iterator[MDPController]:
    """The controller after each epoch. With one seed, both methods start and shuffle alike."""
    weights = np.ones(len(buffer.actions))
    if method == ADVANTAGE_WEIGHTED:
        weights = advantage_weights(buffer.rewards, buffer.tasks, temperature)[buffer.episodes]
    generator = np.random.default_rng(seed)
    network = Network.random(generator)
    optimiser = Adam(network.parameters, learning_rate)
    losses = []
    for epoch in range(1, epochs + 1):
        order, total = generator.permutation(len(weights)), 0.0
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            loss, gradients = network.loss_and_gradients(
                buffer.features[batch], buffer.actions[batch], weights[batch]
            )
            optimiser.step(gradients)
            total += loss * len(batch)
        losses.append(total / len(order))
        training = {
            "method": method,
            "seed": seed,
            "epochs": epoch,
            "temperature": temperature if method == ADVANTAGE_WEIGHTED else None,
            "learning_rate": learning_rate,
            "losses": list(losses),
            "buffer": buffer.description,
        }
        snapshot = Network([values.copy() for values in network.parameters])
        yield MDPController(snapshot, training=training, **buffer.limits)
