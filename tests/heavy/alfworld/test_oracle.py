"""Our engine beside the real package. ALFWORLD_WALKS=N makes the walk over real games longer."""

import json
import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import pytest

from harness_gym.envs.alfworld import TASK_TYPES, AlfredTWEnv, ALFWorld, Expert
from harness_space import UsageError
from support.alfworld import real_games, state, upstream_config, walk, write_game, write_generated
from support.alfworld_corner import CORNER_WALK, corner_game

pytestmark = pytest.mark.heavy

WALKS = int(os.environ.get("ALFWORLD_WALKS", "4"))


@pytest.fixture(autouse=True)
def _alfworld(tmp_path, monkeypatch):
    # Importing the package makes this folder.
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path / "upstream"))
    pytest.importorskip("alfworld")


def compare(ours, theirs, commands):
    """Returns how often each verb worked, and how many commands were refused."""
    tally = Counter()
    assert state(ours) == state(theirs)
    for command in commands:
        tally[command.split()[0] if command.strip() in ours.admissible_commands else "refused"] += 1
        ours.step(command), theirs.step(command)
        assert state(ours) == state(theirs), command
        tally["won"] |= ours.won
    theirs.close()
    return tally


def with_the_packages_logic(document):
    """Converts a game to the new grammar as upstream would, with no text of ours."""
    from alfworld.info import ALFRED_PDDL_PATH, ALFRED_TWL2_PATH

    task = re.search(r'Your task is to: (.*)\."', document["grammar"])[1]
    grammar = Path(ALFRED_TWL2_PATH).read_text().replace("UNKNOWN GOAL", task)
    return {**document, "pddl_domain": Path(ALFRED_PDDL_PATH).read_text(), "grammar": grammar}


