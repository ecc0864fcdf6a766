"""A run's banks, one for each update, so that it can go back to whichever it resumes from."""

import json
import os
import re
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from harness_gym.envs.bpe import SkillBank, read_bank, save_bank
from harness_gym.envs.bpe.bank_file import replace_file
from harness_gym.rollouts import Policy
from harness_gym.rollouts.run_store import RunStore
from harness_gym.skills.consolidation import Episode, consolidated
from harness_gym.storage.json_files import read_rows

LATEST = "bank.json"
_NAME = re.compile(r"(update|batch)-([0-9]{6,})\.json")


class Batch(BaseModel):
    version: Literal[1] = 1
    episodes: list[Episode]


class BankFolder:
    """`update-N.json` is the bank after update N, and `bank.json` a copy of the current one.

    `batch-N.json` holds that update's evidence from before the model is asked until the bank is
    saved. One process at a time has the folder.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._store = RunStore(self.path / LATEST)
        for draft in self.path.glob(".bank-*.partial"):
            draft.unlink()

    def numbers(self, kind: str = "update") -> list[int]:
        names = (_NAME.fullmatch(file.name) for file in self.path.iterdir())
        return sorted(int(name[2]) for name in names if name and name[1] == kind)

    def read(self, update: int) -> SkillBank:
        return read_bank(self._file("update", update))

    def save(self, update: int, bank: SkillBank) -> None:
        save_bank(bank, self._file("update", update))
        self.make_current(bank)

    def make_current(self, bank: SkillBank) -> None:
        save_bank(bank, self.path / LATEST)

    def advance(
        self, bank: SkillBank, update: int, episodes: list[Episode], model: Policy | None
    ) -> SkillBank:
        batch = self._file("batch", update)
        replace_file(batch, json.dumps(Batch(episodes=episodes).model_dump()))
        bank = consolidated(bank, episodes, model)
        self.save(update, bank)
        batch.unlink()
        return bank

    def finish_interrupted(self, model: Policy | None) -> None:
        for update in self.numbers("batch"):
            earlier = [number for number in self.numbers() if number <= update]
            if earlier and earlier[-1] < update:
                batch = read_rows(self._file("batch", update), Batch)[0]
                self.advance(self.read(earlier[-1]), update, batch.episodes, model)
            self._file("batch", update).unlink(missing_ok=True)

    def set_aside_after(self, update: int) -> Path | None:
        """Moves later files to a new subfolder, and returns it. Nothing is deleted."""
        later = [
            self._file(kind, number)
            for kind in ("batch", "update")
            for number in reversed(self.numbers(kind))
            if number > update
        ]
        if not later:
            return None
        names = (self.path / f"set-aside-{number}" for number in count(1))
        (aside := next(name for name in names if not name.exists())).mkdir()
        for file in later:
            file.rename(aside / file.name)
        return aside

    def close(self) -> None:
        self._store.close()

    def _file(self, kind: str, update: int) -> Path:
        return self.path / f"{kind}-{update:06}.json"
