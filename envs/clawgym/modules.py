"""Asks the Python that tasks see which modules it has."""

import shlex
from collections.abc import Iterable
from contextlib import closing

from harness_gym.envs.sandbox import Sandboxes, SandboxError

_PRINT_MISSING = (
    "import importlib.util, sys; "
    "print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))"
)


def missing_modules(sandboxes: Sandboxes, names: Iterable[str]) -> list[str]:
    """`names` are top-level. None of them is imported."""
    if not (wanted := sorted(set(names))):
        return []
    with closing(sandboxes.open()) as sandbox:
        answer = sandbox.run(shlex.join(["python3", "-c", _PRINT_MISSING, *wanted]), seconds=120)
    if answer.exit_code:
        raise SandboxError(f"Python does not run in the sandbox: {answer.stopped or answer.stderr}")
    return answer.stdout.split()
