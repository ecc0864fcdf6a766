"""Where the retail domain comes from."""

from pathlib import Path

from harness_gym.storage.downloads import Dataset
from harness_gym.storage.json_input import read_bytes

DATABASE, TASKS, POLICY = FILES = ("db.json", "tasks.json", "policy.md")
_COMMIT = "a2c024725189473d2d7cea3a5cfdbcc67478e41f"
_FOLDER = f"sierra-research/tau2-bench/{_COMMIT}/data/tau2/domains/retail"


def _unpack(download: Path, folder: Path) -> None:
    """A mirror may have renamed the files, so each is known by how it starts."""
    content = read_bytes(download)
    (folder / {b"{": DATABASE, b"[": TASKS}.get(content[:1], POLICY)).write_bytes(content)


DATASET = Dataset(
    name="tau-retail",
    credit="114 retail tasks of tau2-bench (Barres et al., 2025; MIT, (c) 2025 Sierra Research)",
    urls=[f"https://raw.githubusercontent.com/{_FOLDER}/{name}" for name in FILES],
    unpack=_unpack,
    digest="d0899bfd30ca6cd19f41318fd09e6231ffdb02a7f14709ccafb65dd0099c5111",
)
