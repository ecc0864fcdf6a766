"""Chooses the names and the order in which tools and their arguments are shown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING

from harness_space.calls import ToolSpec
from harness_space.hashing import stable_hash
from harness_space.tools.mentions import mentions_in
from harness_space.tools.styles import CASES, words_of

if TYPE_CHECKING:
    from harness_space.config.settings import ToolSettings

_FILLER_WORDS = frozenset(["a", "an", "and", "for", "in", "of", "or", "the", "to", "your"])
_PARTICLES = frozenset(["in", "out", "up", "off", "down", "back", "on", "over"])
_PAPERS = ("alias", "opaque")
# Providers allow 64, and a number may have to follow.
_MOST_CHARS = 60

Words = tuple[str, ...]


class Namer:
    """An empty `salt` gives the fixed aliases and opaque names; any other draws fresh ones.

    All other choices also follow `seed`, which is that of the harness's draw. With `is_fair`, an
    argument that a description refers to, or that is `named`, keeps its words under every naming.
    """

    def __init__(
        self,
        settings: "ToolSettings",
        salt: str,
        seed: int | None,
        is_fair: bool = False,
        named: frozenset[str] = frozenset(),
    ) -> None:
        self._is_fair, self._named = is_fair, named
        self._settings = settings
        self._salt = salt
        self._seed = f"{salt} {seed}"

    def tools(
        self, specs: Mapping[str, ToolSpec], distractors: Iterable[str], kept: Mapping[str, str]
    ) -> dict[str, str]:
        """The shown name for each key of `specs`, in the order shown. Those in `kept` stand."""
        settings, keys, decoys = self._settings, list(specs), set(distractors)
        # A tool that the vocabulary names is left out, so that adding one renames no other.
        known = settings.vocabulary.by_description
        own = [
            words_of(spec.name)
            for key, spec in specs.items()
            if key not in decoys and spec.description not in known
        ]
        if settings.naming in _PAPERS and settings.order is None:
            keys = self._in_papers_order(keys, "", settings.naming)
        names: dict[str, str] = {}
        for key in keys:
            taken = [*names.values(), *kept.values()]
            names[key] = kept.get(key) or _unused(
                self._tool(specs[key], key in decoys, own, taken), taken
            )
        return self._ordered(names, settings.order, "")

    def arguments(self, spec: ToolSpec) -> dict[str, str]:
        """Each canonical argument's shown name, in the order shown."""
        settings, keys = self._settings, list(spec.arguments)
        naming = settings.argument_naming or settings.naming
        if naming in _PAPERS and settings.argument_order is None:
            keys = self._in_papers_order(keys, spec.name, naming)
        names: dict[str, str] = {}
        for key in keys:
            names[key] = _unused(self._argument(spec, key, naming, names.values()), names.values())
        return self._ordered(names, settings.argument_order, spec.name)

    def _in_papers_order(self, keys: list[str], scope: str, naming: str) -> list[str]:
        return sorted(keys, key=lambda key: stable_hash("order", naming, self._salt, scope, key))

    def _ordered(self, names: dict[str, str], order: str | None, scope: str) -> dict[str, str]:
        if len(names) < 2 or order in (None, "given"):
            return names
        if order == "alphabetical":
            return dict(sorted(names.items(), key=lambda pair: pair[1].lower()))
        keys = sorted(names, key=lambda key: stable_hash("order", self._seed, scope, key))
        return {key: names[key] for key in keys}

    def _tool(
        self, spec: ToolSpec, is_distractor: bool, own: list[Words], taken: Iterable[str]
    ) -> str:
        naming = self._settings.naming
        if naming == "opaque":
            name = f"fn_{stable_hash('tool', self._salt, spec.name) % 16**6:06x}"
        elif naming == "alias" and not is_distractor:
            aliases = self._settings.aliases.get(spec.name) or [_from_description(spec)]
            name = self._alias(aliases, spec.name)
        elif naming == "coded" and _says_more(spec.description, spec.name):
            return self._styled_tool((f"{stable_hash('tool', self._seed, spec.name) % 16**4:04x}",))
        elif naming == "natural" and not is_distractor and _says_more(spec.description, spec.name):
            words = self._natural_tool(spec, own)
            name = self._styled_tool(words)
            # It must not pass for another of the world's tools.
            if name not in taken and (words not in own or words == words_of(spec.name)):
                return name
            name = spec.name
        else:
            name = spec.name
        is_styled = self._settings.case or self._settings.prefix or self._settings.suffix
        return self._styled_tool(words_of(name) or ("tool",)) if is_styled else name

    def _natural_tool(self, spec: ToolSpec, own: list[Words]) -> Words:
        vocabulary = self._settings.vocabulary
        known = vocabulary.by_description.get(spec.description)
        if known and known.names:
            return words_of(self._pick(known.names, spec.name))
        words = words_of(spec.name) or ("tool",)
        verb, rest = words[0], words[1:]
        if verb not in vocabulary.verbs or _PARTICLES.intersection(rest[:1]):
            return words
        # A family that has both get_ and fetch_ tools means something by the difference.
        free = [each for each in vocabulary.verbs[verb] if not any(each in name for name in own)]
        new = words_of(self._pick(free or [verb], verb))
        return (*rest, *new) if self._settings.verb_last and len(rest) < 3 else (*new, *rest)

    def _styled_tool(self, words: Words) -> str:
        settings = self._settings
        case = CASES[settings.case or "snake"]
        is_led_by_a_digit = not settings.prefix and words[0][0].isdigit()
        name = settings.prefix + case(("tool", *words) if is_led_by_a_digit else words)
        return name[: _MOST_CHARS - len(settings.suffix)] + settings.suffix

    def _argument(self, spec: ToolSpec, name: str, naming: str, taken: Iterable[str]) -> str:
        settings, shown = self._settings, name
        if self._is_fair and (name in self._named or name in _mentioned_arguments(spec)):
            naming = "canonical"
        if naming == "opaque":
            shown = f"p_{stable_hash('argument', self._salt, spec.name, name) % 16**3:03x}"
        elif naming == "alias":
            table = settings.argument_aliases
            aliases = table.get(f"{spec.name}.{name}") or table.get(name) or [f"{name}_value"]
            shown = self._alias(aliases, name)
        elif naming != "canonical" and name in _renamable_arguments(spec):
            shown = self._styled_argument(self._new_argument(spec, name, naming))
            if shown not in taken:
                return shown
            shown = name
        if settings.argument_case is None or not words_of(shown):
            return shown
        return self._styled_argument(words_of(shown))

    def _new_argument(self, spec: ToolSpec, name: str, naming: str) -> Words:
        vocabulary = self._settings.vocabulary
        if naming == "coded":
            stem = self._pick(vocabulary.argument_stems, "stem")
            return (f"{stem}{list(spec.arguments).index(name) + 1}",)
        known = vocabulary.by_description.get(spec.arguments[name]["description"])
        own = words_of(name) or ("value",)
        if known and known.names:
            words = words_of(self._pick(known.names, name))
        else:
            words = own[:-1] + words_of(
                self._pick(vocabulary.nouns.get(own[-1], own[-1:]), own[-1])
            )
        return own if any(words == words_of(other) for other in spec.arguments) else words

    def _styled_argument(self, words: Words) -> str:
        words = ("arg", *words) if words[0][0].isdigit() else words
        return CASES[self._settings.argument_case or "snake"](words)[:_MOST_CHARS]

    def _alias(self, aliases: Sequence[str], key: str) -> str:
        return aliases[stable_hash("alias", self._salt, key) % len(aliases) if self._salt else 0]

    def _pick(self, names: Sequence[str], key: str) -> str:
        """One key gets one answer, so that a draw's tools agree on their words."""
        return names[stable_hash("name", self._seed, key) % len(names)]


