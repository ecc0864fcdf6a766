"""Each job in the manual's "One of each" has one module."""

import re

import pytest
import typer

from harness_gym.cli import app as cli
from support.tasks import PROJECT

SOURCES = {
    str(path.relative_to(PROJECT)).removeprefix("harness_gym/"): path.read_text()
    for package in ("harness_gym", "harness_space", "envs")
    for path in (PROJECT / package).rglob("*.py")
}
MARKS = {
    "rollouts/loop.py": r"= policy\(observation\)",
    "rollouts/run_store.py": r"to resume it|RecordFile\(",
    "rollouts/giving_up.py": r"unscored episodes in a row;",
    "pool.py": r"idle\.pop\(|free\.pop\(",
    "storage/formats.py": r"upgrade harness-gym|^VERSION =",
    "storage/locks.py": r"FileLock|LOCK_NB",
    "storage/json_input.py": r"TypeAdapter",
    "harness_space/parsing/json_replies.py": r"""r'\\\{\\s\*\"""",
    "harness_space/tools/arguments.py": r"jsonschema",
}


@pytest.mark.parametrize("module", MARKS)
def test_no_other_module_does_its_job(module):
    assert f"`{module}`" in (PROJECT / "docs/architecture.md").read_text()
    assert [name for name, text in SOURCES.items() if re.search(MARKS[module], text, re.M)] == [
        module
    ]


def test_the_help_lists_every_command_under_one_purpose():
    listed = [name for names in cli._PURPOSES.values() for name in names]
    assert sorted(listed) == sorted(typer.main.get_command(cli.app).commands)
