import pytest

from harness_gym.schedule import Schedule
from support.tally import tally_env

pytestmark = pytest.mark.heavy


def test_the_dataset_holds_the_rows_and_an_env_takes_them():
    datasets = pytest.importorskip("datasets")
    env = tally_env()
    schedule = Schedule(env, 6, 4)
    dataset = schedule.dataset(start_step=1, worker=1, workers=2)
    assert isinstance(dataset, datasets.Dataset)
    assert list(dataset) == list(schedule.rows(1, 1, 2))
    for row in (dataset[0], dataset.with_format("numpy")[0]):
        assert env.reset(seed=row["seed"], options=row)[1]["harness"] == row["harness"]
