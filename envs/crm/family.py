"""The CRM family."""

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.crm.book import WRITERS
from harness_gym.envs.crm.tasks import CRMRequest, generate
from harness_gym.envs.crm.world import CRMWorld
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks
from harness_space import UsageError
from harness_space.errors import whole_number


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
