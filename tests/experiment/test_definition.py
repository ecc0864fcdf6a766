import codecs
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness_gym.cli.app import app
from harness_gym.experiment.definition import load_experiment
from harness_gym.experiment.scheduler import episodes_left
from harness_gym.training.settings_files import read_override
from harness_space import UsageError, harness_set

SAMPLE = Path(__file__).parents[1] / "samples" / "experiment-v1" / "experiment.yaml"


def loaded(name, *changes):
    return load_experiment(str(name), list(map(read_override, changes)))


def test_the_papers_experiment_has_its_seven_arms_and_ours():
    experiment, seen = loaded("paper", "changes.env.arguments.tasks=starter"), {}
    for run in experiment.runs_among(None, [0]):
        if run.is_trained:
            with run.recipe.env.make() as env:
                core = env.unwrapped
                names = {each.name for each in core.harnesses}
                assert not names & {each.name for each in harness_set("heldout", core.space)}
                arguments = run.recipe.env.arguments
                seen[run.arm] = len(names), arguments.get("k"), arguments.get("pairing")
    assert seen == {
        "one harness": (1, None, None),
        "three that cover": (3, None, None),
        "18 at random": (18, None, None),
        "the array, K=1": (18, 1, None),
        "the array, random partner": (18, None, "random"),
        "the array": (18, None, None),
        "randomized": (18, None, None),
    }
    assert sum(run.is_trained for run in experiment.runs()) == 21


@pytest.mark.parametrize(("name", "family"), [("paper", "ClawGym"), ("small", "CRM")])
def test_both_have_the_randomized_arm_and_the_unseen_test(name, family):
    experiment = loaded(name)
    (run,) = experiment.runs_among(["randomized"], [1])
    assert run.recipe.env.id == f"HarnessRandomized-{family}-v0"
    assert experiment.tests["unseen"].env.id == f"HarnessUnseen-{family}-v0"
    assert experiment.evaluation.drop == ["held out", "unseen"]


def test_each_seed_has_its_own_folder_and_its_own_random_harnesses():
    runs = loaded("small").runs_among(["18-at-random"], None)
    assert [(run.recipe.seed, run.recipe.env.arguments["harnesses"]) for run in runs] == [
        (seed, f"random:18:{seed}") for seed in range(3)
    ]
    assert runs[2].folder == Path("runs/small/18-at-random/seed-2")


def test_it_counts_the_episodes_before_it_plays(tmp_path):
    # Two trained arms of 2 x 2 x 2 episodes. Each arm takes 4 tasks under 18 harnesses, and 6 more.
    assert episodes_left(loaded(SAMPLE, f"out={tmp_path}").runs()) == (
        "Episodes to play: up to 750 (48 in training, and 702 in tests)."
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["paper", "small", str(SAMPLE)])
def test_what_show_prints_can_be_saved_as_windows_saves_it(name, tmp_path):
    shown = CliRunner().invoke(app, ["experiment", name, "--show"]).output
    (tmp_path / "mine.yaml").write_bytes(codecs.BOM_UTF8 + shown.replace("\n", "\r\n").encode())
    assert loaded(tmp_path / "mine.yaml") == loaded(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("seed=3", "no such key.*seeds"),
        ("reference=the aray", "is no arm.*the array"),
        ("arms.the array.step=3", "arms.the array.*no such key.*steps"),
        ("arms.the array.seed=3", "seed is each run's own"),
        ("arms.The-Array={}", "needs a folder of its own"),
        ("arms.the array.model=other", "every arm must have the same model"),
        ("evaluation.drop=[base]", "must name two of the tests"),
        ("evaluation.tests.base.runs=2", "runs or a budget, not both"),
        ("arms.idle=Untrained", "'idle' must be changes to the recipe, `untrained` or `null`"),
        ("seeds=100000", "at most 1,000"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UsageError, match=message):
        loaded("small", change)


@pytest.mark.parametrize(
    "place", ["arms.the array.env.arguments.harnesses", "evaluation.tests.base.harnesses"]
)
def test_a_wrong_env_is_refused_before_any_training(place):
    with pytest.raises(UsageError, match=r"^(arms.the array|evaluation.tests.base): .*heldot"):
        loaded(SAMPLE, f"{place}=heldot").check_envs()
