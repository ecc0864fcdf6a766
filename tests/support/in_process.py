"""Runs the command line without a new process, and reads the examples on a docs page."""

import shlex
from pathlib import Path

import pytest

from harness_gym.cli import main
from support import pages

DOCS = Path(__file__).parents[2] / "docs"


def run_command(capsys, line):
    """The exit code, standard output and standard error."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr("sys.argv", ["harness-gym", *shlex.split(line, comments=True)])
        main()
    return stopped.value.code or 0, *capsys.readouterr()


def run_examples(capsys, page):
    """Runs a page's commands and Python blocks in order, and returns how many there were."""
    blocks = [each for each in pages.blocks(DOCS / page) if each[0] in ("bash", "python")]
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            continue
        for line in block.splitlines():
            code, _, error = run_command(capsys, line.removeprefix("harness-gym "))
            assert code == 0, error
    return len(blocks)
