"""Reads a space from YAML."""

from functools import cache
from pathlib import Path
from typing import Any

from harness_space.errors import UsageError, suggestion
from harness_space.space import Component, Realization, Space

_BUNDLED = Path(__file__).parent / "spaces"


def load_space(space: str | Space = "paper") -> Space:
    """The bundled space of that name."""
    return space if isinstance(space, Space) else _bundled(space)


@cache
def _bundled(name: str) -> Space:
    import yaml

    files = {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}
    if name not in files:
        raise UsageError(f"there is no harness space {name!r}. {suggestion(name, files)}")
    document = yaml.safe_load(files[name].read_text(encoding="utf-8"))
    components = tuple(_component(key, body) for key, body in document["components"].items())
    return Space(name, components, document["defaults"], document.get("sets", {}))


def _component(key: str, body: dict[str, Any]) -> Component:
    title = body.pop("title")
    realizations = (
        Realization(label, settings.pop("title"), settings) for label, settings in body.items()
    )
    return Component(key, title, tuple(realizations))
