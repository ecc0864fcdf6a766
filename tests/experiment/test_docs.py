from harness_gym.experiment.definition import load_experiment
from support.pages import examples


def test_the_example_file_names_envs_that_can_be_built(tmp_path):
    (text,) = examples("docs/experiments.md", "yaml")
    (path := tmp_path / "mine.yaml").write_text(text)
    starter = {"arguments": {"tasks": "starter"}}
    experiment = load_experiment(str(path), [{"changes": {"env": starter}, "evaluation": starter}])
    experiment.check_envs()
    assert [run.is_trained for run in experiment.runs()] == [False, True, True] * 3
