"""Takes the code out of a final message, and has it judged in a sandbox of its own."""

import json
import re
import secrets
import textwrap
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.humaneval.examples import parsed
from harness_gym.envs.humaneval.tasks import CodingProblem
from harness_gym.envs.sandbox import WORKSPACE, Sandboxes
from harness_gym.envs.sandbox.grading_turns import grading_turn
from harness_gym.envs.sandbox.placing import TaskFile
from harness_gym.envs.small.answers import fenced_blocks, without_thoughts
from harness_space.text import encodable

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
        with grading_turn():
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
