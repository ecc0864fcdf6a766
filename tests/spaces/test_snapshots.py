"""Holds the wording of every realization, since any change to it can change scores.

After a change that is meant, run with UPDATE_SNAPSHOTS=1, and give the env ids a new version.
"""

import os
from pathlib import Path

import pytest

from harness_gym.envs.clawgym.tools import TOOLS
from harness_gym.envs.core.transcript import format_prompts
from harness_space import load_space
from harness_space.config.dry_run import dry_run, solo_harnesses

FOLDER = Path(__file__).parent / "snapshots"
CASES = [
    pytest.param(harness, FOLDER / space / f"{label}.txt", id=f"{space}-{label}")
    for space in ("paper", "realistic")
    for label, harness in solo_harnesses(load_space(space)).items()
]


@pytest.mark.parametrize(("harness", "file"), CASES)
def test_the_prompts_are_as_recorded(harness, file):
    rendered = format_prompts(dry_run(harness, TOOLS)) + "\n"
    # The long output's filler would be most of each file.
    rendered = rendered.replace(" ." * 88, " <filler>")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(rendered, encoding="utf-8")
    assert rendered == file.read_text(encoding="utf-8")


def test_no_two_realizations_look_alike():
    assert len({case.values[1].read_text(encoding="utf-8") for case in CASES}) == 11 + 12
