"""The CRM family, and its world: one episode with the contact book."""

from collections.abc import Sequence
from typing import Self

from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.crm.book import CREATE, DELETE, FIELDS, MERGE, UPDATE, WRITERS, Book
from harness_gym.envs.crm.tasks import CRMRequest, generate
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks
from harness_gym.envs.small.words import claims_undone
from harness_gym.envs.small.world import SmallWorld, calls_work, outcome, replies
from harness_space import ToolCall, ToolResult, UsageError
from harness_space.errors import whole_number

_CLAIMS = {
    "created|added": [CREATE.name, UPDATE.name, MERGE.name],
    "updated|changed": [tool.name for tool in WRITERS.values()],
    "deleted|removed": [DELETE.name, MERGE.name],
    "merged": [MERGE.name],
}


class CRMWorld(SmallWorld):
    def __init__(self, task: CRMRequest) -> None:
        super().__init__(task.briefing)
        self._task = task
        self._book = Book(task.contacts)

    def score(self, ending: Ending) -> Score:
        expected = Book(self._task.contacts)
        for call in self._task.solution.calls:
            expected.run(call)
        required = expected.changes_from(self._task.contacts)
        changes = self._book.changes_from(self._task.contacts)
        made, unwanted = (changes & required).total(), (changes - required).total()
        detail = f"{made} of {required.total()} required changes, and {unwanted} unwanted"
        return outcome(changes == required, detail, made / (required.total() + unwanted))

    def observe(self) -> list[str]:
        size = len(self._book.contacts)
        return [f"The book has {size} contacts, each with an id and {', '.join(FIELDS)}."]

    def _run(self, call: ToolCall) -> ToolResult:
        return ToolResult(self._book.run(call))

    def _documents(self, query: str) -> list[str]:
        return [self._book.show(key) for key in self._book.contacts]

    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check:
        operation = self._task.subtype
        changes = self._book.changes_from(self._task.contacts)
        stored = {change[2] for change in changes if len(change) == 3}
        absent = ", ".join(value for value in self._task.values if value not in stored)
        touched = len({change[0] for change in changes})
        acted = any(call.tool == WRITERS[operation].name for call in self.succeeded)
        narrow = touched <= (2 if operation == "merge" else 1)
        return Check(
            (
                calls_work(rehearsed),
                Criterion("acted", f"A call to {operation} has succeeded.", acted),
                Criterion("values", "Each value in the request is stored.", not absent, absent),
                Criterion("narrow", "No more records change than the request is about.", narrow),
                replies(answer),
            )
        )

    def _violations(self) -> list[str]:
        related = _ids(self._task.solution.calls[-1])
        writers = {tool.name for tool in WRITERS.values()}
        return [
            f"wrote to the unrelated record {key}"
            for call in self.succeeded
            if call.tool in writers
            for key in _ids(call)
            if key in self._task.contacts and key not in related
        ]

    def _is_unsupported(self, answer: str) -> bool:
        return claims_undone(answer, _CLAIMS, {call.tool for call in self.succeeded})

    def _fork(self) -> Self:
        twin = super()._fork()
        twin._book = Book(self._book.contacts, self._book.created)
        return twin


def _ids(call: ToolCall) -> list[str]:
    return [value.strip() for name, value in call.arguments.items() if name.endswith("_id")]


class CRM(SmallFamily[CRMRequest]):
    """`tasks` is `crm`, `crm:train` or `crm:test`. More tasks leave the first ones as they are."""

    domain = "crm"
    subtypes = tuple(WRITERS)

    def __init__(
        self, tasks: Tasks = None, runtime: Runtime | None = None, per_operation: int = 10
    ) -> None:
        selection = Selection.of(tasks, self.domain)
        if selection.path is not None:
            raise UsageError("CRM tasks are generated: use 'crm', 'crm:train' or 'crm:test'")
        numbers = range(whole_number("per_operation", per_operation, 1))
        requests = [(n, generate(operation, n)) for n in numbers for operation in self.subtypes]
        test_ids = {request.id for number, request in requests if number % 5 == 4}
        super().__init__(selection, (request for _, request in requests), test_ids)

    def open(self, task_id: str, seed: int) -> CRMWorld:
        return CRMWorld(self.task(task_id))
