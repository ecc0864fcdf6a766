import runpy
from pathlib import Path

import pytest

from harness_gym.envs.alfworld import ALFWorld
from support.alfworld import real_games

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("grammar", ["old", "new"])
def test_belief_never_contradicts_the_engine_in_any_real_game(grammar):
    check_games = runpy.run_path(Path(__file__).parents[2] / "bpe/test_belief.py")["check_games"]
    family = ALFWorld(real_games(), grammar=grammar)
    assert len(family.task_ids) > 500
    assert check_games(family, family.task_ids, 60) >= {"held", "heated", "cooled", "toggled"}
