"""The weights, the loss, the scripts and the trained controller."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness_gym.controllers import load_controller
from harness_gym.controllers.mdp import ACTIONS, MDPController, State
from harness_gym.controllers.mdp.network import Adam, Network
from harness_gym.controllers.mdp.scripts import Exploring, ForcedCheck, base_script, read_script
from harness_gym.controllers.mdp.training import advantage_weights
from harness_space import UsageError

SAMPLE = Path(__file__).parents[1] / "samples" / "mdp-v1"
SAMPLE_CONTROLLER = SAMPLE / "controllers" / "advantage-weighted-seed0.json"


@pytest.fixture
def controller():
    return MDPController(Network.random(np.random.default_rng(0)), max_steps=6)


def test_the_published_weights():
    assert advantage_weights([0, 0.5, 1], "aaa") == pytest.approx([0.1, 1, 10])
    assert advantage_weights([0.7, 0.3], "aa")[0] == pytest.approx(2.718, abs=5e-4)
    assert advantage_weights([0, 0, 1, 1], "aabb").tolist() == [1] * 4


def test_the_loss_is_unmasked_and_its_weights_are_not_normalised():
    network = Network.random(np.random.default_rng(0))
    for values in network.parameters:
        values *= 0
    loss, _ = network.loss_and_gradients(np.zeros((2, 17)), np.array([0, 3]), np.array([1.0, 9]))
    assert loss == pytest.approx((5 - 0.01) * np.log(7))


def test_the_gradients_match_finite_differences():
    generator = np.random.default_rng(1)
    network = Network.random(generator)
    batch = generator.random((9, 17)), generator.integers(7, size=9), generator.uniform(0.1, 10, 9)
    for values, gradient in zip(
        network.parameters, network.loss_and_gradients(*batch)[1], strict=True
    ):
        nudge = 1e-7 * generator.normal(size=values.shape)
        values += nudge
        above = network.loss_and_gradients(*batch)[0]
        values -= 2 * nudge
        below = network.loss_and_gradients(*batch)[0]
        assert (above - below) / 2 == pytest.approx((gradient * nudge).sum(), rel=1e-5)


def test_adam_moves_by_its_rate_under_a_steady_gradient():
    values = np.zeros(2)
    optimiser = Adam([values], 1e-3)
    for _ in range(3):
        optimiser.step([np.array([5.0, -0.2])])
    assert values == pytest.approx([-3e-3, 3e-3])


def follow(script, **fields):
    taken = []
    while "submit" not in taken and len(taken) < fields.get("max_steps", 10):
        last, draft = (taken or [None])[-1], "x" if "draft" in taken else None
        taken.append(script(State(steps=len(taken), last_action=last, draft=draft, **fields), None))
    return " ".join(taken)


def test_the_base_scripts():
    assert follow(base_script("dbbench", False)) == "observe draft check submit"
    assert follow(base_script("hotpotqa", False)) == "retrieve retrieve draft check submit"
    assert follow(base_script("crm", False)) == "observe retrieve draft check submit"
    coding = base_script("humaneval", True)
    assert follow(coding) == "observe draft check submit"
    assert follow(coding, tests_failed=1) == "observe draft" + " check revise" * 4


def test_a_script_with_no_legal_step_submits_or_else_observes():
    script = base_script("dbbench", False)
    assert script(State(last_action="retrieve"), None) == "observe"
    assert script(State(last_action="retrieve", draft="x"), None) == "submit"
    assert base_script("crm", False)(State(steps=3), None) == "observe"


def test_forced_check_checks_an_unchecked_draft_if_a_step_remains():
    def forced(script, **fields):
        return follow(ForcedCheck(base_script("", False, read_script(script))), **fields)

    assert forced("observe, draft, submit") == "observe draft check submit"
    assert forced("draft,check,observe") == "draft check observe submit"
    assert forced("draft,check,revise") == "draft check revise check submit"
    assert forced("observe,draft,submit", max_steps=3) == "observe draft submit"


@pytest.mark.parametrize("script", ["", "observe", "check,draft", "draft,submit,check", "draf"])
def test_a_base_that_cannot_work_is_refused(script):
    with pytest.raises(UsageError):
        read_script(script)


def test_exploration_is_uniform_over_the_legal_actions():
    generator, exploring = np.random.default_rng(0), Exploring(base_script("dbbench", False))
    state = State()
    taken = [exploring(state, generator) for _ in range(3000)]
    shares = [taken.count(action) / 3000 for action in ACTIONS]
    assert shares[:4] == pytest.approx([0.8125, 0.0625, 0.0625, 0.0625], abs=0.02)
    assert shares[4:] == [0, 0, 0]


def test_a_controller_samples_only_legal_actions(controller):
    assert {controller.choose(seed=seed) for seed in range(60)} == set(ACTIONS[:4])
    assert {controller.choose(draft="x", seed=seed) for seed in range(90)} == set(ACTIONS)
    assert controller.choose(steps=6) == controller.choose(cost=1) == "submit"
    with pytest.raises(UsageError, match="Did you mean 'check'"):
        controller.choose(last_action="chek")
    with pytest.raises(UsageError, match="coverage must be less than or equal to 1"):
        controller.choose(coverage=60)
    with pytest.raises(UsageError, match="17 finite numbers"):
        controller.act([0] * 18)


def test_a_saved_controller_is_json_and_acts_the_same(controller, tmp_path):
    controller.save(tmp_path / "mine.json")
    assert json.loads((tmp_path / "mine.json").read_text())["version"] == 1
    assert load_controller(tmp_path / "mine.json").to_dict() == controller.to_dict()


def test_the_stored_controller_opens():
    chances = load_controller(SAMPLE_CONTROLLER).probabilities(State().features())
    assert ACTIONS[chances.argmax()] == "observe" and chances.sum() == pytest.approx(1)


@pytest.mark.parametrize("value", [None, "x", True, -1, 1e999, [], [[1], [2, 3]], {}, 10**400])
def test_a_damaged_controller_is_refused_by_its_field(controller, value):
    for name in ("actions", "max_steps", "cost_budget"):
        if not (name == "max_steps" and value == 10**400):
            with pytest.raises(ValueError, match=name):
                MDPController.from_dict({**controller.to_dict(), name: value})
    for layer in (value, [value] * 7):
        data = controller.to_dict()
        data["network"]["output_biases"] = layer
        if layer != [-1] * 7:
            with pytest.raises(ValueError, match="output_biases"):
                MDPController.from_dict(data)
