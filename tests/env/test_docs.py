"""The examples on the core's pages run as they stand."""

import subprocess
import sys

import pytest

from support.pages import examples


@pytest.mark.parametrize("page", ["docs/environment.md", "docs/families.md"])
def test_python_examples(page, tmp_path):
    (example,) = examples(page)
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)
