"""The TauRetail family."""

from harness_gym.envs.core.family import Runtime
from harness_gym.envs.small.family import SPLITS, Selection, SmallFamily, Tasks
from harness_gym.envs.tau_retail.dataset import DATASET
from harness_gym.envs.tau_retail.files import read_domain
from harness_gym.envs.tau_retail.tasks import Scenario, scenario
from harness_gym.envs.tau_retail.world import RetailWorld

_UPSTREAM_TEST_IDS = (
    "5 9 12 17 18 26 27 32 33 36 38 39 40 42 45 49 51 53 55 56 60 61 62 64 65 68 70 71 74 77 79 86 "
    "90 94 97 100 101 102 108 111"
)


class TauRetail(SmallFamily[Scenario]):
    """`tasks` is `tau-retail`, a folder or an archive, with `:train` or `:test` for a split.

    Tasks that are won by doing nothing are left out; `:idle` gives those alone, and `:all` both.
    """

    domain = DATASET.name
    subtypes = ("retail",)

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain, (*SPLITS, "idle", "all"))
        self._database, entries, policy = read_domain(selection.path)
        scenarios = (scenario(entry, self._database, policy) for entry in entries)
        super().__init__(selection, scenarios, set(_UPSTREAM_TEST_IDS.split()))
        self.source += " (adapted)"
        if selection.part != "all":
            idle = selection.part == "idle"
            self.task_ids = [i for i in self.task_ids if bool(self.task(i).expected) != idle]

    def open(self, task_id: str, seed: int) -> RetailWorld:
        return RetailWorld(self.task(task_id), self._database)