def _says_more(description: str, name: str) -> bool:
    return bool(description.strip()) and (
        len(description) > 2 * len(name) or words_of(description) != words_of(name)
    )


def is_described(schema: Mapping[str, object]) -> bool:
    description = schema.get("description")
    return isinstance(description, str) and bool(description.strip())


@lru_cache(maxsize=256)
def _renamable_arguments(spec: ToolSpec) -> frozenset[str]:
    """One keeps its words if they are all that describes it, or if a description refers to it."""
    described = {n: s["description"] for n, s in spec.arguments.items() if is_described(s)}
    free = {name for name, own in described.items() if _says_more(own, name)}
    return frozenset(free - _mentioned_arguments(spec))


@lru_cache(maxsize=256)
def _mentioned_arguments(spec: ToolSpec) -> frozenset[str]:
    texts = (schema["description"] for schema in spec.arguments.values() if is_described(schema))
    text = "\n".join([spec.description, *texts])
    return frozenset(found[0] for found in mentions_in(text, spec.arguments))


def _from_description(spec: ToolSpec) -> str:
    """A related name for a tool that the space has no alias for."""
    left_out = _FILLER_WORDS | {spec.name.lower()}
    words = [w for w in re.findall("[a-z]+", spec.description.lower()) if w not in left_out]
    name = "_".join(words[:3])[:60]
    return name if name and spec.name not in name else "_".join(["use", *words[1:3]])[:60]


def _unused(name: str, taken: Iterable[str]) -> str:
    used = set(taken)
    if name not in used:
        return name
    return next(f"{name}_{number}" for number in count(2) if f"{name}_{number}" not in used)
