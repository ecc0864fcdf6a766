"""The README runs, and the names that the manual imports exist. `make docs` checks the links."""

import inspect
import re
import subprocess
import sys
from importlib import import_module

import docstring_parser
import yaml

from harness_gym import __version__
from support.model_server import ModelServer
from support.pages import examples
from support.tasks import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
IMPORT = re.compile(r"^from ((?:harness|orthogonal)_[\w.]+) import ([\w, ]*\w)", re.M)
SHOWN = sorted(
    {
        (module, name)
        for page in PAGES
        for module, names in IMPORT.findall(page.read_text())
        for name in names.split(", ")
        if not module.endswith(".trl")
    }
)


def test_the_readmes_loop_plays_an_episode(monkeypatch):
    monkeypatch.delenv("CLAWGYM_DATA", raising=False)
    _, example = examples("README.md")
    with ModelServer(lambda request: "Done.") as server:
        code = example.replace("http://127.0.0.1:8000/v1", server.url)
        code = code.replace("my-model", server.model)
        task, harness, reward = subprocess.check_output([sys.executable, "-c", code]).split()
    assert re.fullmatch(rb"\w+-\d+ S\dT\dO\dC\dW\d 0\.0", b" ".join([task, harness, reward]))


def test_the_names_that_the_manual_imports_exist_and_are_documented():
    assert len(SHOWN) > 30
    for module, name in SHOWN:
        shown = getattr(import_module(module), name)
        if inspect.isfunction(shown):
            signature = inspect.signature(shown)
            text = docstring_parser.parse(shown.__doc__, docstring_parser.Style.GOOGLE)
            named = {n for n, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}
            assert named <= {each.arg_name.lstrip("*") for each in text.params}, name
            assert text.returns or signature.return_annotation is None, name


def test_the_changelog_and_the_citation_name_this_version():
    assert re.search(r"^## (.*)", (PROJECT / "CHANGELOG.md").read_text(), re.M)[1] == __version__
    assert yaml.safe_load((PROJECT / "CITATION.cff").read_text())["version"] == __version__
