import json
import os
import random
import re

import pytest

from harness_gym.envs.alfworld import ALFWorld, expert_plan
from harness_gym.envs.alfworld.files import MAX_BYTES, game_in
from harness_gym.envs.alfworld.native import NativeEngine
from harness_space import UsageError
from support.alfworld import real_games, state, walk, write_game
from support.alfworld_corner import CORNER_WALK, corner_game

GAME = corner_game()
WHOLE = json.dumps(GAME).encode()
FUZZ_ROUNDS = int(os.environ.get("ALFWORLD_FUZZ", "600"))


def assert_refused(path, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        ALFWorld(path.parent).start(".")
    assert str(path) in str(caught.value)
    assert len(str(caught.value)) < 500


def assert_plays(folder):
    engine = ALFWorld(folder).start(".")
    assert [engine.step(c) for c, _ in CORNER_WALK] == [said for _, said in CORNER_WALK]
    assert engine.won


DAMAGED = {
    "it is empty": b"",
    "it is cut off": WHOLE[:3000],
    r"it is cut off \(Unterminated": WHOLE[: WHOLE.index(b"}") + 1],
    "it is not JSON": b"(define (problem x))",
    "it is not text": b"PK\x03\x04\xff\xfe\x80",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "no text under 'pddl_domain'": b"[]",
    "no text under 'grammar'": json.dumps({**GAME, "grammar": 1}).encode(),
    "nested too deeply": b"[" * 200_000,
    "larger than": b" " * (MAX_BYTES + 1),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_or_foreign_file_is_named_with_the_cause(tmp_path, cause):
    (tmp_path / "game.tw-pddl").write_bytes(DAMAGED[cause])
    assert_refused(tmp_path / "game.tw-pddl", cause)


@pytest.mark.parametrize(
    ("key", "old", "new", "cause"),
    [
        ("pddl_domain", "(pickupable ?o) ", "", "its domain is not one"),
        ("grammar", "You pick up", "You grab", "its grammar is not one"),
        ("grammar", "You pick up", "You  pick up", "its grammar is not one"),
        ("grammar", '"task"', '"quest"', "states no task"),
        ("grammar", "hot apple", "#view#", "not plain text"),
        ("grammar", "hot apple", "hot; apple", "not plain text"),
        ("pddl_problem", "(define", "", "does not begin"),
        ("pddl_problem", "(:init", "(:facts", "needs :objects, :init and :goal"),
        ("pddl_problem", "(isHot ?o)", "(isSliced ?o)", "none of ALFWorld's six"),
        ("pddl_problem", "(isHot ?o)", "(not (isHot ?o))", "none of ALFWorld's six"),
        ("pddl_problem", "(inReceptacle ?o ?r)", "(inReceptacle ?r ?o)", "none of ALFWorld's six"),
        ("pddl_problem", "(and (objectType", "(or (objectType", "none of ALFWorld's six"),
        ("pddl_problem", "?o AppleType", "?o PearType", "'peartype', which :objects lacks"),
        ("pddl_problem", "(isHot ?o)", "(and " * 99 + ")" * 99, "nested more than"),
        ("pddl_problem", "(isHot ?o)", "(isHot ?o", "cut off"),
        ("pddl_problem", "(pickupable Mug_bar_a)", "(holds agent1 Mug_bar_a)", "unknown fact"),
        ("pddl_problem", "(pickupable Mug_bar_a)", "(pickupable Mug_bar_a", "unknown fact"),
        ("pddl_problem", "(pickupable Mug_bar_a)", "(pickupable Cup_bar_a)", ":objects lacks"),
        ("pddl_problem", "(pickupable Mug_bar_a)", "(pickupable Desk_bar_a)", "type object"),
        ("pddl_problem", "(pickupable Mug_bar_a)", "(objectType Mug_bar_a AppleType)", "than one"),
        ("pddl_problem", "(atLocation agent1 loc_bar_a)", "", "one agent, at one location"),
        ("pddl_problem", "Mug_bar_a", "Mug1", "not an ALFWorld id"),
        ("pddl_problem", "agent1 - agent", "agent1 - agent agent1 - object", "two types"),
    ],
    ids=lambda value: value[:24],
)
def test_what_the_engine_does_not_know_is_refused(tmp_path, key, old, new, cause):
    assert old in GAME[key]
    assert_refused(write_game(tmp_path, {**GAME, key: GAME[key].replace(old, new)}), cause)


def test_a_problem_that_is_cut_anywhere_is_refused():
    problem = GAME["pddl_problem"].rstrip()
    for end in [*range(0, len(problem), 17), *range(len(problem) - 200, len(problem))]:
        with pytest.raises(UsageError, match=r"^cut cannot be played"):
            game_in({**GAME, "pddl_problem": problem[:end]}, "cut")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_plays(tmp_path, encoding):
    game = {key: text.replace("\n", "\r\n") for key, text in GAME.items()}
    text = "\r\n" + json.dumps(game, indent=2).replace("\n", "\r\n") + "\r\n\r\n"
    (tmp_path / "game.tw-pddl").write_bytes(text.encode(encoding))
    assert_plays(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: text.replace("\n", " ; a comment (:goal\n"),
        lambda text: text.replace("(", " ( ").replace(")", "\t)"),
        lambda text: text.replace("(:init", "(:init (= (total-cost) 0)"),
        lambda text: text.replace("loc_bar_a - location", "loc_bar_a"),
        lambda text: text.replace("?o", "?thing"),
    ],
)
def test_other_ways_to_write_the_same_problem_play(tmp_path, change):
    write_game(tmp_path, GAME, pddl_problem=change(GAME["pddl_problem"]))
    assert_plays(tmp_path)


def test_a_real_game_with_only_some_of_the_new_wording_plays_as_it_is_written(tmp_path):
    game = json.loads(min(real_games().rglob("*/pick_and_place*/*/game.tw-pddl")).read_text())
    write_game(tmp_path, game, grammar=game["grammar"].replace("at {lend.name}", "at {r.name}"))
    engine = ALFWorld(tmp_path).start(".")
    said = [engine.step(command) for command in expert_plan(engine)]
    assert re.match(r"You arrive at (?!loc)", said[0])
    assert said[-1].startswith("You put the")


def test_a_file_that_changes_is_read_again(tmp_path):
    write_game(tmp_path, GAME)
    family = ALFWorld(tmp_path)
    assert family.start(".").feedback.endswith("hot apple in desk.")
    path = write_game(tmp_path, GAME, grammar=GAME["grammar"].replace("hot apple", "warm apple"))
    assert family.start(".").feedback.endswith("warm apple in desk.")
    path.unlink()
    with pytest.raises(UsageError, match="cannot be read: No such file"):
        family.start(".")


def test_a_mutated_problem_is_refused_or_plays_soundly():
    words = re.findall(r"[()]|[^\s()]+", GAME["pddl_problem"])
    oddities = [*"()-;=\x00", "\ud800", "İ", "()", "not", "and", "exists", "{thing}", ":goal", "?"]
    played = 0
    for seed in range(FUZZ_ROUNDS):
        rng, mutant = random.Random(seed), list(words)
        for _ in range(rng.randint(1, 3)):
            at = rng.choice([rng.randrange(len(mutant)), len(mutant) - rng.randint(1, 45)])
            if rng.random() < 0.5 and "(" in mutant[at:] and ")" in mutant[at:]:
                # Whole facts and like-for-like names get past the reader, and so test the rest.
                at = mutant.index("(", at)
                fact = mutant[at : at + 5]
                mutant[at : at + [*fact, ")"].index(")") + 1] = []
            elif rng.random() < 0.5:
                mutant[at] = rng.choice([w for w in words if w[-4:] == mutant[at][-4:]] or words)
            else:
                mutant[at : at + rng.randint(0, 2)] = rng.choices(oddities, k=rng.randint(0, 2))
        try:
            engine = NativeEngine(game_in({**GAME, "pddl_problem": " ".join(mutant)}, "mutant"))
        except UsageError as error:
            assert str(error).encode().startswith(b"mutant cannot be played")
            continue
        played += 1
        for command in walk(engine, seed, 30):
            before = state(engine)
            refused = engine.step(command) == "Nothing happens."
            assert refused == (command.strip() not in before[1])
            assert not refused or state(engine)[1:] == before[1:]
    assert played > FUZZ_ROUNDS / 20
