"""The real `alfworld` package, behind the same interface as our engine."""

import threading
from importlib.util import find_spec
from typing import Any

from harness_gym.envs.alfworld.files import game_in, unplayable
from harness_gym.envs.alfworld.logic import read_logic
from harness_gym.envs.alfworld.native import NativeEngine
from harness_gym.envs.alfworld.own_logic import own_domain, own_grammar
from harness_gym.envs.alfworld.pddl import UnknownGameError
from harness_gym.envs.alfworld.wording import GRAMMARS, Dialect
from harness_gym.pool import Pool
from harness_space import UsageError

# TextWorld's parsers and Fast Downward's translator keep their state in globals.
_ONE_AT_A_TIME = threading.RLock()
# Each TextWorld env maps a library of 32 MiB for good, so a closed engine's env is used again.
_envs: Pool[Any] = Pool(lambda: _new_env())


def require_textworld() -> None:
    if not all(map(find_spec, ("alfworld", "textworld", "fast_downward"))):
        raise UsageError(
            "engine='textworld' needs the alfworld package: in a clone of harness-gym, "
            'run `pip install ".[alfworld]"`'
        )


class TextWorldEngine:
    feedback: str

    def __init__(
        self,
        document: dict[str, str],
        name: str,
        dialect: Dialect | None = None,
        accept_both: bool = False,
    ) -> None:
        self._document, self._name, self._accept_both = document, name, accept_both
        try:
            own, task = read_logic(document["pddl_domain"], document["grammar"])
        except UnknownGameError as error:
            if dialect:
                raise unplayable(name, f"it cannot be converted, as {error}") from None
            own, task = GRAMMARS["old" if "put {o} in/on" in document["grammar"] else "new"], ""
        self.dialect = dialect or own
        if self.dialect != own:
            logic = {"pddl_domain": own_domain(self.dialect)}
            document = document | logic | {"grammar": own_grammar(self.dialect, task)}
        with _ONE_AT_A_TIME:
            self._env = _envs.take()
            try:
                self._env.load(document)
                self.reset()
            except (Exception, SystemExit) as error:
                # Fast Downward's translator exits on some faults.
                self.close()
                cause = f"TextWorld failed with {type(error).__name__}: {str(error)[:300]}"
                raise unplayable(name, cause) from error

    @property
    def admissible_commands(self) -> list[str]:
        return list(self._admissible)

    def reset(self) -> str:
        self._played: list[str] = []
        with _ONE_AT_A_TIME:
            return self._take(self._env.reset())

    def step(self, command: str) -> str:
        self._played.append(self.dialect.translate(command) if self._accept_both else command)
        with _ONE_AT_A_TIME:
            return self._take(self._env.step(self._played[-1])[0])

    def native(self) -> NativeEngine:
        twin = NativeEngine(game_in(self._document, self._name), self.dialect)
        for command in self._played:
            twin.step(command)
        return twin

    def close(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            _envs.give_back(env)

    def _take(self, state: Any) -> str:
        self.feedback = str(state["feedback"])
        self.won = bool(state["won"])
        self._admissible: list[str] = state["admissible_commands"]
        return self.feedback


def _new_env() -> Any:
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld import EnvInfos
    from textworld.envs import PddlEnv

    return AlfredDemangler(PddlEnv(EnvInfos(won=True, admissible_commands=True)))
