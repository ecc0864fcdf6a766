"""Compares the optimisers on simulated reward landscapes. No model is involved.

    python benchmarks/controllers.py [--landscapes 100]

A figure is the true mean reward of what an optimiser recommends, scaled so that 0 is an average
configuration and 1 is the best one for each subtype.
"""

import argparse
import os
from collections import defaultdict
from itertools import combinations, product

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
from scipy.special import expit

from harness_gym.controllers.levers import STATIC, Weights
from harness_gym.controllers.levers.configuration import COUNT, LEVELS
from harness_gym.controllers.levers.env import task_features
from harness_gym.controllers.optimisers import Trial, make_optimiser
from harness_gym.stats import clustered_mean

KINDS = ("additive", "pairs", "rugged", "by subtype")
BUDGETS = (60, 300, 1000)
CONTENDERS = {
    "effects (ours)": ("effects", False),
    "random": ("random", False),
    "bandit": ("bandit", False),
    "reinforce": ("reinforce", False),
    "bandit, warm": ("bandit", True),
    "reinforce, warm": ("reinforce", True),
    "static levers": ("static", False),
}
PAPERS = ("bandit", "reinforce")
SUBTYPES = ("a", "b", "c", "d")
TASKS = 32
GRID = np.array(list(product(*map(range, LEVELS))))
WEIGHTS = Weights()


def random_effects(random, order, count, spread):
    """Tables over `count` sets of `order` levers, with nothing of a lower order in them."""
    sets = list(combinations(range(len(LEVELS)), order))
    total = np.zeros(COUNT)
    for index in random.choice(len(sets), count, replace=False):
        table = random.normal(size=(3,) * order) * random.exponential()
        for axis in range(order):
            table -= table.mean(axis, keepdims=True)
        total += table[tuple(GRID[:, lever] for lever in sets[index])]
    return spread * total / total.std()


class Landscape:
    """Success is a coin whose log-odds the levers and the task set. Dearer levers cost tokens."""

    def __init__(self, seed):
        self.kind = KINDS[seed % len(KINDS)]
        random = np.random.default_rng([seed, 0])
        odds = random_effects(random, 1, 6, 1.0 if self.kind == "additive" else 0.7)
        if self.kind == "pairs":
            odds += random_effects(random, 2, 4, 1.0)
        if self.kind == "rugged":
            odds += random_effects(random, 2, 4, 0.6) + random_effects(random, 3, 3, 0.8)
            odds += random.normal(0, 0.5, COUNT)
        by_subtype = np.tile(odds, (len(SUBTYPES), 1))
        if self.kind == "by subtype":
            by_subtype += [random_effects(random, 1, 6, 0.7) for _ in SUBTYPES]
        self.subtype = np.arange(TASKS) % len(SUBTYPES)
        self.chance = expit(by_subtype[self.subtype] + random.normal(-0.3, 1, (TASKS, 1)))
        self.tokens = 600 * np.prod(1 + GRID[:, 2:] * random.uniform(0.1, 0.4, 4), axis=1)
        self.features = [
            task_features("crm", SUBTYPES, SUBTYPES[subtype], random.integers(10, 40), 6)
            for subtype in self.subtype
        ]
        self.means = self.reward(self.chance, self.tokens)
        groups = (self.means[self.subtype == n].mean(0) for n in range(len(SUBTYPES)))
        self.best = np.mean([group.max() for group in groups])

    def reward(self, success, tokens):
        won = {"success": success, "verifier_score": success, "compliance": 1}
        return WEIGHTS.reward({**won, "unsupported_claims": 0, "tokens": tokens, "latency_ms": 0})

    def quality(self, optimiser):
        chosen = [optimiser.recommend(features) for features in self.features]
        value, average = self.means[np.arange(TASKS), chosen].mean(), self.means.mean()
        return (value - average) / (self.best - average)


def run(landscape, name, warm, seed, budgets=BUDGETS):
    """The quality of its own recommendations, and of the best mean among the episodes it chose."""
    optimiser = make_optimiser(
        name, LEVELS, start=STATIC.index, warm=warm, best_reward=WEIGHTS.best, seed=seed
    )
    random = np.random.default_rng([seed, 1])
    tasks = np.concatenate([random.permutation(TASKS) for _ in range(budgets[-1] // TASKS + 1)])
    tally = make_optimiser("random", LEVELS)
    qualities, by_means = [], []
    for number, task in enumerate(tasks[: budgets[-1]], 1):
        features = landscape.features[task]
        action, _ = optimiser.choose(features)
        success = float(random.random() < landscape.chance[task, action])
        reward = landscape.reward(success, landscape.tokens[action])
        for learner in (optimiser, tally):
            learner.learn(Trial(str(task), features, action, reward))
        if number in budgets:
            qualities.append(landscape.quality(optimiser))
            by_means.append(landscape.quality(tally))
    return qualities, by_means


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--landscapes", type=int, default=100)
    count = max(len(KINDS), parser.parse_args().landscapes)
    results = defaultdict(list)
    for seed in range(count):
        landscape = Landscape(seed)
        for label, (name, warm) in CONTENDERS.items():
            own, by_means = run(landscape, name, warm, seed)
            results[label].append(own)
            if label in PAPERS:
                results[f"{label}, by best mean"].append(by_means)
    results = {label: np.array(values) for label, values in results.items()}

    print(f"SIMULATED: {count} landscapes. Quality of the recommendation, with 95% intervals.")
    print(f"| optimiser | {' | '.join(f'{budget} episodes' for budget in BUDGETS)} |")
    for label, values in results.items():
        print(f"| {label} | {' | '.join(str(clustered_mean(each)) for each in values.T)} |")
    ours = results["effects (ours)"]
    rivals = [*PAPERS, *(f"{label}, by best mean" for label in PAPERS)]
    print("\nOurs after 60 episodes, less each of the paper's learners after 300:")
    print(f"| landscapes | ours at {BUDGETS} | {' | '.join(rivals)} |")
    for kind in ("all", *KINDS):
        part = slice(None) if kind == "all" else slice(KINDS.index(kind), None, len(KINDS))
        own = " / ".join(f"{value:.2f}" for value in ours[part].mean(0))
        gaps = (clustered_mean(ours[part, 0] - results[rival][part, 1]) for rival in rivals)
        print(f"| {kind} | {own} | {' | '.join(map(str, gaps))} |")


if __name__ == "__main__":
    main()
