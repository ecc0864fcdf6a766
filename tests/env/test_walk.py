from collections import Counter

import gymnasium as gym

from harness_gym import register_family
from harness_space import harness_set
from support.tally import Tally, tally_env


def walk(env, count, seed=None, **pins):
    infos = [env.reset(seed=seed if n == 0 else None, options=pins)[1] for n in range(count)]
    return [(info["task"], info["harness"]) for info in infos]


def test_each_task_comes_under_its_k_harnesses_in_turn():
    env = tally_env(k=3, count=20)
    pairs = walk(env, 60, seed=1)
    tasks = [task for task, _ in pairs[::3]]
    assert sorted(tasks) == sorted(env.task_ids) != tasks
    assert pairs == [(task, harness.name) for task in tasks for harness in env.assigner(task)]


def test_a_seed_restarts_the_walk_and_sets_its_order_but_not_the_pairs():
    env = tally_env(count=20)
    first, again, other = (walk(env, 80, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert first[:40] != first[40:]
    assert Counter(first) == Counter(other)
    assert set(walk(tally_env(count=20, assignment_seed=1), 40, seed=1)) != set(first)


def test_a_pin_leaves_the_other_half_to_the_walk():
    env = tally_env()
    assert walk(env, 4, seed=0, task="t3") == [("t3", h.name) for h in env.assigner("t3")] * 2
    outside_the_set = "S2T2O2C2W2"
    pairs = walk(env, 6, seed=0, harness=outside_the_set)
    assert sorted(pairs) == [(task, outside_the_set) for task in env.task_ids]


def test_a_registered_family_is_held_out_under_all_18(monkeypatch):
    for kind in ("Scaled", "HeldOut"):
        monkeypatch.setitem(gym.registry, f"Harness{kind}-Tally-v0", None)
    register_family("Tally", Tally)
    pairs = walk(gym.make("HarnessHeldOut-Tally-v0"), 18, seed=0)
    assert len({task for task, _ in pairs}) == 1
    assert {name for _, name in pairs} == {harness.name for harness in harness_set("heldout")}
    assert gym.make("HarnessScaled-Tally-v0").unwrapped.assigner.k == 2
