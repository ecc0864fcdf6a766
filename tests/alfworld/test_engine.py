import gzip
import json
from collections import Counter

import pytest

from harness_gym.envs.alfworld import TASK_TYPES, ALFWorld, expert_plan
from harness_gym.envs.alfworld.goals import CLEAN, COOL, LOOK, PLACE_TWO
from harness_space.hashing import stable_hash
from support.alfworld import real_games, state, walk, write_game
from support.alfworld_corner import CORNER_WALK, corner_game
from support.tasks import reference_file


def corner(folder, *goal, **options):
    return ALFWorld(write_game(folder, corner_game(*goal)).parent, **options).start(".")


def wins(engine, commands):
    """Plays admissible commands, and gives the win flag after each."""
    flags = []
    for command in commands:
        assert command in engine.admissible_commands
        engine.step(command)
        flags.append(engine.won)
    return flags


def assert_expert_wins(engine):
    plan = expert_plan(engine)
    assert wins(engine, plan) == [False] * (len(plan) - 1) + [True]


def test_the_recorded_transcripts_replay_byte_for_byte():
    with gzip.open(reference_file("alfworld-transcripts.jsonl.gz")) as lines:
        transcripts = [json.loads(line) for line in lines]
    family = ALFWorld(real_games())
    for transcript in transcripts:
        engine = family.start(transcript["game"])
        for step in transcript["steps"]:
            if step["command"] is not None:
                assert engine.step(step["command"]) == step["feedback"]
            assert state(engine) == (step["feedback"], step["admissible"], step["won"])
    assert len(transcripts) == 80


def test_the_expert_wins_every_real_game_in_both_grammars():
    old, new = ALFWorld(real_games()), ALFWorld(real_games(), grammar="new")
    assert len(old.task_ids) == 508
    for task in old.task_ids:
        assert f"/{old.start(task).game.goal.task_type}-" in task
        assert_expert_wins(old.start(task))
        assert_expert_wins(new.start(task))


def test_the_expert_wins_every_generated_game():
    family, types = ALFWorld("generated:300:9"), Counter()
    for task in family.task_ids:
        engine = family.start(task)
        types[engine.game.goal.task_type] += 1
        assert not engine.won
        assert_expert_wins(engine)
    assert types == dict.fromkeys(TASK_TYPES, 50)


@pytest.mark.parametrize("source", ["generated", "real"])
def test_the_expert_wins_from_wherever_a_walk_ends_planning_afresh_each_step(source):
    family = ALFWorld(real_games() if source == "real" else source)
    for task in family.task_ids[:: len(family.task_ids) // 70]:
        engine = family.start(task)
        for _, command in zip(range(60), walk(engine, task, 1000), strict=False):
            engine.step(command)
        for _ in range(20):
            if plan := expert_plan(engine):
                engine.step(plan[0])
        assert engine.won, task


def test_the_expert_knows_a_game_that_is_won_or_cannot_be(tmp_path):
    assert expert_plan(corner(tmp_path / "won", PLACE_TWO, "AppleType", "ShelfType")) == []
    assert expert_plan(corner(tmp_path / "one", PLACE_TWO, "MugType", "DeskType")) is None
    assert expert_plan(corner(tmp_path / "knife", CLEAN, "KnifeType", "DeskType")) is None
    assert expert_plan(corner(tmp_path / "no fit", COOL, "AppleType", "FridgeType")) is None


def test_the_expert_puts_down_a_lamp_that_it_holds(tmp_path):
    engine = corner(tmp_path, LOOK, "MugType", "LaptopType")
    wins(engine, ["open drawer 1", "take laptop 1 from drawer 1"])
    assert_expert_wins(engine)


def test_the_corners_of_the_rules(tmp_path):
    engine = corner(tmp_path)
    start = state(engine)
    assert "You are facing the drawer 1, shelf 2, and shelf 1." in engine.feedback
    for command, feedback in CORNER_WALK:
        assert not engine.won
        assert engine.step(command) == feedback
    assert engine.won
    engine.reset()
    assert state(engine) == start


def test_two_objects_must_be_in_the_same_receptacle(tmp_path):
    engine = corner(tmp_path, PLACE_TWO, "AppleType", "ShelfType")
    commands = ["take apple 2 from shelf 1", "move apple 2 to shelf 2"]
    commands += ["take apple 1 from shelf 1", "move apple 1 to shelf 2"]
    assert wins(engine, commands) == [False, False, False, True]


def test_heating_undoes_cooling(tmp_path):
    fetch, deliver = ["take apple 1 from shelf 1"], ["go to desk 1", "move apple 1 to desk 1"]
    engine = corner(tmp_path, COOL)
    assert expert_plan(engine) == fetch + deliver
    heat = ["go to microwave 1", "heat apple 1 with microwave 1"]
    assert not any(wins(engine, fetch + heat + deliver))


def test_looking_needs_the_object_in_hand_at_a_lamp_that_was_used(tmp_path):
    engine = corner(tmp_path, LOOK, "MugType", "LaptopType")
    commands = ["use laptop 1", "take mug 1 from shelf 1", "go to desk 1", "go to shelf 2"]
    assert wins(engine, commands) == [False, True, False, True]


def test_conversion_changes_the_words_and_nothing_else(tmp_path):
    engine = corner(tmp_path, grammar="old")
    assert engine.step("help") == "Nothing happens."
    engine.step("take mug 1 from shelf 1")
    assert engine.step("go to desk 1") == "You arrive at loc 1. On the desk 1, you see nothing."
    assert engine.step("move mug 1 to desk 1") == "Nothing happens."
    assert engine.step("put mug 1 in/on desk 1") == "You put the mug 1 in/on the desk 1."


@pytest.mark.parametrize("grammar", ["old", "new"])
@pytest.mark.parametrize("command", ["put mug 1 in/on shelf 2", " move mug 1 to shelf 2\n"])
def test_accept_both_takes_either_form_and_answers_in_the_games_own(tmp_path, grammar, command):
    lenient = corner(tmp_path, grammar=grammar, accept_both=True)
    strict = corner(tmp_path, grammar=grammar)
    assert wins(lenient, ["take mug 1 from shelf 1"]) == wins(strict, ["take mug 1 from shelf 1"])
    assert lenient.admissible_commands == strict.admissible_commands
    assert lenient.step("put mug 1 on shelf 2") == "Nothing happens."
    assert lenient.step(command) == strict.step(strict.dialect.put("mug 1", "shelf 2"))
    assert lenient.holding == ""


def test_engines_on_one_game_share_no_state(tmp_path):
    engine = corner(tmp_path)
    twin, other = engine.copy(), ALFWorld(tmp_path).start(".")
    assert other.game is engine.game
    engine.admissible_commands.clear()
    for each in (engine, twin, other):
        assert "look" in each.admissible_commands
        assert [each.step(c) for c, _ in CORNER_WALK] == [said for _, said in CORNER_WALK]


def test_generated_games_depend_on_their_ids_alone():
    def problems(source, **options):
        games = ALFWorld(source, **options).games
        return {task: games.find(task).document()["pddl_problem"] for task in games.ids}

    first = problems("generated:12")
    assert problems("generated:2", task_types=4).items() < first.items()
    assert len({*first.values(), *problems("generated:12:1").values()}) == 24
    # Scores on these ids are comparable only while the games stay the same.
    assert stable_hash(*first.values()) % 10**8 == 45315840
