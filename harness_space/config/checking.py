"""Finds the mistakes in a space before any episode does, and says where each one is."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any, get_args

from pydantic import ValidationError

from harness_space.config.document import Document
from harness_space.config.settings import Settings
from harness_space.config.template_samples import templates_of
from harness_space.config.yaml_file import Place
from harness_space.draws import DrawMistake, merged, sampler, variants
from harness_space.errors import UsageError, suggestion
from harness_space.space import Harness, Realization, Space
from harness_space.templates import TemplateFailure, names_used, render

Layer = tuple[Place, Mapping[str, Any]]

_DRAWS_CHECKED = 64
_CAUSES = {
    "missing": "it is missing",
    "string_type": "it must be text; quote it",
    "tuple_type": "it must be a list",
    "dict_type": "it must be a mapping of keys to values",
    "model_type": "it must be a mapping of keys to values",
    "int_type": "it must be a whole number",
    "too_short": "the list is empty",
    "string_pattern_mismatch": "a name is 1 to 64 letters, digits, _ or -",
}


def check_document(document: Document, space: Space) -> None:
    """Raises `UsageError`. Settings are checked for every pair of realizations."""
    _check_draws(document, space)
    _check_independence(document, space)
    _check_sets(document, space)
    rendered: set[object] = set()
    for levels in _pairwise_rows(space.levels):
        harness = space.at(levels)
        places = [place for place, _ in _written_layers(harness)]
        for drawn in _cases(harness):
            layers = list(zip(places, drawn, strict=True))
            # A mistake that no key owns is blamed on the realization that departs from the base.
            departing = [layer for layer, level in zip(layers[1:], levels, strict=True) if level]
            settings = _validated(document, layers, departing)
            for place, source, samples in templates_of(settings):
                if (key := (place, source, *settings.prompt.values)) not in rendered:
                    rendered.add(key)
                    if cause := _template_mistake(source, samples):
                        raise document.mistake(_origin(place, layers, departing), cause)


def _written_layers(harness: Harness) -> list[Layer]:
    chosen = zip(harness.space.components, harness.realizations, strict=True)
    own: list[Layer] = [(("components", c.key, each.label), each.settings) for c, each in chosen]
    return [(("defaults",), harness.space.defaults), *own]


def _cases(harness: Harness) -> Iterator[list[Mapping[str, Any]]]:
    """Every option of a realization at least once, and some draws for options that clash."""
    yield harness.layers
    if harness.space.has_draws and sum(map(bool, harness.levels)) < 2:
        yield from variants([settings for _, settings in _written_layers(harness)])
        yield from (harness.drawn(seed).layers for seed in range(1, _DRAWS_CHECKED))


def _check_draws(document: Document, space: Space) -> None:
    layers: list[Layer] = [(("defaults",), space.defaults)]
    for component in space.components:
        layers += [
            (("components", component.key, r.label), r.settings) for r in component.realizations
        ]
    for place, settings in layers:
        try:
            sampler(settings, "", (), place)
        except DrawMistake as mistake:
            raise document.mistake(mistake.place, str(mistake)) from None
        if not all(isinstance(each, Mapping) for each in variants(settings)):
            raise document.mistake(place, "each option must be a mapping of keys to values")


def _pairwise_rows(levels: tuple[int, ...]) -> Iterator[list[int]]:
    """The base, then every row that departs from it in one component, then in two."""
    for count in range(3):
        for columns in combinations(range(len(levels)), count):
            for values in product(*(range(1, levels[column]) for column in columns)):
                departures = dict(zip(columns, values, strict=True))
                yield [departures.get(column, 0) for column in range(len(levels))]


def _check_independence(document: Document, space: Space) -> None:
    owners: dict[Place, tuple[str, Realization]] = {}
    for component in space.components:
        for realization in component.realizations:
            for key in (k for each in variants(realization.settings) for k in _leaves(each, ())):
                owner, first = owners.setdefault(key, (component.key, realization))
                if owner != component.key:
                    hint = "; add text with prompt.sections" if key[0] == "prompt" else ""
                    raise document.mistake(
                        ("components", component.key, realization.label, *key),
                        f"{first.label} sets this too, and a key may vary in one component only"
                        + hint,
                    )


def _check_sets(document: Document, space: Space) -> None:
    for name, members in space.sets.items():
        if name == "all":
            raise document.mistake(("sets", name), "this name is taken; choose another")
        if not isinstance(members, list) or not members:
            raise document.mistake(("sets", name), "a set is a list of one or more harness names")
        seen = set()
        for index, member in enumerate(members):
            try:
                harness = space.harness(member)
            except UsageError as error:
                raise document.mistake(("sets", name, index), str(error)) from None
            if harness in seen:
                raise document.mistake(("sets", name, index), f"{member} is listed twice")
            seen.add(harness)


def _validated(document: Document, layers: list[Layer], departing: list[Layer]) -> Settings:
    composed: dict[str, Any] = {}
    for _, layer in layers:
        composed = merged(composed, layer)
    try:
        return Settings.model_validate(composed)
    except ValidationError as failure:
        # A misspelt key also leaves the right one missing, and the spelling is the cause.
        error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] == "extra_forbidden":
        cause = f"there is no such key. {suggestion(place[-1], _keys_at(place[:-1]))}"
    else:
        cause = _CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    raise document.mistake(_origin(place, layers, departing), cause)


def _template_mistake(source: str, samples: list[dict[str, Any]] | None) -> str:
    """With no samples, the values are a family's, and only the syntax can be checked."""
    try:
        used = names_used(source)
        for values in samples or ():
            if unknown := sorted(used - values.keys()):
                hint = suggestion(unknown[0], values) if values else "It is given none."
                return f"the template is given no value called {unknown[0]!r}. {hint}"
            render(source, **values)
    except TemplateFailure as failure:
        return f"the template fails: {failure}"
    return ""


def _origin(place: Place, layers: list[Layer], departing: list[Layer]) -> Place:
    """Where in the document a place in the composed settings comes from."""

    def held(layer: Layer) -> int:
        value: Any = layer[1]
        for depth, part in enumerate(place):
            if isinstance(value, list):
                return len(place)
            if not isinstance(value, Mapping) or part not in value:
                return depth
            value = value[part]
        return len(place)

    candidates = [*departing, *reversed(layers)]
    best = max(candidates, key=held)
    return (*(best if held(best) or departing else layers[0])[0], *place)


def _leaves(value: object, place: Place) -> Iterator[Place]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, (*place, key))
    else:
        yield place


def _keys_at(place: Place) -> list[str]:
    model: Any = Settings
    for part in place:
        if part in model.model_fields:
            annotation = model.model_fields[str(part)].annotation
            inner = [each for each in (annotation, *get_args(annotation)) if _is_model(each)]
            model = inner[0] if inner else model
    return list(model.model_fields)


def _is_model(annotation: object) -> bool:
    return hasattr(annotation, "model_fields")
