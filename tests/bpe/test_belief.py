"""Belief against the truth that it never reads."""

import os
import random
import re

import pytest

from harness_gym.envs.alfworld import ALFWorld, expert_plan
from harness_gym.envs.alfworld.family import GameWorld
from harness_gym.envs.bpe.alfworld_rules import ALFWorldRules
from harness_gym.envs.bpe.shell_effects import file_effects
from harness_gym.envs.sandbox import WORKSPACE
from harness_space import ToolCall, ToolResult
from support.alfworld import real_games, walk
from support.playing import BASE, use
from support.tasks import write_task
from support.workspace import CLAWGYM, scratchpad_world

STATES = {"heated": "hot", "cooled": "cool", "cleaned": "clean"}


def assert_true_of(engine, belief, visited):
    for thing, relation, place, _ in belief.edges.values():
        if relation == "held_by":
            assert thing == engine.holding
        else:
            assert thing in engine.contents[place]
            assert thing != engine.holding
            assert (relation == "in") == (place in engine.game.openable) or place not in visited
    for name, flags in belief.nodes.items():
        assert ("held" in flags) == (name == engine.holding)
        for flag in flags - {"held"}:
            if flag in ("open", "closed"):
                assert name in engine.game.openable
                assert (name in engine.opened) == (flag == "open")
            elif flag == "visited":
                assert engine.game.location_of[name] in visited
            else:
                assert name in engine.states[STATES.get(flag, flag)]


def check_play(engine, commands, show_admissible=False):
    """Returns the flags that came up. What was just shown must be known, too."""
    world = GameWorld(engine, show_admissible)
    rules, visited, flags = ALFWorldRules(world.briefing.task), {engine.location}, set()
    assert rules.task_type == engine.game.goal.task_type
    for command in commands:
        call = ToolCall("act", {"command": command})
        result = world.call(call)
        visited.add(engine.location)
        rules.observe(call, result)
        belief = rules.belief
        assert_true_of(engine, belief, visited)
        if listing := re.search(r"(?:On the|The) (\w+ \d+)(?:,| is open\.)", engine.feedback):
            visited.add(listing[1])
            for thing in set(engine.contents.get(listing[1], ())) - {engine.holding}:
                assert belief.edges[thing].place == listing[1]
        assert not engine.holding or "held" in belief.nodes[engine.holding]
    return flags.union(*rules.belief.nodes.values())


def check_games(family, tasks, steps):
    flags = set()
    for number, task in enumerate(tasks):
        engine = family.start(task)
        flags |= check_play(engine, expert_plan(engine))
        assert engine.won
        engine.reset()
        flags |= check_play(engine, walk(engine, number, steps), show_admissible=number % 2)
    return flags


@pytest.mark.parametrize("grammar", ["old", "new"])
def test_belief_never_contradicts_a_generated_game(grammar):
    family = ALFWorld("generated:12", grammar=grammar)
    flags = check_games(family, family.task_ids, 100)
    assert flags >= {"open", "closed", "visited", "held", "toggled", *STATES}


def test_belief_never_contradicts_a_real_game():
    """The heavy tests play all of them."""
    family = ALFWorld(real_games())
    assert check_games(family, family.task_ids[::20], 80) >= {"held", "toggled", *STATES}


def test_belief_knows_nothing_that_was_not_shown():
    engine = (family := ALFWorld("generated:1")).start(family.task_ids[0])
    belief = ALFWorldRules(engine.feedback).belief
    assert (set(belief.nodes), belief.edges) == (set(engine.game.location_of), {})


@pytest.mark.parametrize(
    ("command", "output", "effects"),
    [
        ("mkdir -p out && echo 'a > b' > out/x", "", {"out": "exists", "out/x": "written"}),
        ("cat > 'a b.txt' <<'EOF'\nrm c\nEOF", "", {"a b.txt": "written"}),
        ("cat <<EOF > a\nx\nEOF\nrm a\nEOF", "", {}),
        ("ls data", "a.csv\nb.csv\n", {"data/a.csv": "exists", "data/b.csv": "exists"}),
        ("ls a.csv", "a.csv\n", {"a.csv": "exists"}),
        ("ls -l", "total 0\n", {}),
        ("mv a b", "", {"a": "missing", "b": "exists"}),
        ("rm a; true", "", {}),
        ("cat a || true", "", {}),
        ("rm *.csv", "", {}),
        ("echo '>' a", "> a", {}),
        ('cat "$F"', "", {}),
        ("echo 'unclosed", "", {}),
    ],
)
def test_only_plain_shell_commands_prove_anything(command, output, effects):
    assert dict(file_effects(command, ToolResult(output))) == effects


def test_odd_shell_text_never_raises():
    rng = random.Random(0)
    pieces = [
        "cat",
        "ls",
        "mv",
        " ",
        " ",
        "a",
        "-f",
        ">",
        ">>",
        "&&",
        "'",
        '"',
        "<<E",
        "\n",
        "E",
        "&",
    ]
    for _ in range(3000):
        command = "".join(rng.choices(pieces, k=rng.randrange(9)))
        for _, effect in file_effects(command, ToolResult("x", rng.randrange(2))):
            assert effect in ("exists", "read", "written", "missing")


def test_belief_about_files_agrees_with_the_sandbox(make, tmp_path):
    write_task(tmp_path / "t")
    env = make(CLAWGYM, tasks=tmp_path)
    env.reset(seed=0, options={"harness": BASE})
    use(env, "execute_python", code="import os; os.mkdir('in'); open('in/given', 'w').write('x')")
    assert "Nothing seen" in use(env, "track", text="in/hidden").output
    use(env, "file_editor", command="view", path=".")
    use(env, "file_editor", command="view", path="in/given")
    use(env, "file_editor", command="view", path="nowhere")
    use(env, "file_editor", command="create", path="out/a.txt", file_text="1")
    for command in ("echo 2 > b.txt && mv b.txt c.txt", "cat gone", "cd out", "touch d.txt"):
        use(env, "execute_bash", command=command)
    for command in ("mkdir e && touch e/f", "rm -r e"):
        use(env, "execute_bash", command=f"cd {WORKSPACE} && {command}")
    domain = scratchpad_world(env).domain
    there = use(env, "execute_bash", command="find . -mindepth 1").output.split()
    believed = {name: "exists" in flags for name, flags in domain.belief.nodes.items()}
    assert believed == {name: name in map(os.path.normpath, there) for name in believed}
    assert believed.keys() >= {"in/given", "nowhere", "out/a.txt", "b.txt", "c.txt", "gone", "e/f"}
    assert (
        "`cat gone` failed (exit 1) ending in: cat: gone" in use(env, "track", text="gone").output
    )
    assert domain.finds == [("given", "in")]
