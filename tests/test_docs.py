"""The README and the list of public names hold."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from support.model_server import ModelServer
from support.pages import examples
from support.surface import listed_names
from support.tasks import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted((PROJECT / "docs").glob("*.md"))]
SURFACE = listed_names((PROJECT / "docs/public-surface.md").read_text())


def test_the_readmes_loop_plays_an_episode(monkeypatch):
    monkeypatch.delenv("CLAWGYM_DATA", raising=False)
    (example,) = examples("README.md")
    with ModelServer(lambda request: "Done.") as server:
        code = example.replace("http://127.0.0.1:8000/v1", server.url)
        code = code.replace("my-model", server.model)
        task, harness, reward = subprocess.check_output([sys.executable, "-c", code]).split()
    assert re.fullmatch(rb"\w+-\d+ S\dT\dO\dC\dW\d 0\.0", b" ".join([task, harness, reward]))


@pytest.mark.parametrize("module", [name for name in SURFACE if not name.endswith(".trl")])
def test_the_listed_names_are_what_a_module_exports(module):
    loaded = import_module(module)
    assert sorted(SURFACE[module]) == sorted(loaded.__all__)
    assert all(hasattr(loaded, name) for name in SURFACE[module])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_import_public_names_and_links_lead_somewhere(page):
    text = page.read_text()
    imports = re.findall(r"^from ((?:harness|orthogonal)_[\w.]+) import (.*)$", text, re.M)
    for module, names in imports:
        assert set(names.partition("  #")[0].split(", ")) <= set(SURFACE[module])
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
