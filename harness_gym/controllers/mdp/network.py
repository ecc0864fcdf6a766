"""The controller's network, its loss and its optimiser, in NumPy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness_gym.controllers.mdp.state import ACTIONS, FEATURES

Array = NDArray[np.float64]

HIDDEN = 64
ENTROPY_BONUS = 0.01
SHAPES = {
    "hidden_weights": (FEATURES, HIDDEN),
    "hidden_biases": (HIDDEN,),
    "output_weights": (HIDDEN, len(ACTIONS)),
    "output_biases": (len(ACTIONS),),
}


@dataclass(eq=False)
class Network:
    """`parameters` are in the order of `SHAPES`."""

    parameters: list[Array]

    @classmethod
    def random(cls, generator: np.random.Generator) -> "Network":
        """Uniform within one over the root of a layer's inputs, as torch's linear layers start."""
        bounds = (FEATURES**-0.5, FEATURES**-0.5, HIDDEN**-0.5, HIDDEN**-0.5)
        pairs = zip(bounds, SHAPES.values(), strict=True)
        return cls([generator.uniform(-bound, bound, shape) for bound, shape in pairs])

    def logits(self, features: Array) -> Array:
        return self._forward(features)[1]

    def loss_and_gradients(
        self, features: Array, actions: NDArray[np.intp], weights: Array
    ) -> tuple[float, list[Array]]:
        """mean(weight * -log p(action)) - 0.01 * mean entropy, with no mask."""
        hidden, logits = self._forward(features)
        rows, log_p = np.arange(len(actions)), log_softmax(logits)
        p = np.exp(log_p)
        entropy = -(p * log_p).sum(axis=1)
        loss = np.mean(-weights * log_p[rows, actions] - ENTROPY_BONUS * entropy)

        by_logit = p * (weights[:, None] + ENTROPY_BONUS * (log_p + entropy[:, None]))
        by_logit[rows, actions] -= weights
        by_logit /= len(actions)
        by_hidden = by_logit @ self.parameters[2].T * (hidden > 0)
        first = [features.T @ by_hidden, by_hidden.sum(axis=0)]
        return float(loss), [*first, hidden.T @ by_logit, by_logit.sum(axis=0)]

    def _forward(self, features: Array) -> tuple[Array, Array]:
        hidden_weights, hidden_biases, output_weights, output_biases = self.parameters
        hidden = np.maximum(features @ hidden_weights + hidden_biases, 0)
        return hidden, hidden @ output_weights + output_biases


class Adam:
    """With the usual constants and no weight decay. It changes `parameters` in place."""

    def __init__(self, parameters: list[Array], learning_rate: float) -> None:
        self._parameters, self._rate, self._steps = parameters, learning_rate, 0
        self._moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]

    def step(self, gradients: list[Array]) -> None:
        self._steps += 1
        together = zip(self._parameters, gradients, self._moments, strict=True)
        for parameter, gradient, (mean, square) in together:
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.999**self._steps)) + 1e-8
            parameter -= self._rate * mean / (1 - 0.9**self._steps) / spread


def log_softmax(logits: Array) -> Array:
    shifted: Array = logits - logits.max(axis=-1, keepdims=True)
    total: Array = np.exp(shifted).sum(axis=-1, keepdims=True)
    return shifted - np.log(total)
