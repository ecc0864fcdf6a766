"""Where the retail domain comes from, and how its three files are read from a folder or a tar."""

import lzma
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from harness_gym.envs.small.family import locate
from harness_gym.envs.small.world import Refusal, fitted
from harness_gym.envs.tau_retail.shop import Database
from harness_gym.envs.tau_retail.tools import TOOLS
from harness_gym.storage import json_files
from harness_gym.storage.downloads import Dataset
from harness_gym.storage.json_files import read_bytes
from harness_space import ToolCall, UsageError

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


class _Strict(BaseModel):
    """The tools use the file's own values, so these must need no conversion."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Priced(_Strict):
    item_id: str
    options: dict[str, Any]
    price: float


class _Variant(_Priced):
    available: bool


class _Product(_Strict):
    name: str
    variants: dict[str, _Variant]


class _Name(_Strict):
    first_name: str
    last_name: str


class _Address(_Strict):
    zip: str


class _Method(_Strict):
    source: str
    balance: float | None = None

    @model_validator(mode="after")
    def _has_balance(self) -> Self:
        if self.source == "gift_card" and self.balance is None:
            raise ValueError("a gift card needs a balance")
        return self


class _User(_Strict):
    user_id: str
    name: _Name
    address: _Address
    email: str
    payment_methods: dict[str, _Method]


class _Item(_Priced):
    product_id: str


class _Payment(_Strict):
    transaction_type: str
    amount: float
    payment_method_id: str


class _Order(_Strict):
    user_id: str
    status: str
    items: list[_Item]
    payment_history: list[_Payment]


class _Database(_Strict):
    products: dict[str, _Product]
    users: dict[str, _User]
    orders: dict[str, _Order]


class _Instructions(BaseModel):
    reason_for_call: str
    known_info: str | None = None
    unknown_info: str | None = None
    task_instructions: str | None = None


class _Scenario(BaseModel):
    instructions: _Instructions


class _Action(BaseModel):
    name: str
    arguments: dict[str, Any]

    @model_validator(mode="after")
    def _is_a_call(self) -> Self:
        """A misspelt action would be skipped like a refused one, and change the expected state."""
        try:
            fitted(ToolCall(self.name, self.arguments), TOOLS)
        except Refusal as refusal:
            raise ValueError(f"{self.name}: {refusal}") from None
        return self


class _Criteria(BaseModel):
    actions: list[_Action]


class Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    user_scenario: _Scenario
    evaluation_criteria: _Criteria
    initial_state: None = None


def read_domain(path: Path | None) -> tuple[Database, list[Entry], str]:
    """The database, the tasks and the shop's policy. `path` may also be one of the three files."""
    if path is not None and path.name in FILES:
        path = path.parent
    if path is None or path.is_dir():
        places = {name: locate(path, DATASET, name) for name in FILES}
        contents = {name: json_files.read_bytes(place) for name, place in places.items()}
    else:
        places, contents = {name: path / name for name in FILES}, _from_archive(path)
    texts = {name: json_files.decoded(contents[name], places[name]) for name in FILES}
    values = [value for _, value in json_files.json_values(texts[DATABASE], places[DATABASE])]
    if len(values) != 1:
        raise UsageError(f"{places[DATABASE]} must hold one JSON object")
    json_files.validated(values[0], _Database, places[DATABASE])
    return values[0], json_files.parse_rows(texts[TASKS], Entry, places[TASKS]), texts[POLICY]


def _from_archive(path: Path) -> dict[str, bytes]:
    contents, wanted = {}, f"a folder or a tar archive that holds one each of {', '.join(FILES)}"
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.offset_data + member.size > json_files.MAX_BYTES:
                    raise UsageError(f"{path} holds more than {json_files.MAX_BYTES:,} bytes")
                name = PurePosixPath(member.name).name
                if name in contents:
                    raise UsageError(f"{path} has more than one {name}; give {wanted}")
                if name in FILES and member.isfile() and (file := archive.extractfile(member)):
                    contents[name] = file.read()
    except (tarfile.TarError, OSError, EOFError, lzma.LZMAError, zlib.error):
        raise UsageError(f"{path} cannot be read as an archive; give {wanted}") from None
    if missing := [name for name in FILES if name not in contents]:
        raise UsageError(f"{path} has no {missing[0]}; give {wanted}")
    return contents
