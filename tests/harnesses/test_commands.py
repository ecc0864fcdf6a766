"""`show` and `play`, on a family of one's own and on a broken task."""

import pytest
from gymnasium import registry
from typer.testing import CliRunner

from harness_gym import register_family
from harness_gym.cli.app import app
from harness_gym.envs import Briefing
from support.tally import ADD, Tally
from support.tasks import write_task


class BriefedWithLists(Tally):
    def open(self, task_id, seed):
        world = super().open(task_id, seed)
        world.briefing = Briefing("Reach 20.", tools=[ADD], rules=["Be quick."])
        world.save_note = lambda name, text: name
        return world


@pytest.fixture
def own_env():
    before = set(registry)
    register_family("Listed", BriefedWithLists)
    yield "HarnessScaled-Listed-v0"
    for env_id in set(registry) - before:
        del registry[env_id]


def test_a_person_can_give_a_number_to_a_tool_of_a_family_briefed_with_lists(own_env):
    typed = "add_to_tally 15\nDone.\n"
    run = CliRunner().invoke(app, ["play", "S0T0O0C0W0", "--env", own_env], input=typed)
    assert "- Be quick." in run.output
    assert run.output.endswith("Score 0.750 (answer).\n")


@pytest.mark.parametrize("command", ["show", "play"])
def test_a_task_that_cannot_be_opened_is_failed_work(tmp_path, command):
    (write_task(tmp_path / "broken") / "data_entry.json").write_text("{")
    run = CliRunner().invoke(app, [command, "--tasks", str(tmp_path)], input="")
    assert run.exit_code == 1
    assert "data_entry.json" in run.output