def test_walks_over_real_games_agree_in_both_grammars(tmp_path):
    root, total = real_games(), Counter()
    by_type = [ALFWorld(root, task_types=each).task_ids for each in TASK_TYPES]
    by_type = [random.Random(0).sample(ids, len(ids)) for ids in by_type]
    for number in range(WALKS):
        task = by_type[(number + 1) % 6][number // 6]
        folder, grammar = root / task, ("old", "new")[(number + number // 6) % 2]
        converted = ALFWorld(folder, grammar=grammar).start(".")
        if grammar == "new":
            document = json.loads((folder / "game.tw-pddl").read_text())
            folder = write_game(tmp_path / str(number), with_the_packages_logic(document)).parent
        ours = ALFWorld(folder).start(".")
        assert ours.dialect == converted.dialect
        theirs = ALFWorld(folder, engine="textworld").start(".")
        total += compare(ours, theirs, walk(ours, number, 50))
    print(f"{WALKS} games, {WALKS * 50} steps: {dict(total)}")
    assert total["won"] >= WALKS / 2
    assert min(total[verb] for verb in ("refused", "take", "put", "move", "look", "examine")) > 0


@pytest.mark.parametrize("grammar", ["old", "new"])
def test_walks_over_generated_games_agree(grammar):
    ours = ALFWorld("generated:6", grammar=grammar)
    theirs = ALFWorld("generated:6", grammar=grammar, engine="textworld")
    total = Counter()
    for task in ours.task_ids:
        engine = ours.start(task)
        total += compare(engine, theirs.start(task), walk(engine, f"{grammar} {task}", 36))
    assert total["won"] >= 4
    assert min(total[verb] for verb in ("refused", "clean", "heat", "cool", "use")) > 0


@pytest.mark.parametrize("logic", ["ours", "the package's"])
def test_the_corners_of_the_rules_agree(logic, tmp_path):
    write_game(
        tmp_path, corner_game() if logic == "ours" else with_the_packages_logic(corner_game())
    )
    ours = ALFWorld(tmp_path).start(".")
    compare(ours, ALFWorld(tmp_path, engine="textworld").start("."), (c for c, _ in CORNER_WALK))
    ours.reset()
    compare(ours, ALFWorld(tmp_path, engine="textworld").start("."), walk(ours, logic, 250))


def test_a_sink_cleans_in_the_old_domain_only(tmp_path):
    game = corner_game()
    game["pddl_problem"] = game["pddl_problem"].replace("Basin SinkBasinType)", "Basin SinkType)")
    write_game(tmp_path, game)
    commands = ["take mug 1 from shelf 1", "go to sinkbasin 1", "clean mug 1 with sinkbasin 1"]
    for grammar, refused in (("old", 0), ("new", 1)):
        ours = ALFWorld(tmp_path, grammar=grammar).start(".")
        theirs = ALFWorld(tmp_path, grammar=grammar, engine="textworld").start(".")
        assert compare(ours, theirs, commands)["refused"] == refused


def test_the_real_engine_plays_under_a_harness_from_several_threads():
    def episode(job):
        engine, seed = job
        with gym.make("Harness-ALFWorld-S2T2O2C2W2-v0", tasks="generated:6", engine=engine) as env:
            (observation, info), expert = env.reset(seed=seed), Expert(env)
            while not info["end_reason"]:
                observation, reward, _, _, info = env.step(expert(observation))
            return observation, info, reward

    with ThreadPoolExecutor(3) as pool:
        theirs = list(pool.map(episode, [("textworld", seed) for seed in range(3)]))
    assert theirs == [episode(("native", seed)) for seed in range(3)]
    assert [reward for _, _, reward in theirs] == [1, 1, 1]


def test_the_real_engine_plays_a_grammar_that_ours_refuses(tmp_path):
    game = corner_game()
    write_game(tmp_path, game, grammar=game["grammar"].replace("You pick up", "You grab"))
    with pytest.raises(UsageError, match="grammar is not one that the native engine knows"):
        ALFWorld(tmp_path).start(".")
    with pytest.raises(UsageError, match="cannot be converted"):
        ALFWorld(tmp_path, engine="textworld", grammar="old").start(".")
    engine = ALFWorld(tmp_path, engine="textworld").start(".")
    assert engine.step("take mug 1 from shelf 1") == "You grab the mug 1 from the shelf 1."


def test_the_real_engine_names_a_broken_file(tmp_path):
    game = corner_game()
    path = write_game(tmp_path, game, pddl_problem=game["pddl_problem"][:500])
    with pytest.raises(UsageError, match="TextWorld failed") as caught:
        ALFWorld(tmp_path, engine="textworld").start(".")
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(("batch_size", "randomized"), [(2, False), (1, True)])
def test_the_stand_in_gives_what_upstream_gives(tmp_path, batch_size, randomized):
    from alfworld.agents.environment import get_environment

    write_generated(tmp_path / "games", 4)
    write_game(tmp_path / "games/pick_and_place_simple-A-None-B-9/x", corner_game(), solvable=False)
    config = upstream_config(
        tmp_path / "games", steps=9, task_types=[1, 2, 3], domain_randomization=randomized
    )

    def run(stand_in, script):
        games = stand_in(config, train_eval="train")
        env = games.init_env(batch_size=batch_size)
        random.seed(5)
        seen = [games.game_files, games.num_games]
        for episode in range(3):
            if episode == 2:
                env.seed(7), env.skip(1)
            seen.append(env.reset())
            for step in range(10):
                plans = seen[-1][-1].pop("extra.expert_plan", None)
                commands = script.setdefault((episode, step), plans and [p[0] for p in plans])
                seen.append(env.step(commands if step > episode else ["look"] * batch_size))
            seen[-1][-1].pop("extra.expert_plan", None)
        env.close()
        return seen

    script = {}
    config["general"]["training_method"] = "dagger"
    ours = run(AlfredTWEnv, script)
    config["general"]["training_method"] = "dqn"
    assert run(get_environment("AlfredTWEnv"), script) == ours
    assert ours[1] == 3
    assert any(1 in step[1] for step in ours[2:] if len(step) == 4)
