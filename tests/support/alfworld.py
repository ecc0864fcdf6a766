"""Real ALFWorld games, written games, and seeded walks through them."""

import atexit
import json
import random
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from harness_gym.envs.alfworld import ALFWorld, expert_plan
from support.tasks import reference_file


@cache
def real_games():
    """The folder of 508 real games, unpacked once a process. Skips the test without them."""
    archive = reference_file("alfworld-games.tar.xz")
    folder = Path(tempfile.mkdtemp(prefix="alfworld-games-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(archive, "r|xz") as games:
        for member in games:
            if member.name.endswith("/game.tw-pddl"):
                games.extract(member, folder, filter="data")
    return folder / "json_2.1.1"


def write_game(folder, document, **extra):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "game.tw-pddl").write_text(json.dumps({**document, "solvable": True, **extra}))
    return folder / "game.tw-pddl"


def write_generated(root, count):
    """Writes generated games, laid out like an official split, and returns their documents."""
    games, documents = ALFWorld(f"generated:{count}").games, {}
    for number, task in enumerate(games.ids):
        game = games.find(task)
        name = f"{game.task_type}-Thing-None-Place-{number}/trial_{number}"
        documents[name] = game.document()
        write_game(root / name, documents[name])
        (root / name / "traj_data.json").write_text(json.dumps({"task_type": game.task_type}))
    return documents


def upstream_config(root, method="dqn", steps=50, **env):
    """The keys of ALFWorld's `base_config.yaml` that its text env reads."""
    paths = dict.fromkeys(("data_path", "eval_id_data_path", "eval_ood_data_path"), str(root))
    return {
        "dataset": {**paths, "num_train_games": -1, "num_eval_games": -1},
        "env": {
            "task_types": [1, 2, 3, 4, 5, 6],
            "domain_randomization": False,
            "expert_type": "handcoded",
            "goal_desc_human_anns_prob": 0.0,
            **env,
        },
        "general": {"training_method": method},
        "rl": {"training": {"max_nb_steps_per_episode": steps}},
        "dagger": {"training": {"max_nb_steps_per_episode": steps}},
    }


def state(engine):
    return engine.feedback, engine.admissible_commands, engine.won


def walk(engine, seed, steps):
    """Yields commands for a native engine, which the caller steps.

    It wanders with each verb equally likely, mixes in commands that are misspelt or no longer
    admissible, and follows the expert for part of the way, so that it also goes past a win.
    """
    rng, seen = random.Random(seed), set()
    for step in range(steps):
        admissible = engine.admissible_commands
        seen.update(admissible)
        if step / steps > 0.55 and (plan := expert_plan(engine)) and rng.random() < 0.8:
            yield plan[0]
        elif rng.random() < 0.15:
            yield _spoil(rng.choice(admissible), sorted(seen), rng)
        else:
            verb = rng.choice(sorted({command.split()[0] for command in admissible} - {"help"}))
            choices = [command for command in admissible if command.startswith(verb)]
            yield rng.choice(choices if rng.random() < 0.8 else admissible)


def _spoil(command, seen, rng):
    cut = rng.randrange(len(command))
    other_grammar = command.replace("put ", "move ").replace(" in/on ", " to ")
    if command.startswith("move "):
        other_grammar = command.replace("move ", "put ").replace(" to ", " in/on ")
    return rng.choice(
        [
            *rng.choices(seen, k=4),
            command[:cut] + command[cut + 1 :],
            command.capitalize(),
            command.replace(" ", "  ", 1),
            command + rng.choice(".0"),
            f" {command}\t\n",
            other_grammar,
            rng.choice(("", "help", "go to loc 1", "examine apple 1")),
        ]
    )
