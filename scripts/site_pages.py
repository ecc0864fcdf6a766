"""MkDocs hooks that add the pages which are not in docs/.

Those are the files at the top of the repository, and the reference: each command's help, the keys
of settings files, and the exports of each module that the manual names. Links in the Markdown are
written for the repository, and are moved here to suit the site, on which docs/ is the top.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from pydantic import BaseModel

from harness_gym.cli.app import app
from harness_gym.envs import Limits
from harness_gym.training.recipe import Recipe
from harness_space.config.settings import Settings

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
# The manual links to each source file, and on the site that link leads to the generated page.
SETTINGS = {
    "harness_space/config/settings.py": ("reference/space.md", "A space's settings", Settings),
    "harness_gym/training/recipe.py": ("reference/recipe.md", "A recipe's keys", Recipe),
    "envs/core/limits.py": ("reference/limits.md", "Limits", Limits),
}
MODULE = re.compile(r"(?:from |import |`)((?:harness|orthogonal)_[a-z_.]+)")
# Importing it needs torch, which the site is built without.
HEAVY_EXPORTS = {"harness_gym.training.trl": ["HarnessGRPOTrainer"]}


def on_config(config: MkDocsConfig) -> None:
    reference = next(each["Reference"] for each in config.nav or () if "Reference" in each)
    reference[-1]["Python"] = [f"reference/{module}.md" for module in _exports()]


def on_files(files: Files, config: MkDocsConfig) -> None:
    def add(address: str, **source: Any) -> None:
        files.append(File.generated(config, address, **source))

    add("index.md", abs_src_path=str(PROJECT / "README.md"))
    for pattern in OUTSIDE:
        for path in PROJECT.glob(pattern):
            add(path.relative_to(PROJECT).as_posix(), abs_src_path=str(path))
    add("commands.md", content="\n\n".join(["# Commands", *_helps(typer.main.get_command(app))]))
    for address, title, model in SETTINGS.values():
        add(address, content="\n\n".join([f"# {title}", *_keys(model)]))
    for module, names in _exports().items():
        entries = (_entry(module, name) for name in names)
        add(f"reference/{module}.md", content="\n\n".join([f"# {module}", *entries]))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    # A repository's viewer needs a bar escaped in a table's code, and MkDocs shows the backslash.
    markdown = markdown.replace(r" \| ", " | ")
    for source, (address, *_rest) in SETTINGS.items():
        markdown = markdown.replace(f"{source})", f"{address})")
    if page.file.generated_by:
        return re.sub(r'(\]\(|src=")((?:\.\./)*)docs/', r"\1\2", markdown)
    to_top = "../" * page.file.src_uri.count("/")
    markdown = markdown.replace(f"]({to_top}../README.md", f"]({to_top}index.md")
    return markdown.replace(f"]({to_top}../", f"]({to_top}")


def _exports() -> dict[str, list[str]]:
    """The `__all__` of each module that the manual or an example names."""
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md"), *PROJECT.glob("examples/*.py")]
    named = {
        module
        for page in pages
        if page.name != "architecture.md"
        for name in MODULE.findall(page.read_text(encoding="utf-8"))
        for module in (name.rstrip("."), name.rsplit(".", 1)[0])
    }
    found = {
        name: HEAVY_EXPORTS.get(name) or getattr(import_module(name), "__all__", [])
        for name in sorted(named)
        if (path := PROJECT / name.replace(".", "/")).is_dir() or path.with_suffix(".py").exists()
    }
    return {name: exports for name, exports in found.items() if exports}


def _entry(module: str, name: str) -> str:
    """A model's fields are its arguments, so it lists those that it inherits too."""
    exported = None if module in HEAVY_EXPORTS else getattr(import_module(module), name)
    options = "\n    options: {inherited_members: true}" if _is_model(exported) else ""
    return f"::: {module}.{name}{options}"


def _keys(model: Any, path: str = "") -> Iterator[str]:
    """The model's fields, and then those of each model inside it, under their dotted paths."""
    fields = getattr(model, "model_fields", None) or model.__dataclass_fields__
    if path:
        yield f"## `{path.rstrip('.')}`"
    yield (
        f"::: {model.__module__}.{model.__name__}\n"
        f"    options: {{members: {list(fields)}, inherited_members: true, heading_level: 3,\n"
        "      show_if_no_docstring: true, show_root_heading: false, show_root_toc_entry: false,\n"
        "      merge_init_into_class: false}"
    )
    for name, field in fields.items():
        for inner in _models_in(getattr(field, "annotation", None)):
            yield from _keys(inner, f"{path}{name}.")


def _models_in(annotation: object) -> Iterator[object]:
    if _is_model(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _is_model(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseModel)


def _helps(command: Any, name: str = "harness-gym", parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        yield from _helps(inner, word, context)
