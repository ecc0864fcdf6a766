"""Recognises a game's domain and grammar, which the native engine has built in."""

import hashlib
import json
import re
from functools import cache, lru_cache

from harness_gym.envs.alfworld.own_logic import own_domain, own_grammar
from harness_gym.envs.alfworld.pddl import UnknownGameError, brief, tokens, without_comments
from harness_gym.envs.alfworld.wording import GRAMMARS, Dialect

# Fingerprints of ALFWorld's texts. Its releases differ by a few separate edits, and every
# combination of those is here. A domain decides whether sinks clean and whether there is `help`.
_DOMAINS: dict[str, tuple[bool, bool]] = {
    "f950dd9ba96c67a5451f0fab": (True, False),
    "daf6ddf404d3d7178888d071": (False, False),
    "ef13fb7b537c37a4595d8148": (True, True),
    "18530f5fb3e646d4e0ea308f": (False, True),
}
# A grammar decides the way to put something down, what one arrives at, and the text of `help`.
_GRAMMARS: dict[str, tuple[str, bool, bool]] = {
    "b0d7e9da1013a6d821dcc086": ("put", True, False),
    "0d407f885ab8678e65b812e1": ("put", True, True),
    "71594ba904e79d1218d54f06": ("put", False, False),
    "cfa349d6cf8f051a64163df6": ("put", False, True),
    "aa632ea3f7d5ea33ca3ed859": ("move", True, False),
    "02ec2d3638ba8ef0673c486f": ("move", True, True),
    "1979e0e47e05793754f2c4ce": ("move", False, False),
    "39360c44c45f073f2ecca796": ("move", False, True),
}
_TASK = re.compile(r'"task"\s*:\s*\[\s*\{\s*"rhs"\s*:\s*("(?:[^"\\\n]|\\.)*+")')
# TextWorld would read these as markup, or drop them.
_NOT_PLAIN = re.compile(r'[#{}\[\]<>|;"\\\x00-\x1f\ud800-\udfff]|^\s|^//|^$')


def read_logic(domain: str, grammar: str) -> tuple[Dialect, str]:
    """The dialect, and the sentence that states the task."""
    match = _TASK.search(grammar)
    if not match:
        raise UnknownGameError("its grammar is not ALFWorld's: it states no task")
    dialect = _dialect(domain, grammar[: match.start(1)] + '""' + grammar[match.end(1) :])
    try:
        task: str = json.loads(match[1])
    except ValueError:
        task = ""
    if _NOT_PLAIN.search(task):
        raise UnknownGameError(f"its task is not plain text: {brief(match[1])}")
    return dialect, task


def domain_fingerprint(domain: str) -> str:
    return _fingerprint(tokens(without_comments(domain).lower()))


def grammar_fingerprint(grammar: str) -> str:
    return _fingerprint([line for line in map(str.strip, grammar.split("\n")) if line])


def _fingerprint(parts: list[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:24]


@lru_cache(maxsize=8)
def _dialect(domain: str, grammar: str) -> Dialect:
    rules, words = domain_fingerprint(domain), grammar_fingerprint(grammar)
    if rules in _DOMAINS and words in _GRAMMARS:
        sinks_clean, has_help = _DOMAINS[rules]
        verb, arrives_at_location, words_help = _GRAMMARS[words]
        if has_help and not words_help:
            raise UnknownGameError("its domain has a help action, which its grammar lacks")
        preposition = "to" if verb == "move" else "in/on"
        return Dialect(verb, preposition, arrives_at_location, has_help, sinks_clean)
    if (rules, words) in _own():
        return _own()[rules, words]
    known_domain = rules in _DOMAINS or any(rules == own for own, _ in _own())
    raise UnknownGameError(
        f"its {'grammar' if known_domain else 'domain'} is not one that the native engine knows; "
        "engine='textworld' plays other ones"
    )


@cache
def _own() -> dict[tuple[str, str], Dialect]:
    return {
        (domain_fingerprint(own_domain(each)), grammar_fingerprint(own_grammar(each, ""))): each
        for each in GRAMMARS.values()
    }
