"""The one interface to both engines, and the options that choose between them."""

from dataclasses import dataclass
from typing import Protocol

from harness_gym.envs.alfworld.game import Game
from harness_gym.envs.alfworld.native import NativeEngine
from harness_gym.envs.alfworld.upstream import TextWorldEngine, require_textworld
from harness_gym.envs.alfworld.wording import Dialect, dialect_of
from harness_gym.envs.core.arguments import require_flag
from harness_space import UsageError


class Playable(Protocol):
    """A game file, or a generated game."""

    @property
    def name(self) -> str: ...

    def document(self) -> dict[str, str]: ...

    def game(self) -> Game: ...


class Engine(Protocol):
    """One play of one game, which has begun: `feedback` is what the game said last."""

    feedback: str
    won: bool
    dialect: Dialect

    @property
    def admissible_commands(self) -> list[str]: ...

    def reset(self) -> str: ...

    def step(self, command: str) -> str: ...

    def native(self) -> NativeEngine:
        """A native engine in the same state, which may be this very one."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class EngineOptions:
    engine: str = "native"
    grammar: str | None = None
    accept_both: bool = False

    def __post_init__(self) -> None:
        if self.engine not in ("native", "textworld"):
            raise UsageError(f"engine must be 'native' or 'textworld', not {self.engine!r}")
        if self.grammar is not None:
            dialect_of(self.grammar)
        require_flag("accept_both", self.accept_both)
        if self.engine == "textworld":
            require_textworld()

    def start(self, playable: Playable) -> Engine:
        dialect = None if self.grammar is None else dialect_of(self.grammar)
        if self.engine == "native":
            return NativeEngine(playable.game(), dialect, self.accept_both)
        return TextWorldEngine(playable.document(), playable.name, dialect, self.accept_both)
