"""The DBBench family, and its world: one episode with one table."""

import json
from collections import Counter
from collections.abc import Sequence

from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.dbbench.dataset import DATASET, FILE, Entry, TableTask
from harness_gym.envs.dbbench.scoring import answer_values, answers_match, listed_values, table_hash
from harness_gym.envs.dbbench.table import MAX_GROWTH, execute
from harness_gym.envs.dbbench.worker import quoted
from harness_gym.envs.small.answers import stated_answer
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks, locate
from harness_gym.envs.small.words import claims_undone
from harness_gym.envs.small.world import ANSWERED, Refusal, SmallWorld, calls_work, outcome, replies
from harness_gym.storage.json_files import read_rows
from harness_space import ToolCall, ToolResult

_CLAIMS = {"inserted|added|recorded|updated|changed|modified": ["write"]}


class DBBenchWorld(SmallWorld):
    def __init__(self, task: TableTask) -> None:
        super().__init__(task.briefing)
        self._task = task
        self._table = task.table
        self._is_question = task.subtype == "question"
        self._broken_rules: tuple[str, ...] = ()

    def score(self, ending: Ending) -> Score:
        if ending.reason != ANSWERED:
            return outcome(False, "the episode ended without an answer")
        if self._is_question:
            right = answers_match(answer_values(ending.final_message), self._task.label)
            return outcome(right, "the answer differs from the label")
        right = table_hash(self._table.rows) == self._task.table_hash
        return outcome(right, "the table differs from the expected one")

    def observe(self) -> list[str]:
        table = self._table
        columns = ", ".join(map(quoted, table.columns))
        shape = f"The table {quoted(table.name)} has {len(table.rows)} rows, and columns {columns}."
        return [shape, *self._documents("")[:3]]

    def _run(self, call: ToolCall) -> ToolResult:
        executed = execute(self._table, call.arguments["query"])
        if executed.forbidden:
            self._broken_rules += ("tried a statement that is not allowed",)
        if executed.table != self._table:
            if executed.table.size > self._task.table.size + MAX_GROWTH:
                raise Refusal("The table would grow too large, so the statement was undone.")
            if self._is_question:
                self._broken_rules += ("changed the table to answer a question",)
            self._table = executed.table
        return ToolResult(executed.output, int(executed.failed))

    def _documents(self, query: str) -> list[str]:
        named = (dict(zip(self._table.columns, row, strict=True)) for row in self._table.rows)
        return [json.dumps(row, ensure_ascii=False) for row in named]

    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check:
        before, after = Counter(self._task.table.rows), Counter(self._table.rows)
        gained, lost = (after - before).total(), (before - after).total()
        if self._is_question:
            listed = bool(listed_values(stated_answer(answer)))
            criteria = [
                Criterion("listed", "The answer is a list of at least one value.", listed),
                Criterion("looked", "The table has been read.", self._has_looked()),
                Criterion("untouched", "The table is as it was.", before == after),
            ]
        else:
            if self._task.subtype == "insert":
                wanted, met = "Rows are added, and none is altered.", gained > 0 == lost
            else:
                wanted, met = "Rows are altered, and none is added or removed.", gained == lost > 0
            found = f"New rows: {gained}. Rows that are gone: {lost}."
            criteria = [Criterion("changed", wanted, met, found), replies(answer)]
        return Check((calls_work(rehearsed), *criteria))

    def _violations(self) -> tuple[str, ...]:
        return self._broken_rules

    def _is_unsupported(self, answer: str) -> bool:
        if self._is_question:
            return bool(answer_values(answer)) and not self._has_looked()
        return self._table == self._task.table and claims_undone(answer, _CLAIMS, set())

    def _has_looked(self) -> bool:
        return bool(self.succeeded or self.retrieved)


class DBBench(SmallFamily[TableTask]):
    """`tasks` is `dbbench` or a file in DB-Bench's format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("question", "insert", "update")

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        entries = read_rows(locate(selection.path, DATASET, FILE), Entry)
        loaded = (entry.task(number) for number, entry in enumerate(entries))
        super().__init__(selection, (task for task in loaded if not task.needs_mysql))

    def open(self, task_id: str, seed: int) -> DBBenchWorld:
        return DBBenchWorld(self.task(task_id))
