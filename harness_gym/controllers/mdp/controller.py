"""A trained controller."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from harness_gym.controllers.files import save_controller
from harness_gym.controllers.mdp.network import SHAPES, Array, Network, log_softmax
from harness_gym.controllers.mdp.state import (
    ACTIONS,
    COST_BUDGET,
    FEATURES,
    HAS_DRAFT,
    MAX_STEPS,
    State,
    legal_mask,
)
from harness_space import UsageError

_LARGEST_WEIGHT = 1e6


class MDPController:
    """Samples the next kind of step from a trained network, among the legal ones.

    Args:
        network: The network. `load_controller` reads one from a file.
        max_steps: The limit on steps that it was trained under.
        cost_budget: The limit on dollars that it was trained under.
        is_code: Whether its tasks are code, which changes two of the features.
        training: JSON data on how it was trained.
    """

    kind: ClassVar[str] = "mdp"

    def __init__(
        self,
        network: Network,
        *,
        max_steps: int = MAX_STEPS,
        cost_budget: float = COST_BUDGET,
        is_code: bool = False,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        self.network = network
        self.training = dict(training or {})
        self._limits: dict[str, Any] = {
            "max_steps": max_steps,
            "cost_budget": cost_budget,
            "is_code": is_code,
        }
        State(**self._limits)

    def choose(self, *, seed: int | np.random.Generator | None = None, **progress: Any) -> str:
        """The next action's name, for an agent of your own. The keywords are those of `State`.

        It is always `"submit"`, draft or no draft, once the steps or the budget are spent.
        """
        state = State(**{**self._limits, **progress})
        if state.steps >= state.max_steps or state.cost >= state.cost_budget:
            return "submit"
        return self(state, np.random.default_rng(seed))

    def act(self, observation: ArrayLike, seed: int | np.random.Generator | None = None) -> int:
        """The next action's number, for the env."""
        generator = np.random.default_rng(seed)
        return int(generator.choice(len(ACTIONS), p=self.probabilities(observation)))

    def probabilities(self, observation: ArrayLike) -> Array:
        features = np.asarray(observation, np.float64)
        if features.shape != (FEATURES,) or not np.isfinite(features).all():
            raise UsageError(f"an observation must be {FEATURES} finite numbers")
        mask = legal_mask(bool(features[HAS_DRAFT]))
        return np.exp(log_softmax(np.where(mask, self.network.logits(features), -np.inf)))

    def __call__(self, state: State, generator: np.random.Generator) -> str:
        return ACTIONS[self.act(state.features(), generator)]

    def save(self, path: str | os.PathLike[str]) -> Path:
        return save_controller(self, path)

    def to_dict(self) -> dict[str, Any]:
        layers = zip(SHAPES, self.network.parameters, strict=True)
        return {
            "actions": list(ACTIONS),
            **self._limits,
            "training": self.training,
            "network": {name: values.tolist() for name, values in layers},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "MDPController":
        """Raises `ValueError`, naming the field, unless `data` is a whole controller."""
        if data.get("actions") != list(ACTIONS):
            raise ValueError(f"actions: they should be {', '.join(ACTIONS)}")
        for name, kind in (("network", dict), ("training", dict), ("is_code", bool)):
            if not isinstance(data.get(name), kind):
                raise ValueError(f"{name}: it is missing or damaged")
        limits: dict[str, Any] = {key: data.get(key) for key in ("max_steps", "cost_budget")}
        network = Network([_layer(name, data["network"].get(name)) for name in SHAPES])
        return cls(network, is_code=data["is_code"], training=data["training"], **limits)


def _layer(name: str, values: Any) -> Array:
    try:
        array = np.array(values)
    except ValueError:
        array = np.array([])
    is_numeric = array.shape == SHAPES[name] and array.dtype.kind in "fi"
    if not (is_numeric and (np.abs(array) <= _LARGEST_WEIGHT).all()):
        size = " by ".join(map(str, SHAPES[name]))
        raise ValueError(f"network.{name}: it should be {size} numbers, none above a million")
    return array.astype(np.float64)
