from collections import Counter

import numpy as np
import pytest

from harness_gym.controllers.effects import EffectsModel
from harness_gym.controllers.levers import STATIC, Levers
from harness_gym.controllers.optimisers import Trial, make_optimiser
from orthogonal_designs.measures import has_strength

LEVELS = (3,) * 6
X = (1.0, 1.0, 0.0)


def trained(optimiser, mean, episodes, noise=0.3, seed=0):
    random = np.random.default_rng(seed)
    for number in range(episodes):
        action, _ = optimiser.choose(X)
        levels = np.unravel_index(action, optimiser.levels)
        reward = mean(levels) + (number % 7) / 3 + noise * random.normal()
        optimiser.learn(Trial(str(number % 7), X, action, reward))
    return np.unravel_index(optimiser.recommend(X), optimiser.levels)


def test_pitfall_a_cold_bandit_does_not_stick_to_index_zero():
    firsts = [make_optimiser("bandit", LEVELS, seed=seed).choose(X)[0] for seed in range(150)]
    assert len(set(firsts)) > 120
    assert 0.55 < np.mean([Levers.of(first).tool_policy != "never" for first in firsts]) < 0.8
    bandit = make_optimiser("bandit", LEVELS, best_reward=1.7)
    bandit.learn(Trial("t", X, 0, 0.2))
    assert bandit.values(X)[0] < bandit.values(X)[1] == 1.7


def test_the_bandits_update_and_probabilities():
    bandit = make_optimiser("bandit", (2,), best_reward=1.7)
    bandit.learn(Trial("t", X, 0, 0.7))
    assert bandit.weights[0] == pytest.approx([1.45, -0.25, 0])
    counts = Counter(bandit.choose(X) for _ in range(2000))
    assert sorted(chance for _, chance in counts) == pytest.approx([0.05, 0.95])
    assert all(abs(n / 2000 - chance) < 0.02 for (_, chance), n in counts.items())


def test_reinforces_update():
    learner = make_optimiser("reinforce", (2,))
    assert learner.choose(X)[1] == 0.5
    learner.learn(Trial("t", X, 0, 1.0))
    assert not learner.weights.any()
    learner.learn(Trial("t", X, 1, 2.0))
    assert learner.weights == pytest.approx(np.array([[-0.05, -0.05, 0], [0.05, 0.05, 0]]))
    assert learner.baseline == pytest.approx(1.1)


@pytest.mark.parametrize(("name", "share"), [("bandit", 0.9), ("reinforce", 0.5), ("static", 1)])
def test_a_warm_start_favours_the_baseline(name, share):
    optimiser = make_optimiser(name, LEVELS, start=STATIC.index, warm=True)
    chosen = [optimiser.choose(X)[0] == STATIC.index for _ in range(500)]
    assert np.mean(chosen) == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize("levels", [LEVELS, (2, 3, 4), (3, 1, 2), (4,)])
def test_ours_screens_with_an_array_that_begins_at_the_start(levels):
    optimiser = make_optimiser("effects", levels, start=3)
    actions = [optimiser.choose(X)[0] for _ in optimiser.screen]
    design = np.column_stack(np.unravel_index(actions, levels))[:, np.array(levels) > 1]
    varying = [count for count in levels if count > 1]
    assert actions[0] == 3
    assert has_strength(design, varying, min(2, len(varying)))
    assert levels != LEVELS or len(actions) == 18


def test_ours_finds_main_effects_in_sixty_episodes():
    best = trained(make_optimiser("effects", LEVELS), lambda n: (n[0] == 2) + (n[3] == 1), 60)
    assert (best[0], best[3]) == (2, 1)


def test_ours_finds_an_interaction_that_has_no_main_effect():
    best = trained(make_optimiser("effects", LEVELS), lambda n: n[1] == (n[4] + 1) % 3, 150)
    assert best[1] == (best[4] + 1) % 3


def test_ours_keeps_the_start_when_all_is_equal():
    optimiser = make_optimiser("effects", LEVELS, start=STATIC.index)
    for number in range(30):
        optimiser.learn(Trial(str(number), X, optimiser.choose(X)[0], 0.2))
    assert optimiser.recommend(X) == STATIC.index


def test_ours_copes_with_a_space_too_large_to_list():
    assert trained(make_optimiser("effects", (2,) * 16), lambda n: 3 * n[5], 30)[5] == 1


def test_the_posterior_matches_a_model_with_a_column_for_each_task():
    random = np.random.default_rng(0)
    model = EffectsModel((3, 2))
    rows, tasks = model.rows(random.integers(6, size=40)), random.integers(5, size=40)
    rewards = random.normal(size=40)
    for task, row, reward in zip(tasks, rows, rewards, strict=True):
        model.add(str(task), row, reward)
    design = np.hstack([rows, np.eye(5)[tasks]])
    prior = np.array([1e6] * 2 + [0.3] * 3 + [0.15] * 2 + [2.0] * 5)
    covariance = np.linalg.inv(design.T @ design + np.diag(1 / prior))
    posterior = model._fit((0.3, 0.5, 2.0))
    assert posterior.mean == pytest.approx((covariance @ design.T @ rewards)[:7], abs=1e-5)
    drawn = np.cov(posterior.draws(random, 40_000)[2:]) / posterior.noise
    assert drawn == pytest.approx(covariance[2:7, 2:7], abs=0.005)
