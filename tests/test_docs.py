"""The README and the list of public names hold. `make docs` checks the links."""

import inspect
import re
import subprocess
import sys
from importlib import import_module

import docstring_parser
import pytest
import yaml

from harness_gym import __version__
from support.model_server import ModelServer
from support.pages import examples
from support.surface import listed_names
from support.tasks import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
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
def test_examples_import_public_names(page):
    text = page.read_text()
    imports = re.findall(r"^from ((?:harness|orthogonal)_[\w.]+) import (.*)$", text, re.M)
    for module, names in imports:
        assert set(names.partition("  #")[0].split(", ")) <= set(SURFACE[module])


@pytest.mark.parametrize("module", [name for name in SURFACE if not name.endswith(".trl")])
def test_public_functions_document_their_arguments_and_results(module):
    public = (getattr(import_module(module), name) for name in SURFACE[module])
    for function in filter(inspect.isfunction, public):
        signature = inspect.signature(function)
        text = docstring_parser.parse(function.__doc__, docstring_parser.Style.GOOGLE)
        described = {each.arg_name.lstrip("*") for each in text.params}
        assert described == set(signature.parameters), function.__name__
        assert text.returns or signature.return_annotation is None, function.__name__


def test_the_changelog_and_the_citation_name_this_version():
    assert re.search(r"^## (.*)", (PROJECT / "CHANGELOG.md").read_text(), re.M)[1] == __version__
    assert yaml.safe_load((PROJECT / "CITATION.cff").read_text())["version"] == __version__
