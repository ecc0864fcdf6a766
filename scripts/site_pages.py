"""MkDocs hooks that add the pages which are not in docs/.

Those are the files at the top of the repository, each command's help, and a page of docstrings for
each module in docs/public-surface.md. Links in the Markdown are written for the repository, and
are moved here to suit the site, on which docs/ is the top.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from harness_gym.cli.app import app

PROJECT = Path(__file__).parents[1]
OUTSIDE = (
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "CITATION.cff",
    "LICENSE",
    "benchmarks/*.py",
    "examples/*.*",
    "harness_space/spaces/*.yaml",
    "scripts/*.py",
)
SURFACE_ROW = re.compile(r"^\| `([a-z_.]+)` \| (`.*) \|$", re.M)
PUBLIC_NAMES = {
    module: re.findall(r"`(\w+)`", names)
    for module, names in SURFACE_ROW.findall((PROJECT / "docs/public-surface.md").read_text())
}


def on_config(config: MkDocsConfig) -> None:
    reference = next(each["Reference"] for each in config.nav or () if "Reference" in each)
    reference[-1]["Python"] = [f"reference/{module}.md" for module in PUBLIC_NAMES]


def on_files(files: Files, config: MkDocsConfig) -> None:
    def add(address: str, **source: Any) -> None:
        files.append(File.generated(config, address, **source))

    add("index.md", abs_src_path=str(PROJECT / "README.md"))
    for pattern in OUTSIDE:
        for path in PROJECT.glob(pattern):
            add(path.relative_to(PROJECT).as_posix(), abs_src_path=str(path))
    add("commands.md", content="\n\n".join(["# Commands", *_helps(typer.main.get_command(app))]))
    for module, names in PUBLIC_NAMES.items():
        entries = (f"::: {module}.{name}" for name in names)
        add(f"reference/{module}.md", content="\n\n".join([f"# {module}", *entries]))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    address = page.file.src_uri
    # A repository's viewer needs a bar escaped in a table's code, and MkDocs shows the backslash.
    markdown = markdown.replace(r" \| ", " | ")
    if address == "public-surface.md":
        markdown = SURFACE_ROW.sub(r"| [`\1`](reference/\1.md) | \2 |", markdown)
    if page.file.generated_by:
        return re.sub(r'(\]\(|src=")((?:\.\./)*)docs/', r"\1\2", markdown)
    to_top = "../" * address.count("/")
    markdown = markdown.replace(f"]({to_top}../README.md", f"]({to_top}index.md")
    return markdown.replace(f"]({to_top}../", f"]({to_top}")


def _helps(command: Any, name: str = "harness-gym", parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        yield from _helps(inner, word, context)
