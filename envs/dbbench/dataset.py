"""Where DB-Bench comes from, and a task as it is stored and as the policy is given it."""

import json
import re
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harness_gym.envs.criteria import Draft
from harness_gym.envs.dbbench.table import Table
from harness_gym.envs.dbbench.worker import quoted
from harness_gym.envs.small.family import stored_as
from harness_gym.envs.small.world import text_argument
from harness_gym.storage.downloads import Dataset
from harness_space import Briefing, ToolCall, ToolSpec

FILE = "standard.jsonl"
_COMMIT = "578c5e9f706fc2dd96188ca6c8cf9095ca0c6528"

DATASET = Dataset(
    name="dbbench",
    credit="DB-Bench, from AgentBench (Liu et al., 2024; Apache-2.0)",
    urls=[f"https://raw.githubusercontent.com/THUDM/AgentBench/{_COMMIT}/data/dbbench/{FILE}"],
    unpack=stored_as(FILE),
    digest="4dd152156467c94f22b9335a8540fe8b59dacba9d6407ce2be7454d81944a60b",
)


SQL = ToolSpec(
    "execute_sql",
    "Run one SQLite statement, and show the column names and rows that it gives.",
    {"query": text_argument("The statement.")},
)
_RULES = (
    "The database is SQLite and has one table. Put names in double quotes or backticks.",
    "Every column is TEXT, and = heeds case and accents. CAST a value to compare it as a number.",
    "If you are asked a question, leave the table as it is and end with a line such as "
    '`Answer: ["first value", "second value"]`: a JSON list of the values alone.',
    "If you are asked for a change, make it and no other, then say what you did.",
)
_HASH = re.compile(r"[0-9a-f]{32}")
_NEEDS_MYSQL = frozenset(
    {
        "2e08df49e665b7a7958a888fdb659d93",
        "c32f463c1dbe9d58323d04ca601f7301",
        "80a95235674eabcad84ee692903a2a33",
        "b2b33cba2d11b8d9320695fa1d9828a6",
        "47877914a710b63a6b749eb05f1f07cc",
    }
)
"""The hashes of the five tasks whose reference statement gives another table in SQLite."""


@dataclass(frozen=True)
class TableTask:
    """A question has a `label`; a write has the `table_hash` of its result."""

    id: str
    subtype: str
    briefing: Briefing
    table: Table
    label: tuple[str, ...]
    table_hash: str
    solution: Draft

    @property
    def needs_mysql(self) -> bool:
        return self.table_hash in _NEEDS_MYSQL


class _Column(BaseModel):
    name: str = Field(pattern=r"^[^\x00]*$")


class _Contents(BaseModel):
    columns: list[_Column] = Field(min_length=1, max_length=999)
    rows: list[list[str | int | float | bool | None]]

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        names = [column.name.encode().lower() for column in self.columns]
        if len(set(names)) < len(names):
            raise ValueError("two columns have the same name")
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(names):
                raise ValueError(f"row {number} has {len(row)} cells for {len(names)} columns")
        return self


class _Table(BaseModel):
    table_name: str = Field(pattern=r"^[^\x00]+$")
    table_info: _Contents


class Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    description: str
    add_description: str
    table: _Table
    type: list[str] = Field(min_length=1)
    label: list[str] = Field(min_length=1)
    answer_md5: str | None = None

    @property
    def subtype(self) -> str:
        kind = self.type[0].strip().lower()
        return kind if kind in ("insert", "update", "delete") else "question"

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if self.subtype == "delete":
            raise ValueError("type: DELETE tasks are not supported")
        if self.subtype != "question" and not _HASH.search(self.answer_md5 or ""):
            raise ValueError("answer_md5: a write needs the 32 hex digits of its table's hash")
        return self

    def task(self, number: int) -> TableTask:
        name, contents = self.table.table_name, self.table.table_info
        rows = tuple(tuple(map(str, row)) for row in contents.rows)
        table = Table(name, tuple(column.name for column in contents.columns), rows)
        if self.subtype == "question":
            label, wanted = tuple(self.label), ""
            query = f"SELECT * FROM {quoted(name)}"
            answer = f"Answer: {json.dumps(label, ensure_ascii=False)}"
        else:
            label, wanted = (), _HASH.findall(self.answer_md5 or "")[0]
            query, answer = self.label[0], "I changed the table as asked."
        briefing = Briefing(f"{self.description}\n{self.add_description}", (SQL,), _RULES)
        solution = Draft(answer, (ToolCall(SQL.name, {"query": query}),))
        task_id = f"{self.subtype}-{number:03d}"
        return TableTask(task_id, self.subtype, briefing, table, label, wanted, solution)
