"""The examples on the core's pages run as they stand."""

import subprocess
import sys

import pytest

from support.pages import examples


@pytest.mark.parametrize("page", ["docs/environment.md", "docs/families.md"])
def test_python_examples(page, tmp_path):
    assert examples(page)
    program = "\n".join(examples(page))
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
