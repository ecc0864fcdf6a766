"""Has a final message's code judged in a sandbox, on hidden tests or a docstring's examples."""

import ast
import json
import re
import secrets
import textwrap
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.humaneval.dataset import CodingProblem
from harness_gym.envs.sandbox import WORKSPACE, Sandboxes
from harness_gym.envs.sandbox.checker_slots import checker_slot
from harness_gym.envs.sandbox.copy_files import TaskFile
from harness_gym.envs.small.answers import fenced_blocks, without_thoughts
from harness_space.text import encodable

_ARROW = r"[ \t]*#?[ \t]*(?:==?>|->|\u279e|==?|(?:should )?returns?|\n)[ \t]*"
_TEST = """\
import math
got, wanted = {call}, {wanted}
close = type(got) is type(wanted) is float and math.isclose(got, wanted, abs_tol=1e-6)
assert close or got == wanted, f"gave {{got!r}}, not {{wanted!r}}"
"""


def examples(prompt: str, entry_point: str) -> dict[str, str]:
    """A test for each call that is written with literal arguments and a literal result."""
    tests = {}
    for found in re.finditer(rf"\b({entry_point} ?\(.*\)){_ARROW}(.+)", prompt):
        # A result may hold brackets too, so the shortest call that parses is the one meant.
        for end in re.finditer(rf"\)(?={_ARROW}(.+))", found[0]):
            call, wanted = _expression(found[0][: end.end()]), _expression(end[1].rstrip(" ."))
            if isinstance(call, ast.Call) and wanted is not None:
                values = [wanted, *call.args, *(keyword.value for keyword in call.keywords)]
                if isinstance(call.func, ast.Name) and all(map(_is_literal, values)):
                    shown = ast.unparse(call)
                    tests[shown] = _TEST.format(call=shown, wanted=ast.unparse(wanted))
                break
    return tests


def parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _expression(text: str) -> ast.expr | None:
    match parsed(text.strip()):
        case ast.Module(body=[ast.Expr(value=value)]):
            return value
    return None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


CPU_SECONDS = 3
_WALL_SECONDS = 30
_READY = "The solution runs from here on."
_JUDGE = Path(__file__).with_name("judge.py").read_bytes()


@dataclass(frozen=True)
class Verdict:
    """`problems` has an entry for each test, which is empty if it passed."""

    passed: bool
    load_problem: str
    problems: tuple[str, ...]


def sources_of(problem: CodingProblem, message: str) -> list[str]:
    """The code to run, in order: a whole function follows the prompt, and a body completes it."""
    text = without_thoughts(message)
    blocks = fenced_blocks(text) or [text]
    definition = re.compile(rf"^def {problem.entry_point}\b", re.MULTILINE)
    for block in map(textwrap.dedent, reversed(blocks)):
        if definition.search(block):
            return [problem.prompt, block]
    body = blocks[0]
    if not body.lstrip("\n").startswith((" ", "\t")):
        indented = textwrap.indent(body, "    ")
        # A message arrives stripped, so only the first line may have lost its indent.
        body = indented if parsed(f"def f():\n{indented}") else f"    {body}"
    return [f"{problem.prompt}\n{body}\n"] if body.strip() else []


def judge(
    sandboxes: Sandboxes, problem: CodingProblem, message: str, tests: Sequence[str]
) -> Verdict:
    def failed(reason: str) -> Verdict:
        return Verdict(False, reason, (reason,) * len(tests))

    if not (sources := sources_of(problem, message)):
        return failed("the final message holds no code")
    # Only the judge learns the proof, and prints it only when every test has passed.
    # Likewise the excuse, so that a solution cannot leave itself unscored.
    proof, excuse = secrets.token_hex(16), secrets.token_hex(16)
    job = {
        "prompt": problem.prompt,
        "entry_point": problem.entry_point,
        "sources": sources,
        "tests": list(tests),
        "seconds": CPU_SECONDS,
        "proof": proof,
        "excuse": excuse,
        "ready": _READY,
    }
    with closing(sandboxes.open()) as sandbox:
        sandbox.add_inputs(
            [TaskFile("judge.py", _JUDGE), TaskFile("job", json.dumps(job).encode())]
        )
        script = f"exec python3 -I {WORKSPACE}/judge.py {WORKSPACE}/job"
        with checker_slot():
            run = sandbox.run(script, min(_WALL_SECONDS, sandbox.limits.checker_seconds))
    if proof in run.stdout:
        return Verdict(True, "", ("",) * len(tests))
    if _READY not in run.stdout:
        cause = run.stopped or run.stderr.strip().rpartition("\n")[2]
        raise Outage(f"the judge of {problem.id} did not start: {cause}")
    if excuse in run.stdout:
        cause = run.stdout.partition(excuse)[2].strip()
        raise Outage(f"the tests of {problem.id} cannot run: {cause}")
    try:
        report = json.loads(run.stdout.partition(_READY)[2])
        if report["load"]:
            return failed(encodable(str(report["load"])))
        problems = tuple(encodable(str(each)) for each in report["tests"])
        if len(problems) == len(tests) and any(problems):
            return Verdict(False, "", problems)
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    return failed(run.stopped or "the solution broke off the tests")
