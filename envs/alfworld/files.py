"""Reads `game.tw-pddl` files."""

import json
import os
from dataclasses import dataclass
from functools import lru_cache

from harness_gym.envs.alfworld.game import Game, read_game
from harness_gym.envs.alfworld.pddl import UnknownGameError
from harness_space import UsageError

GAME_FILE = "game.tw-pddl"
MAX_BYTES = 4_000_000
CACHED_GAMES = 256
_KEYS = ("pddl_domain", "grammar", "pddl_problem")


@dataclass(frozen=True, slots=True)
class GameFile:
    """`stamp` tells one version of the file from the next, so that an edit is never missed."""

    name: str
    stamp: tuple[int, int, int]

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "GameFile":
        name = os.path.abspath(os.path.expanduser(path))
        try:
            status = os.stat(name)
        except OSError as error:
            raise UsageError(f"{name} cannot be read: {error.strerror}") from error
        return cls(name, (status.st_ino, status.st_size, status.st_mtime_ns))

    def document(self) -> dict[str, str]:
        try:
            if not os.path.isfile(self.name):
                raise UnknownGameError("it is not a file")
            if self.stamp[1] > MAX_BYTES:
                raise UnknownGameError(f"it is larger than {MAX_BYTES:,} bytes")
            with open(self.name, "rb") as file:
                return _document(file.read())
        except OSError as error:
            raise UsageError(f"{self.name} cannot be read: {error.strerror}") from error
        except UnknownGameError as error:
            raise unplayable(self.name, error) from None

    def game(self) -> Game:
        return _cached_game(self)


def game_in(document: dict[str, str], name: str, shuffled: bool = False) -> Game:
    try:
        return read_game(
            document["pddl_domain"], document["grammar"], document["pddl_problem"], shuffled
        )
    except UnknownGameError as error:
        raise unplayable(name, error) from None


def unplayable(name: str, cause: object) -> UsageError:
    return UsageError(f"{name} cannot be played as an ALFWorld game: {cause}")


@lru_cache(maxsize=CACHED_GAMES)
def _cached_game(file: GameFile) -> Game:
    return game_in(file.document(), file.name)


def _document(raw: bytes) -> dict[str, str]:
    try:
        data = json.loads(raw)
    except json.JSONDecodeError as error:
        raise UnknownGameError(_why_not_json(error)) from None
    except UnicodeDecodeError as error:
        raise UnknownGameError(f"it is not text (byte {error.start})") from None
    except (RecursionError, ValueError):
        raise UnknownGameError("its JSON is nested too deeply, or holds a huge number") from None
    for key in _KEYS:
        if not isinstance(data, dict) or not isinstance(data.get(key), str):
            raise UnknownGameError(f"it is JSON, but has no text under {key!r}")
    return {key: data[key] for key in _KEYS}


def _why_not_json(error: json.JSONDecodeError) -> str:
    text = error.doc.strip()
    if not text:
        return "it is empty"
    if text.startswith("version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    cut_off = text.startswith("{") and (
        not text.endswith("}") or error.msg.startswith("Unterminated")
    )
    cause = "it is cut off" if cut_off else "it is not JSON"
    return f"{cause} ({error.msg.removesuffix(' at')}: line {error.lineno}, column {error.colno})"
