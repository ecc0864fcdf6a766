"""Where ALFWorld's official games come from, and where they are on this machine."""

import os
import re
import shutil
import zipfile
from pathlib import Path

from harness_gym.envs.alfworld.files import GAME_FILE, GameFile
from harness_gym.envs.alfworld.folders import game_folders
from harness_gym.storage.downloads import Dataset, DownloadError
from harness_space import UsageError

SPLITS = {"train": 3553, "valid_seen": 140, "valid_unseen": 134}
"""How many games each split has."""

_TOP = "json_2.1.1"
_FOLDER = r"[^/.][^/]*"
_MEMBER = re.compile(
    rf"(?:.*/)?((?:{'|'.join(SPLITS)})/{_FOLDER}/{_FOLDER}/{re.escape(GAME_FILE)})"
)


def _unpack(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as games:
        for member in games.infolist():
            if match := _MEMBER.fullmatch(member.filename):
                path = folder / _TOP / match[1]
                path.parent.mkdir(parents=True, exist_ok=True)
                with games.open(member) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)


def _verify(folder: Path) -> None:
    """We have no digest of the content, so this checks the counts and that each game is whole."""
    for split, expected in SPLITS.items():
        root = folder / _TOP / split
        try:
            games = game_folders(root) if root.is_dir() else ()
            for game in games:
                GameFile.at(root / game / GAME_FILE).document()
        except UsageError as error:
            raise DownloadError(str(error)) from error
        if len(games) != expected:
            raise DownloadError(f"{split} has {len(games):,} solvable games, not {expected:,}")


DATASET = Dataset(
    name="alfworld",
    credit="3,827 games from alfworld/alfworld (MIT)",
    urls=["https://github.com/alfworld/alfworld/releases/download/0.4.2/json_2.1.3_tw-pddl.zip"],
    unpack=_unpack,
    verify=_verify,
    # Not from upstream: several other projects record this one for the same file.
    sha256="5df77ea759f2211a4106082839ddbbb790f1ba4e7d097ed732cf453f72aa36cf",
)


def split_folder(split: str) -> Path:
    """Under ALFWORLD_DATA if that is set, or else in our download."""
    if chosen := os.environ.get("ALFWORLD_DATA"):
        home = Path(chosen).expanduser().absolute()
        return home / split if (home / split).is_dir() else home / _TOP / split
    return DATASET.folder.absolute() / _TOP / split
