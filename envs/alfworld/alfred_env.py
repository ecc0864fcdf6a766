"""Stand-ins for `alfworld`'s `AlfredTWEnv` and the batched env that it makes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from harness_gym.envs.alfworld.dataset import DATASET
from harness_gym.envs.alfworld.expert import expert_plan
from harness_gym.envs.alfworld.files import GAME_FILE, GameFile, game_in
from harness_gym.envs.alfworld.folders import FolderGames
from harness_gym.envs.alfworld.goals import chosen_types
from harness_gym.envs.alfworld.native import NativeEngine
from harness_gym.envs.alfworld.own_logic import own_domain, own_grammar
from harness_gym.envs.alfworld.wording import Dialect, dialect_of
from harness_space.errors import UsageError, suggestion, whole_number

Infos = dict[str, list[Any]]

_PATH_KEYS = {
    "train": "data_path",
    "eval_in_distribution": "eval_id_data_path",
    "eval_out_of_distribution": "eval_ood_data_path",
}
_TRAINING_SECTIONS = {"dqn": "rl", "dagger": "dagger"}
_DATA_VARIABLE = re.compile(r"\$ALFWORLD_DATA\b|\$\{ALFWORLD_DATA\}")
_UPSTREAM_SEED = 1234


def get_environment(env_type: str) -> "type[AlfredTWEnv]":
    """Takes the place of the `alfworld` package's function of this name.

    Args:
        env_type: Must be `"AlfredTWEnv"`, the text game.

    Returns:
        Our `AlfredTWEnv` class.
    """
    if env_type != "AlfredTWEnv":
        raise UsageError(f"only 'AlfredTWEnv', the text game, has a stand-in; not {env_type!r}")
    return AlfredTWEnv


class AlfredTWEnv:
    """Takes upstream's configuration. `game_files` may be changed before `init_env`.

    A subclass need not call `__init__`, if it sets `config`, `train_eval` and `game_files`.
    """

    _dialect: Dialect | None = None
    _accept_both = False

    def __init__(
        self,
        config: Mapping[str, Any],
        train_eval: str = "train",
        *,
        grammar: str | None = None,
        accept_both: bool = False,
    ) -> None:
        if train_eval not in _PATH_KEYS:
            hint = suggestion(train_eval, _PATH_KEYS)
            raise UsageError(f"there is no train_eval {train_eval!r}. {hint}")
        self.config, self.train_eval = config, train_eval
        self._dialect = None if grammar is None else dialect_of(grammar)
        self._accept_both = accept_both
        self.collect_game_files()

    def collect_game_files(self, verbose: bool = False) -> None:
        root = _expanded(str(self._setting(f"dataset.{_PATH_KEYS[self.train_eval]}")))
        if not os.path.isdir(root):
            raise UsageError(
                f"the games' folder {root} is missing; set ALFWORLD_DATA, "
                "or run `harness-gym data get alfworld`"
            )
        task_types = chosen_types(self._setting("env.task_types"))
        ids = FolderGames(Path(root).absolute(), root, task_types).ids
        # Upstream takes the games in the file system's order, and then shuffles them by a seed.
        walk = os.walk(root, topdown=False)
        rank = {os.path.relpath(found[0], root): number for number, found in enumerate(walk)}
        ordered = sorted(ids, key=lambda task_id: rank.get(task_id, len(rank)))
        most = self._setting(f"dataset.num_{self.train_eval.partition('_')[0]}_games")
        self.game_files = [
            os.path.join(root, task_id, GAME_FILE)
            for task_id in (ordered[:most] if most > 0 else ordered)
        ]
        self.num_games = len(self.game_files)

    def get_game_logic(self) -> None:
        """Sets `game_logic`, from the files that the configuration names or else as our own.

        As upstream, games are played by the logic in their own files, and not by this.
        """
        dialect = self._dialect or dialect_of("new")
        self.game_logic = {
            "pddl_domain": own_domain(dialect),
            "grammar": own_grammar(dialect, "UNKNOWN GOAL"),
        }
        for name, key in (("pddl_domain", "domain"), ("grammar", "grammar")):
            path = Path(_expanded(str(self.config.get("logic", {}).get(key, ""))))
            if path.is_file():
                self.game_logic[name] = path.read_text(encoding="utf-8")

    def init_env(self, batch_size: int) -> "GameBatch":
        method = self._setting("general.training_method")
        if method not in _TRAINING_SECTIONS:
            raise UsageError(f"general.training_method must be 'dqn' or 'dagger', not {method!r}")
        limit = self._setting(f"{_TRAINING_SECTIONS[method]}.training.max_nb_steps_per_episode")
        is_taught = method == "dagger" and self.train_eval == "train"
        return GameBatch(
            self, batch_size, limit, self._setting("env.expert_type") if is_taught else ""
        )

    def start(self, game_file: str) -> NativeEngine:
        file = GameFile.at(game_file)
        shuffled = self.train_eval == "train" and self._setting("env.domain_randomization")
        game = game_in(file.document(), file.name, shuffled=True) if shuffled else file.game()
        return NativeEngine(game, self._dialect, self._accept_both)

    def _setting(self, path: str) -> Any:
        value: Any = self.config
        for key in path.split("."):
            try:
                value = value[key]
            except (KeyError, TypeError):
                raise UsageError(f"the ALFWorld configuration lacks {path}") from None
        return value


class GameBatch:
    """As TextWorld's batched env: a game that is done repeats its last step until `reset`."""

    def __init__(
        self, games: AlfredTWEnv, batch_size: int, max_steps: int | None, expert_type: str
    ) -> None:
        if not games.game_files:
            raise UsageError("game_files is empty")
        self.gamefiles = list(games.game_files)
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self._games, self._max_steps, self._expert_type = games, max_steps, expert_type
        self._engines: list[NativeEngine] = []
        self._steps = 0
        self.seed(_UPSTREAM_SEED)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._rng = np.random.RandomState(seed)
        self._deck = list(self.gamefiles)
        self._dealt = len(self._deck)
        return [seed]

    def skip(self, nb_games: int = 1) -> None:
        for _ in range(nb_games):
            self._deal()

    def reset(self) -> tuple[tuple[str, ...], Infos]:
        files = [self._deal() for _ in range(self.batch_size)]
        self._engines, self._steps = [self._games.start(file) for file in files], 0
        self._dones = (False,) * self.batch_size
        return tuple(engine.feedback for engine in self._engines), self._infos(files)

    def step(
        self, commands: Sequence[str]
    ) -> tuple[tuple[str, ...], tuple[int, ...], tuple[bool, ...], Infos]:
        engines = self._engines
        if not engines:
            raise gym.error.ResetNeeded("there are no games; call reset() first")
        if not isinstance(commands, list | tuple) or len(commands) != self.batch_size:
            raise UsageError(f"step takes a list of {self.batch_size} command(s)")
        for engine, command, done in zip(engines, commands, self._dones, strict=True):
            if not done:
                engine.step(command)
        self._steps += 1
        is_over = bool(self._max_steps and self._steps >= self._max_steps)
        self._dones = tuple(engine.won or is_over for engine in engines)
        return (
            tuple(engine.feedback for engine in engines),
            tuple(int(engine.won) for engine in engines),
            self._dones,
            # Upstream names the files at reset only.
            self._infos([None] * self.batch_size),
        )

    def close(self) -> None:
        self._engines = []

    def _deal(self) -> str:
        if self._dealt == len(self._deck):
            self._rng.shuffle(self._deck)
            self._dealt = 0
        self._dealt += 1
        return self._deck[self._dealt - 1]

    def _infos(self, files: list[Any]) -> Infos:
        infos: Infos = {
            "won": [engine.won for engine in self._engines],
            "admissible_commands": [engine.admissible_commands for engine in self._engines],
            "extra.gamefile": files,
        }
        if self._expert_type:
            plans = [expert_plan(engine) or [] for engine in self._engines]
            if self._expert_type != "planner":
                plans = [plan[:1] or ["look"] for plan in plans]
            infos["extra.expert_plan"] = plans
        return infos


def _expanded(path: str) -> str:
    """Importing `alfworld` would have set ALFWORLD_DATA, so a script may rely on that."""
    if not os.environ.get("ALFWORLD_DATA"):
        home = DATASET.folder if DATASET.folder.is_dir() else Path("~/.cache/alfworld").expanduser()
        path = _DATA_VARIABLE.sub(lambda _: str(home), path)
    return os.path.expandvars(path)
