from collections import Counter

import numpy as np
import pytest

from harness_gym.evaluation.design import fixed_design, shifted_design
from harness_gym.report.effects import estimate_effects
from harness_gym.report.rows import Row
from harness_gym.runs.plan import sample_tasks
from harness_space import harness_set, load_space
from orthogonal_designs import strength_of
from support.planted import SPACE, simulated_rows

TASKS = [f"t{number}" for number in range(50)]
SHIFTED = shifted_design(SPACE, 0, with_base=False)
TRAIN = fixed_design(harness_set("train"), 0, with_base=False)
HELD_OUT = fixed_design(harness_set("heldout"), 0, with_base=False)


def exact_effects(design, score):
    rows = [Row(job.task, job.harness, score(job.harness)) for job in design.jobs(TASKS, 1)]
    return estimate_effects(rows, SPACE)


def drops_under_o2_with_w1(name):
    return 0.8 - 0.3 * ("O2" in name and "W1" in name)


def test_each_task_gets_an_orthogonal_array_and_together_they_cover_the_space():
    seen = set()
    for task in range(200):
        choices = SHIFTED.choices_for(str(task))
        assert strength_of([levels for _, levels in choices], SPACE.levels) == 2
        seen |= {name for name, _ in choices}
    assert len(seen) == 243


def test_a_space_of_one_harness_plays_each_task_once():
    jobs = shifted_design(load_space("evoharness"), 0, with_base=True).jobs(TASKS, 1)
    assert sorted(job.task for job in jobs) == sorted(TASKS)


@pytest.mark.parametrize(
    ("design", "label", "size"), [(HELD_OUT, "T1", -0.13), (TRAIN, "T2", 0.05)]
)
def test_a_fixed_set_takes_an_interaction_for_a_main_effect(design, label, size):
    effects = exact_effects(design, drops_under_o2_with_w1)
    assert effects.main[label]["estimate"] == pytest.approx(size, abs=0.005)
    assert effects.main[label]["significant"]
    assert effects.interactions == {}


def test_the_shifted_array_does_not():
    effects = exact_effects(SHIFTED, drops_under_o2_with_w1)
    assert set(effects.significant()) == {"O2:W1", "O2", "W1"}
    assert effects.interactions["O2:W1"]["estimate"] == -0.3
    # A third of O2's episodes have W1, so O2 really does cost a third of the drop on average.
    assert effects.main["O2"]["estimate"] == effects.main["W1"]["estimate"] == -0.1


def test_the_held_out_set_needs_the_regression():
    def score(name):
        return 0.9 - 0.4 * ("T2" in name)

    scores = {harness.name: score(harness.name) for harness in harness_set("heldout")}
    plain = {
        label: np.mean([value for name, value in scores.items() if label in name])
        for label in ("O0", "O1", "O2", "C0", "C1", "C2", "S0", "S1", "S2", "W0", "W1", "W2")
    }
    assert np.ptp(list(plain.values())) > 0.05
    effects = exact_effects(HELD_OUT, score)
    assert {k: t["estimate"] for k, t in effects.main.items() if t["estimate"]} == {"T2": -0.4}


def test_only_what_the_harnesses_separate_is_estimated():
    square = [f"S1T0O{o}C0W{w}" for o in (0, 2) for w in (0, 1)]
    effects = exact_effects(fixed_design(harness_set(square), 0, False), drops_under_o2_with_w1)
    assert (set(effects.main), set(effects.interactions)) == ({"O2", "W1"}, {"O2:W1"})
    tied = fixed_design(harness_set(["S0T0O0C0W0", "S0T0O2C0W1"]), 0, False)
    assert exact_effects(tied, drops_under_o2_with_w1).main == {}


@pytest.mark.parametrize("design", [SHIFTED, TRAIN, HELD_OUT])
@pytest.mark.parametrize("budget", [1, 20, 100, 333, 900, 1001])
def test_a_budget_is_spent_exactly_and_evenly(design, budget):
    jobs = design.jobs_within(TASKS, budget)
    assert len({(job.task, job.harness, job.seed) for job in jobs}) == len(jobs) == budget
    assert np.ptp(list(Counter(job.task for job in jobs).values())) <= 1
    labels = Counter(job.harness[at : at + 2] for job in jobs for at in range(0, 10, 2))
    assert all(abs(count - budget / 3) <= 2 for count in labels.values())
    if design.is_fixed:
        assert np.ptp(list(Counter(job.harness for job in jobs).values())) <= 1


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_every_budget_fits_a_short_list_with_its_base_episodes(size):
    design = fixed_design(harness_set("heldout")[:size], 0, with_base=True)
    for budget in range(1, 70):
        assert len(design.jobs_within(TASKS[:4], budget)) == budget


def test_a_larger_sample_of_tasks_keeps_the_smaller():
    assert sample_tasks(TASKS, 0, 5) == sample_tasks(TASKS[::-1], 0, 20)[:5]
    assert sample_tasks(TASKS, 0, 5) != sample_tasks(TASKS, 1, 5)


def test_few_tasks_without_an_effect_seldom_give_a_finding():
    def coin(name, ability, quirk):
        return 0.5 + 0.4 * ability

    runs = [simulated_rows(seed, coin, tasks) for tasks in (2, 3, 12) for seed in range(30)]
    assert sum(bool(estimate_effects(rows, SPACE).significant()) for rows in runs) <= 6
