"""Rewords what a tool's schema says of it, without changing what is true."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from harness_space.calls import ToolSpec
from harness_space.hashing import stable_hash
from harness_space.templates import render
from harness_space.tools.mentions import Mentions
from harness_space.tools.naming import is_described

if TYPE_CHECKING:
    from harness_space.config.settings import ToolSettings

_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@lru_cache(maxsize=4096)
def with_descriptions(spec: ToolSpec) -> ToolSpec:
    """Whatever only its name describes gets that name, in words, for a description."""
    arguments = {
        name: own if own.get("description") else {**own, "description": _in_words(name)}
        for name, own in spec.arguments.items()
    }
    description = spec.description if spec.description.strip() else _in_words(spec.name)
    return replace(spec, description=description, arguments=arguments)


def _in_words(name: str) -> str:
    return f"{_BETWEEN_WORDS.sub(' ', name).strip().capitalize()}."


def reword(
    function: dict[str, Any], settings: "ToolSettings", mentions: Mentions, seed: int | None
) -> None:
    """Changes one tool's schema in place. Only texts that the vocabulary knows are replaced."""

    def reworded(text: str) -> str:
        known = settings.vocabulary.by_description.get(text) if settings.reword else None
        if known and known.texts:
            return known.texts[stable_hash("text", seed, text) % len(known.texts)]
        return mentions.in_instructions(text)

    parameters, arguments = function["parameters"], []
    for name, schema in parameters["properties"].items():
        if is_described(schema):
            schema["description"] = reworded(schema["description"])
        text, is_required = schema.get("description", ""), name in parameters["required"]
        arguments.append((name, str(text), is_required))
    if function["description"].strip():
        text = reworded(function["description"])
        function["description"] = _framed(settings.description, text, tuple(arguments))


@lru_cache(maxsize=2048)
def _framed(template: str, description: str, arguments: tuple[tuple[str, str, bool], ...]) -> str:
    keys = ("name", "description", "required")
    listed = [dict(zip(keys, argument, strict=True)) for argument in arguments]
    return render(
        template or "{{ description }}", description=description, arguments=listed
    ).strip()
