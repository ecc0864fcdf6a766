"""The HumanEval family, and its world: one episode of one problem."""

from collections.abc import Sequence
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from harness_gym.envs.core.family import Ending, Runtime, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.humaneval.dataset import ARCHIVE_SHA256, DATASET, FILE, CodingProblem
from harness_gym.envs.humaneval.verdicts import examples, judge
from harness_gym.envs.sandbox import Sandbox, Sandboxes
from harness_gym.envs.small.family import Selection, SmallFamily, Tasks, locate
from harness_gym.envs.small.words import claims_undone
from harness_gym.envs.small.world import SmallWorld, outcome
from harness_gym.storage.downloads import data_home
from harness_gym.storage.json_files import read_rows
from harness_space import ToolCall, ToolResult

_CLAIMS = {"i(?: have|'ve)? (?:tested|ran|executed)|tests passed": ["run"]}


class HumanEvalWorld(SmallWorld):
    """The policy's sandbox is opened on first use, and never holds the tests."""

    def __init__(self, problem: CodingProblem, sandboxes: Sandboxes) -> None:
        super().__init__(problem.briefing)
        self._problem = problem
        self._sandboxes = sandboxes
        self._scratch: Sandbox | None = None

    def score(self, ending: Ending) -> Score:
        problem = self._problem
        test = f"{problem.test}\ncheck({problem.entry_point})\n"
        verdict = judge(self._sandboxes, problem, ending.final_message, [test])
        return outcome(verdict.passed, verdict.problems[0])

    def observe(self) -> list[str]:
        return [self._problem.prompt.strip()]

    def close(self) -> None:
        scratch, self._scratch = self._scratch, None
        if scratch is not None:
            scratch.close()

    def _run(self, call: ToolCall) -> ToolResult:
        self._scratch = self._scratch or self._sandboxes.open()
        return self._scratch.shell.run_python(call.arguments["code"])

    def _check(self, answer: str, rehearsed: Sequence[tuple[ToolCall, ToolResult]]) -> Check:
        tests = examples(self._problem.prompt, self._problem.entry_point)
        verdict = judge(self._sandboxes, self._problem, answer, list(tests.values()))
        loads = Criterion(
            "loads", "The code loads.", not verdict.load_problem, verdict.load_problem
        )
        results = [
            Criterion(f"example_{n}", f"{call} gives what the docstring says.", not fault, fault)
            for n, (call, fault) in enumerate(zip(tests, verdict.problems, strict=True), 1)
        ]
        # With no examples, loading is the one test, so that there is always a pass rate.
        passed = [criterion.met for criterion in results or [loads]]
        return Check((loads, *results), passed.count(True), passed.count(False))

    def _is_unsupported(self, answer: str) -> bool:
        return not self.log and claims_undone(answer, _CLAIMS, set())

    def _fork(self) -> Self:
        twin = super()._fork()
        twin._scratch = None
        return twin


class HumanEval(SmallFamily[CodingProblem]):
    """`tasks` is `humaneval` or a file in its format, with `:train` or `:test` for a split."""

    domain = DATASET.name
    subtypes = ("function",)
    is_code = True

    def __init__(self, tasks: Tasks = None, runtime: Runtime | None = None) -> None:
        selection = Selection.of(tasks, self.domain)
        packaged = _packaged_copies()
        path = selection.path
        if path is None and not DATASET.folder.is_dir():
            intact = (p for p in packaged if sha256(p.read_bytes()).hexdigest() == ARCHIVE_SHA256)
            path = next(intact, None)
        path = locate(path, DATASET, FILE)
        super().__init__(selection, read_rows(path, CodingProblem))
        private = [path, data_home(), *(copy.parent for copy in packaged)]
        self._sandboxes = Sandboxes(runtime or Runtime(), private=private)

    def open(self, task_id: str, seed: int) -> HumanEvalWorld:
        return HumanEvalWorld(self.task(task_id), self._sandboxes)

    def close(self) -> None:
        self._sandboxes.close()


def _packaged_copies() -> list[Path]:
    """The data inside an installed `human-eval` package, found without importing it."""
    spec = find_spec("human_eval")
    folders = (spec and spec.submodule_search_locations) or []
    return [path for f in folders if (path := Path(f, "data", f"{FILE}.gz")).is_file()]
