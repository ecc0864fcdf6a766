"""Finds a small family's file of tasks."""

from collections.abc import Callable
from pathlib import Path

from harness_gym.storage.downloads import Dataset
from harness_gym.storage.json_input import read_bytes
from harness_space import UsageError


def locate(path: Path | None, dataset: Dataset, name: str) -> Path:
    """The file `name` of the downloaded data set, or of a folder; or else `path` itself."""
    if path is None:
        if not (dataset.folder / name).is_file():
            raise UsageError(
                f"{dataset.name} is not downloaded. Run `harness-gym data get {dataset.name}`, "
                "or give the path of its data as tasks"
            )
        return dataset.folder / name
    if not path.is_dir():
        return path
    for candidate in (path / name, path / f"{name}.gz"):
        if candidate.is_file():
            return candidate
    raise UsageError(f"the folder {path} holds no {name}; give the path of the file itself")


def stored_as(name: str) -> Callable[[Path, Path], None]:
    """A data set's `unpack`, for a download that is one file, compressed or not."""

    def unpack(download: Path, folder: Path) -> None:
        (folder / name).write_bytes(read_bytes(download))

    return unpack
