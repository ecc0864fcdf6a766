"""One episode of one problem."""

from collections.abc import Sequence
from typing import Self

from harness_gym.envs.core.family import Ending, Score
from harness_gym.envs.criteria import Check, Criterion
from harness_gym.envs.humaneval.examples import examples
from harness_gym.envs.humaneval.judging import judge
from harness_gym.envs.humaneval.tasks import CodingProblem
from harness_gym.envs.sandbox import Sandbox, Sandboxes
from harness_gym.envs.small.words import claims_undone
from harness_gym.envs.small.world import SmallWorld, outcome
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
