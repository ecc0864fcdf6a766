import os
import sys

import pytest

from support.pages import examples
from support.tasks import PROJECT


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A folder with the toy program, which is put on PATH, and the manual's adapter for it."""
    folder = tmp_path_factory.mktemp("toy")
    source = (PROJECT / "tests/support/toy_agent.py").read_text()
    (folder / "my-agent").write_text(f"#!{sys.executable}\n{source}")
    (folder / "my-agent").chmod(0o755)
    (folder / "my-agent.yaml").write_text(examples("docs/own-agent.md", "yaml")[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
        yield folder
