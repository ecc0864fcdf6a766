import pickle
import re
import shutil

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

from harness_gym.envs.alfworld import AlfredTWEnv, expert_plan, get_environment
from harness_space import UsageError
from support.alfworld import upstream_config, write_generated
from support.pages import examples_with

TEXT = "ALFWorldText-v0"


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    root = tmp_path_factory.mktemp("games")
    write_generated(root, 6)
    return root


def test_the_text_env_keeps_gymnasiums_contract(make):
    check_env(make(TEXT, tasks="generated:6").unwrapped)


def test_the_text_env_plays_each_game_once_and_pays_for_wins(make):
    env, played = make(TEXT, tasks="generated:6"), []
    for number in range(6):
        observation, info = env.reset(seed=None if number else 3)
        assert "Your task is to" in observation
        played.append(info["task"])
        results = [env.step(each)[1:4] for each in expert_plan(env.unwrapped.engine)]
        assert results == [(0, False, False)] * (len(results) - 1) + [(1, True, False)]
    assert sorted(played) == sorted(env.unwrapped.task_ids)
    assert env.reset(seed=3)[1]["task"] == played[0]
    assert env.reset(options={"task": played[4]})[1]["task"] == played[4]


def test_the_text_env_ends_at_its_limit_and_explains_mistakes(make):
    env = make(TEXT, tasks="generated:1", max_turns=2)
    env.reset()
    assert env.step("fly ✈")[:4] == ("Nothing happens.", 0, False, False)
    with pytest.raises(UsageError, match="as a str"):
        env.step(["look"])
    assert env.step("look")[1:4] == (0, True, False)
    with pytest.raises(gym.error.ResetNeeded):
        env.step("look")
    for options in ({"task": "nope"}, {"harness": "S0T0O0C0W0"}):
        with pytest.raises(UsageError, match="has no"):
            env.reset(options=options)


def test_text_envs_run_in_a_vector():
    envs = gym.make_vec(TEXT, 3, tasks="generated:6")
    envs.reset(seed=0)
    assert envs.step(("inventory",) * 3)[0] == ("You are not carrying anything.",) * 3
    envs.close()


def test_a_batch_plays_to_the_end_and_a_finished_game_waits(games):
    stand_in = get_environment("AlfredTWEnv")(upstream_config(games, "dagger"))
    env = pickle.loads(pickle.dumps(stand_in)).init_env(batch_size=6)
    _, infos = env.reset()
    assert sorted(infos["extra.gamefile"]) == sorted(map(str, games.rglob("game.tw-pddl")))
    counts = []
    for _ in range(12):
        said, scores, dones, infos = env.step([plan[0] for plan in infos["extra.expert_plan"]])
        assert list(scores) == list(dones) == infos["won"]
        counts.append(sum(scores))
    assert counts == sorted(counts)
    assert len(set(counts)) > 2
    assert env.step(["look"] * 6)[:3] == (said, (1,) * 6, (True,) * 6)


def test_the_configuration_is_followed(games, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(games))
    config = upstream_config("$ALFWORLD_DATA", steps=2, task_types=[2, 3, 4])
    config["dataset"]["num_eval_games"] = 2
    assert AlfredTWEnv(config).num_games == 3
    stand_in = AlfredTWEnv(config, "eval_out_of_distribution", grammar="old")
    assert stand_in.num_games == 2
    stand_in.game_files = stand_in.game_files[1:]
    env = stand_in.init_env(1)
    _, infos = env.reset()
    assert infos.keys() == {"won", "admissible_commands", "extra.gamefile"}
    assert infos["extra.gamefile"] == stand_in.game_files
    assert "help" not in infos["admissible_commands"][0]
    assert [env.step(["look"])[1:3] for _ in range(2)] == [((0,), (False,)), ((0,), (True,))]


@pytest.mark.parametrize("train_eval", ["train", "eval_out_of_distribution", "eval"])
def test_a_subclass_that_skips_init_plays_its_one_game(games, tmp_path, train_eval):
    class OneGame(AlfredTWEnv):
        def __init__(self, config, file):
            self.config, self.train_eval = config, train_eval
            self.get_game_logic()
            self.game_files, self.num_games = [file], 1

    file = str(min(games.rglob("game.tw-pddl")))
    (tmp_path / "domain").write_text("(define)")
    config = upstream_config(tmp_path / "no games")
    config["logic"] = {"domain": str(tmp_path / "domain"), "grammar": "$ALFWORLD_DATA/absent"}
    stand_in = OneGame(config, file)
    assert stand_in.game_logic["pddl_domain"] == "(define)"
    assert stand_in.game_logic["grammar"].startswith("grammar ::")
    env = stand_in.init_env(batch_size=1)
    assert env.reset()[1]["extra.gamefile"] == [file]
    assert [env.step([each])[1] for each in expert_plan(stand_in.start(file))][-1] == (1,)


def test_the_stand_in_explains_mistakes(games, tmp_path):
    config = upstream_config(games)
    env = AlfredTWEnv(config).init_env(2)
    env.reset()
    for mistake, message in (
        (lambda: env.step("go"), "list of 2"),
        (lambda: get_environment("AlfredThorEnv"), "only 'AlfredTWEnv'"),
        (lambda: AlfredTWEnv(config, "eval"), "no train_eval"),
        (lambda: AlfredTWEnv({"dataset": config["dataset"]}), r"lacks env\.task_types"),
        (lambda: AlfredTWEnv(upstream_config(tmp_path / "nothing")), "is missing"),
    ):
        with pytest.raises(UsageError, match=message):
            mistake()


def test_the_examples_in_the_docs_run(games, tmp_path, monkeypatch, capsys):
    shutil.copytree(games, tmp_path / "json_2.1.1/train")
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path))
    shown = examples_with("envs.alfworld", "docs/tasks.md")
    assert len(shown) == 3
    for example in shown:
        exec(example, {"config": upstream_config("$ALFWORLD_DATA/json_2.1.1/train")})
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)
